package wire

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
// while its driver is there, so an exit is always a loss.
func init() {
	for _, message := range []any{
		Hello{}, Order{}, Lead{}, Listening{}, Meet{}, job.Event{}, checkpoint.Checkpoint{}, Ack{}, Chunk{}, Done{}, Failure{},
		Train{}, Predict{}, Exec{},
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
	// Libraries lists the files of libxgboost and of what it needs besides the C library.
	Libraries []string
}

// Order is what every worker needs to know.
type Order struct {
	// Secret is fresh for each attempt, and admits a worker to the coordinator.
	Secret string
	// Cluster has its defaults filled in, and no Hosts.
	Cluster job.Cluster
	// Host is the worker's entry in the worker list, and HostIndex its place there.
	Host      job.Host
	HostIndex int
	// Restarted says that the group has met before, so the network is not simply misconfigured.
	Restarted bool
}

// Lead makes a worker start the coordinator.
type Lead struct {
	// Task is a Train, Predict or Exec.
	Task any
	// Members lists all workers. Their IDs are their places in this list.
	Members []tracker.Member
}

// Train is the task of training a model.
type Train struct {
	// Job has its defaults filled in, and no Params.
	Job    job.Job
	Params params.Set
	// InitModel holds the bytes of Job.InitModel.
	InitModel []byte
	// Resume, if set, is the checkpoint to go on from.
	Resume *checkpoint.Checkpoint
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

// Ack acknowledges a checkpoint, and the start and end of a claim on an agent.
type Ack struct{}

// Chunk is the next bytes of a prediction's output file.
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
}

// Failure ends a task that did not succeed.
type Failure struct {
	Err *job.Error
	// Consequence marks a broken connection, whose cause probably lies elsewhere.
	Consequence bool
	// Judged marks the coordinator's verdict, which names a worker only if one is to blame.
	Judged bool
}
