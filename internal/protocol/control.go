// Package protocol defines the messages between the coordinator and a worker.
//
// They go in lockstep: after Join, a worker sends one answer to each request,
// and the coordinator collects all answers before it asks again. Only a
// job.Event or a wire.Failure may come at any time, and the other way, Placed or a
// wire.Verdict.
package protocol

import (
	"encoding/gob"
	"strconv"
	"unsafe"

	"github.com/xgbrun/xgbrun/internal/cores"
	"github.com/xgbrun/xgbrun/internal/layout"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

func init() {
	for _, message := range []any{
		Join{}, Skim{}, Skimmed{}, Strata{}, Split{}, Open{}, Inventory{}, Census{}, Queries{}, Plan{}, Found{}, Agreed{}, Survey{}, Draw{}, Sample{},
		Listen{}, Port{}, Probe{}, Ready{}, Build{}, Built{}, Boost{}, Round{}, Save{}, Saved{},
		Score{}, Deliver{}, Scores{}, Run{}, Exited{}, Placed{}, Invoke{}, Returned{},
	} {
		gob.Register(message)
	}
}

// Join checks a worker in.
type Join struct {
	Index int
	PID   int
	// Library is the version of libxgboost, unless LibraryErr says why there is none.
	Library, LibraryErr string
	Allotment           cores.Allotment
	// Workers with one HostIndex see the same files.
	HostIndex int
	// Advertise, if set, is where peers reach the worker.
	Advertise string
	// Provides lists the Go code that the worker's program has, such as `objective "huber"`.
	Provides []string
	// Seat is set under a scheduler.
	Seat *Seat
}

// Provision is an entry of Join.Provides.
func Provision(kind, name string) string { return kind + " " + strconv.Quote(name) }

// Placed tells a worker under a scheduler its place, and the first one's node.
type Placed struct {
	job.Placement
	First string
}

// Skim asks a worker to make the first pass over one of so many parts of the job's text files.
type Skim struct{ Part, Parts int }

// Skimmed answers Skim, in a form that only the workers' store reads.
type Skimmed struct{ Surveys map[string][]byte }

// Open asks for the Inventory of the job's sets. It has what all who see the same files have skimmed.
type Open struct{ Skimmed }

// Inventory describes the sets as one worker sees them, or says why it cannot.
type Inventory struct {
	Sets []Set
	Err  *job.Error
}

// Set is the partitions of one set.
type Set struct {
	Partitions []Partition
	Layout     layout.Layout
}

// Partition identifies one file.
type Partition struct {
	Name, Digest string
	Rows         int64
}

// Score asks a worker to start on its share of a prediction. It does not answer, but waits for Deliver.
type Score struct {
	Job     job.PredictJob
	Model   []byte
	Threads int
	Share   partition.Share
	// Keep gives the type that each copied column is to have.
	Keep []layout.Type
	// Direct says that Deliver follows at once, so nothing needs to be set aside.
	Direct bool
}

// Deliver asks for the next Scores.
type Deliver struct{}

// Scores is the next part of an Arrow IPC stream. The last has no Data.
type Scores struct {
	Data   []byte
	Unseen map[string]int64
}

// Run asks a worker to run a program. It answers Exited if that succeeds.
type Run struct {
	Command []string
	Dir     string
	Worker  job.Worker
	Ticket  Ticket
}

// Exited answers Run.
type Exited struct{}

// Invoke asks a worker to run a Go function.
type Invoke struct {
	Function string
	Argument []byte
	Worker   job.Worker
	// Ticket is nil for a worker that is alone, or in the ring already.
	Ticket *Ticket
	// Rows is its part of the first set, by the queries in column Group if that is set.
	Rows  Assignment
	Group string
}

// Returned answers Invoke.
type Returned struct{ Value []byte }

// Floats travels as its bytes, where gob would take each value apart.
type Floats []float32

// GobEncode implements gob.GobEncoder.
func (f Floats) GobEncode() ([]byte, error) { return f.bytes(), nil }

// GobDecode implements gob.GobDecoder.
func (f *Floats) GobDecode(data []byte) error {
	*f = make(Floats, len(data)/4)
	copy(f.bytes(), data)
	return nil
}

func (f Floats) bytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(f))), 4*len(f))
}
