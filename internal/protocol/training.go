package protocol

import (
	"cmp"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/cuts"
	"github.com/xgbrun/xgbrun/internal/holdout"
	"github.com/xgbrun/xgbrun/internal/params"
	"github.com/xgbrun/xgbrun/internal/roles"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/internal/twin"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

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
	// Holdout, if set, says that the validation set is to be split from the one in Sets.
	Holdout holdout.Rule
	// Ranks says that the queries are the library's to see. Otherwise they only keep rows together.
	Ranks bool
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
	// Sparse says that the features are in layout.SparseColumn.
	Sparse bool
}

// Rows returns the number of rows.
func (a Assignment) Rows() (rows int64) {
	for _, size := range a.Queries.Sizes {
		rows += size
	}
	return cmp.Or(rows, a.Share.Rows())
}

// Found is what a worker's training rows hold.
type Found = modelspec.Found

// Agreed is what all found together. A worker scans its validation rows, and answers Survey.
// With a Holdout it answers Strata instead.
type Agreed struct {
	Features []cgo.Feature
	Classes  []string
	Params   params.Set
	// Profiles and Labels ask for those parts of the Survey.
	Profiles, Labels bool
	// ByClass makes each class a stratum.
	ByClass bool
}

// Strata counts a worker's rows or queries in each stratum.
type Strata struct{ Counts []int64 }

// Split asks a worker to hold out some of the rows that it has read, and to start on a new model. It answers Survey.
type Split struct {
	Rule holdout.Rule
	// Before counts, for each stratum, the units that come before the worker's.
	Before []int64
	Params params.Set
}

// Survey describes a worker's encoded rows.
type Survey struct {
	// Profiles has an entry for each feature.
	Profiles []cuts.Profile
	Sets     []SetSurvey
}

// SetSurvey describes a worker's rows of one set.
type SetSurvey struct {
	Rows int64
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
type Save struct {
	Send bool
	// Last says that no round follows. The worker then frees its matrices, to make room for finishing the model.
	Last bool
}

// Saved answers Save.
type Saved struct {
	Hash  [32]byte
	Usage job.Usage
	Model []byte
}
