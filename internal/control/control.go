// Package control defines the messages between the coordinator and a worker.
//
// They go in lockstep: after Join, a worker sends one answer to each request,
// and the coordinator collects all answers before it asks again. Only a
// job.Event or a wire.Failure may come at any time, and the other way, Placed or a
// wire.Verdict.
package control

import (
	"cmp"
	"encoding/gob"
	"strconv"
	"unsafe"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/cores"
	"github.com/xgbrun/xgbrun/internal/cuts"
	"github.com/xgbrun/xgbrun/internal/layout"
	"github.com/xgbrun/xgbrun/internal/params"
	"github.com/xgbrun/xgbrun/internal/roles"
	"github.com/xgbrun/xgbrun/internal/twin"
	"github.com/xgbrun/xgbrun/internal/wire"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

func init() {
	for _, message := range []any{
		Join{}, Open{}, Inventory{}, Census{}, Queries{}, Plan{}, Found{}, Agreed{}, Survey{}, Draw{}, Sample{},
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
	Seat *wire.Seat
}

// Provision is an entry of Join.Provides.
func Provision(kind, name string) string { return kind + " " + strconv.Quote(name) }

// Placed tells a worker under a scheduler its place, and the first one's node.
type Placed struct {
	job.Placement
	First string
}

// Open asks for the Inventory of the job's sets.
type Open struct{}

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

// Census asks for the Queries in a share of a set.
type Census struct {
	Set    int
	Share  partition.Share
	Column string
}

// Queries answers Census.
type Queries struct{ dmatrix.Queries }

// Plan gives a worker its rows. It scans those for training, and answers Found.
type Plan struct {
	Worker job.Worker
	Roles  roles.Roles
	Params params.Set
	// Classes is set if an initial model has fixed them.
	Classes []string
	// Sets has the training set, then the validation sets.
	Sets []Assignment
	// Memory is the worker's part of what its machine and its cgroups allow, in bytes.
	Memory int64
	// Gathered counts the validation rows whose scores the coordinator holds in this worker's process.
	Gathered int64
	// Binned says that Build will have Edges.
	Binned bool
}

// Assignment is a worker's rows of one set.
type Assignment struct {
	Share partition.Share
	// Queries, in a ranking job, selects rows from Share.
	Queries dmatrix.Queries
	// First is the place of the first row in the whole set.
	First int64
}

// Rows returns the number of rows.
func (a Assignment) Rows() (rows int64) {
	for _, size := range a.Queries.Sizes {
		rows += size
	}
	return cmp.Or(rows, a.Share.Rows())
}

// Found is what a worker's training rows hold.
type Found struct {
	// Categories has an entry for each feature.
	Categories []cgo.Categories
	Classes    []string
	MaxLabel   float32
	Weight     float64
}

// Agreed is what all found together. A worker scans its validation rows, and answers Survey.
type Agreed struct {
	Features []cgo.Feature
	Classes  []string
	Params   params.Set
	// Profiles and Labels ask for those parts of the Survey.
	Profiles, Labels bool
}

// Survey describes a worker's encoded rows.
type Survey struct {
	// Profiles has an entry for each feature.
	Profiles []cuts.Profile
	Sets     []SetSurvey
}

// SetSurvey describes a worker's rows of one set.
type SetSurvey struct {
	// Fingerprints follows Roles.Columns, and ends with that of the queries.
	Fingerprints []uint64
	// Missing counts the missing values of each feature.
	Missing []int64
	Unseen  map[string]int64
	Labels  []Floats
	Weights Floats
}

// Draw asks for a Sample of the features from First on.
type Draw struct {
	First int
	Rates []float64
}

// Sample answers Draw.
type Sample struct{ Values []Floats }

// Listen asks a worker to reserve the Port for its ring.
type Listen struct{}

// Port answers Listen.
type Port struct{ Port int }

// Probe asks a worker to check that it reaches its peers. It answers Ready.
type Probe struct{ Peers []Peer }

// Peer is a rank that another will connect to.
type Peer struct{ Name, Address string }

// Ready says that a step is done.
type Ready struct{}

// Ticket admits a worker to the ring.
type Ticket struct {
	// An empty TrackerHost means the address at which the worker reached the coordinator.
	TrackerHost string
	TrackerPort int
	TaskID      string
}

// Build asks a worker to join the ring and make its matrices and booster. It answers Built.
type Build struct {
	// Ticket is nil for a lone worker.
	Ticket *Ticket
	// Edges is nil if the library is to sketch.
	Edges [][]float32
	// Twins has the features to give twice. Model, and what the worker saves, have them too.
	Twins twin.Set
	// Reorder lets the worker change the order of its training rows.
	Reorder bool
	// Model, if set, is the one to add to.
	Model []byte
	// Params has only the metrics that the library is to compute.
	Params params.Set
	// Metrics and Scores ask for those parts of each Round.
	Metrics, Scores bool
	// CustomObjective and CustomMetrics are as in job.Job.
	CustomObjective string
	CustomMetrics   []string
}

// Built answers Build.
type Built struct{ Storage job.Storage }

// Boost asks for one Round.
type Boost struct{}

// Round has an entry for each validation set.
type Round struct {
	Metrics [][]cgo.Metric
	Scores  []Floats
	// Sums has those of each custom metric, unless the worker has no rows of the set.
	Sums [][][]float64
}

// Save asks for the hash of the model, and from one worker for its bytes.
type Save struct{ Send bool }

// Saved answers Save.
type Saved struct {
	Hash  [32]byte
	Model []byte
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
