package protocol

import (
	"encoding/gob"

	"github.com/xgbrun/xgbrun/internal/data/parts"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/internal/train/ledger"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
)

// This file has the messages between a driver and a worker.

func init() {
	for _, message := range []any{
		Order{}, Lead{}, Listening{}, Meet{}, job.Event{}, job.Placement{},
		Begin{}, Rounds{}, ledger.Change{}, Chunk{}, parts.Part{}, Done{}, VerdictPassed{},
	} {
		gob.Register(message)
	}
}

// Hello opens the conversation between a worker and its driver, which goes:
//
//	worker                                driver
//	Hello                             ->
//	                                  <-  Order
//	                                  <-  Lead, to the first worker
//	Listening, from the first         ->
//	                                  <-  Meet, to the others
//	KeptFiles                         ->
//	job.Event, Chunk                  ->
//	parts.Part, from any              ->
//	Begin, then Rounds                ->
//	or Begin, then ledger.Change      ->
//	Question, from any                ->
//	                                  <-  Answer
//	Done or Failure                   ->
//
// After Meet, only the first worker speaks, for the coordinator. The others send only a Failure that
// the coordinator cannot hear of, each Part that they write, their Questions, and the messages of package frames.
// A worker never ends by itself while its driver is there, so an exit is always a loss.
//
// Under a scheduler, each worker has a driver of its own, which also gets its job.Placement. The first
// driver ends with a Verdict, which the other drivers get as a Done or a Failure. It may send that at any time.
type Hello struct {
	// Version is as the function of that name gives it, and Release is only the release.
	Version, Release string
	// Node is the name that the worker's machine goes by.
	Node string
	// Own and Driver are the addresses at the two ends of the driver's connection
	// to that machine, as seen there. They are empty for a local worker.
	Own, Driver string
	// Library is the version of libxgboost, unless LibraryErr says why there is none.
	Library, LibraryErr string
	// Libraries lists the files of libxgboost and of what it needs besides the C library.
	Libraries []string
	// NCCL is a further file, if any, that the library opens for a job on several GPUs.
	NCCL string
}

// Order is what every worker needs to know.
type Order struct {
	// Secret is fresh for each attempt, and admits a worker to the coordinator.
	Secret string
	// Cluster has its defaults filled in, and no Hosts.
	Cluster job.Cluster
	Input
	// Host is the worker's entry in the worker list, and HostIndex its place there.
	Host      job.Host
	HostIndex int
	// Restarted says that the group has met before, so the network is not simply misconfigured.
	Restarted bool
	// Seat is set under a scheduler.
	Seat *Seat
}

// Seat describes a rank that a scheduler has started. No driver knows all such ranks, so each tells the coordinator itself.
type Seat struct {
	Version string
	Node    string
	// Job is a digest of the job that the rank was started for.
	Job string
	// Cores, if set, is an allotment that is not divided again.
	Cores int
	// Disk is the same for workers that see the same files, if data is local.
	Disk string
}

// Lead makes a worker start the coordinator.
type Lead struct {
	// Task is nil if the workers only meet to hear a Verdict.
	Task Task
	// Nodes names the machine of each worker, starting with the first. Under a scheduler, the names are empty.
	Nodes []string
	// KeptFiles has, by disk, the files that earlier attempts have found.
	KeptFiles map[int]KeptFiles
}

// Listening tells where the coordinator waits.
type Listening struct {
	// Host is empty if it listens on all addresses and none is advertised.
	Host string
	// Local is its address for workers on the same host.
	Local string
	Port  int
}

// Meet sends a worker to the coordinator.
type Meet struct {
	// Index is the worker's place in Lead.Nodes.
	Index int
	// Name describes the first worker, and Hosts lists the addresses to try for it.
	Name  string
	Hosts []string
	Port  int
}

// Begin comes before the rounds that an attempt at Train adds. With it, the driver can make a checkpoint or the
// finished model after any Rounds, without asking the workers. In a search, it has only Checkpoint and SameOnAnyWorkers.
type Begin struct {
	// Checkpoint has no History.
	Checkpoint checkpoint.Header
	Finisher   modelspec.Finisher
	// InitialModel is the model that the first round of the job adds to. It is nil if there is none, or the attempt resumes.
	InitialModel []byte
	Standing     Standing
	// SameOnAnyWorkers says that the job may move to other workers without a change to its model.
	SameOnAnyWorkers bool
}

// Rounds is the next round that every rank has finished with the same trees, or the next few.
type Rounds struct {
	// Metrics has an entry for each.
	Metrics []job.Metrics
	// Trees is a stock model that has only these rounds.
	Trees []byte
	// Weights, with dropout, has the new weight of every tree so far.
	Weights  Floats
	Standing Standing
}

// Standing is how the job would end, if it did now.
type Standing struct {
	Stopping metric.Stopping
	// MetricNames is as in checkpoint.Header.
	MetricNames []string
	// Over says that no round is to follow.
	Over bool
	// Summary describes the workers and the phases. It is nil if the last one is still recent.
	Summary *job.Summary
}

// Chunk is the next bytes of a prediction's output: a file, or else an Arrow IPC stream.
type Chunk struct{ Data []byte }

// Done ends a task that succeeded.
type Done struct {
	Summary job.Summary
	// Last has the last round of Train. It travels with the end, so that whoever has seen that round cannot lose the job.
	Last *Rounds
	// Sizes has the rows of each partition that was scored.
	Sizes []int64
	// Parts has those that this attempt wrote to a folder. A worker's own report of one may come later, or to another driver.
	Parts []parts.Part
	// Returns has what a Function returned, by rank.
	Returns [][]byte
	CV      *job.CVResult
	Eval    *job.EvalResult
	Preview *job.Preview
	// Tune lacks the model, which Chosen describes, and what else the driver knows.
	Tune   *job.TuneResult
	Chosen *Chosen
}

// Chosen says how to make the model of a search: of the first Rounds of a fit in the ledger.
type Chosen struct {
	Key      ledger.Key
	Rounds   int
	Finisher modelspec.Finisher
}

// Failure ends a task that did not succeed. Workers also send it to the coordinator, in place of a reply.
type Failure struct {
	Err *job.Error
	// Secondary marks a broken connection, whose cause probably lies elsewhere.
	Secondary bool
	// Attributed says that Err already names the worker that is to blame, or rightly names none.
	// Otherwise it is about its sender.
	Attributed bool
}

// Reason makes wire.Expect return a Failure as its error.
func (f Failure) Reason() error { return f.Err }

// Verdict tells the ranks under a scheduler how the job ended, once the outputs are written.
type Verdict struct {
	Summary job.Summary
	Err     *job.Error
}

// VerdictPassed tells the first driver that the other ranks have had its Verdict.
type VerdictPassed struct{}
