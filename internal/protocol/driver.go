package protocol

import (
	"encoding/gob"

	"github.com/xgbrun/xgbrun/internal/checkpoint"
	"github.com/xgbrun/xgbrun/internal/params"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/tracker"
)

// A worker says Hello and gets an Order. The first worker then gets Lead and
// answers Listening, and the others get Meet. From there on only the first one speaks,
// for the coordinator, until Done or a Failure. A worker never ends by itself
// while its driver is there, so an exit is always a loss. Any worker may use the
// messages of package frames on the same stream.
//
// Under a scheduler each worker has a driver of its own. Each of those gets its
// worker's job.Placement, and the first one's Verdict as a Done or a Failure.
func init() {
	for _, message := range []any{
		Hello{}, Order{}, Lead{}, Listening{}, Meet{}, job.Event{}, checkpoint.Checkpoint{}, Chunk{}, Done{}, Failure{},
		Train{}, Predict{}, Exec{}, Call{}, CV{}, Trial{}, Preview{}, job.Placement{}, Verdict{}, Told{},
	} {
		gob.Register(message)
	}
}

// Hello introduces a worker.
type Hello struct {
	Version string
	// Node is the name that the worker's machine goes by.
	Node string
	// Own and Driver are the addresses at the two ends of the driver's connection
	// to that machine, as seen there. They are empty for a local worker.
	Own, Driver string
	// Library is the version of libxgboost, unless LibraryErr says why there is none.
	Library, LibraryErr string
	// Libraries lists the files of libxgboost and of what it needs besides the C library.
	Libraries []string
}

// Order is what every worker needs to know.
type Order struct {
	// Secret is fresh for each attempt, and admits a worker to the coordinator.
	Secret string
	// Cluster has its defaults filled in, and no Hosts.
	Cluster job.Cluster
	// Text is how the job's text files are written. It is in JSON, since gob would lose a pointer to false.
	Text []byte
	// Host is the worker's entry in the worker list, and HostIndex its place there.
	Host      job.Host
	HostIndex int
	// Restarted says that the group has met before, so the network is not simply misconfigured.
	Restarted bool
	// Seat is set under a scheduler.
	Seat *Seat
}

// Seat is what the coordinator must learn from a worker itself, when no one driver knows them all.
type Seat struct {
	Version string
	Node    string
	// Job identifies what the worker was started for.
	Job string
	// Cores, if set, is an allotment that is not divided again.
	Cores int
	// Disk is the same for workers that see the same files, if data is local.
	Disk string
}

// Lead makes a worker start the coordinator.
type Lead struct {
	// Task is a Train, CV, Preview, Predict, Exec or Call. It is nil if the workers only meet to hear a Verdict.
	Task any
	// Members lists all workers. Their IDs are their places in this list. Under a scheduler, their nodes are not known yet.
	Members []tracker.Member
}

// Train is the task of training a model.
type Train struct {
	// Job has its defaults filled in, and no Params, frames or readers.
	Job    job.Job
	Params params.Set
	// InitModel holds the bytes of Job.InitModel.
	InitModel []byte
	// Resume, if set, is the checkpoint to go on from.
	Resume *checkpoint.Checkpoint
}

// CV is the task of cross-validation.
type CV struct {
	Train Train
	Folds int
	// Candidates has the parameters in which each differs from Train.
	Candidates []map[string]string
	// Trials has those that earlier attempts finished, fold after fold for each candidate.
	Trials []Trial
}

// Trial is the metrics of one candidate on one fold.
type Trial struct {
	History []job.Metrics
	// Data is a fingerprint of all rows, which is the same for each fold.
	Data uint64
}

// Preview is the task of planning a job.
type Preview struct {
	// Train describes the data, if there is any. Trains says that it has a label.
	Train  *Train
	Trains bool
}

// Predict is the task of scoring data.
type Predict struct {
	Job   job.PredictJob
	Model []byte
}

// Exec is the task of running a program.
type Exec struct {
	Command []string
	// Dir is the driver's working folder, which the program gets if its host has it.
	Dir string
}

// Call is the task of running a Go function on every worker.
type Call struct {
	Function string
	Argument []byte
	// Train describes the data, if there is any. Matrices says that they are to be built.
	Train    *Train
	Matrices bool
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
	// Index is the worker's place in Lead.Members.
	Index int
	// Name describes the first worker, and Hosts lists the addresses to try for it.
	Name  string
	Hosts []string
	Port  int
}

// Chunk is the next bytes of a prediction's output: a file, or else an Arrow IPC stream.
type Chunk struct{ Data []byte }

// Done ends a task that succeeded.
type Done struct {
	Summary job.Summary
	// Model is in the format of Job.Model. It travels with the last checkpoint
	// and the last round's event, so whoever has seen that round cannot lose the model.
	Model  []byte
	Final  *checkpoint.Checkpoint
	Events []job.Event
	// History has the metrics of each round.
	History []job.Metrics
	// Sizes has the rows of each partition that was scored.
	Sizes []int64
	// Returns has what a Call's function returned, by rank.
	Returns [][]byte
	CV      *job.CVResult
	Preview *job.Preview
}

// Verdict tells all workers how the job ended, once the outputs are written.
type Verdict struct {
	Summary job.Summary
	Err     *job.Error
}

// Told answers Verdict.
type Told struct{}

// Failure ends a task that did not succeed.
type Failure struct {
	Err *job.Error
	// Consequence marks a broken connection, whose cause probably lies elsewhere.
	Consequence bool
	// Judged marks the coordinator's verdict, which names a worker only if one is to blame.
	Judged bool
}

// Reason makes wire.Expect return a Failure as its error.
func (f Failure) Reason() error { return f.Err }
