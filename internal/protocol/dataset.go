package protocol

import (
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/roles"
	"github.com/xgbrun/xgbrun/internal/train/rolling"
	"github.com/xgbrun/xgbrun/job"
)

// ScanRequest gives a worker its rows, and all that it needs to choose where to keep them.
type ScanRequest struct {
	Worker job.Worker
	Roles  roles.Roles
	Params params.Values
	// Ordinal is that of the worker's GPU among those that it sees, if Params ask for one.
	Ordinal int
	// Classes is set if an initial model has fixed them.
	Classes []string
	// LabelsAreNames says that any whole number may be a label, since Encode will turn it into the number of a class.
	LabelsAreNames bool
	// Sets has the training set, then the validation sets.
	Sets []Assignment
	// Memory is the worker's part of what its machine and its cgroups allow, in bytes.
	Memory int64
	// FewestRounds is how many rounds each fit will have at least.
	FewestRounds int
	// Sorts says that the worker will sort its validation rows by their scores.
	Sorts bool
	// TrainMetrics is as in job.Job, and WeightsClasses says that the job has a ClassWeight.
	TrainMetrics, WeightsClasses bool
	// Holdout, if set, says that the validation set will be split from the one in Sets.
	Holdout holdout.Rule
	// Slots is 0 if one Build follows. Otherwise the rows stay for any number, and it is the most whose matrices are held at a time.
	Slots int
	// Ranks says that the queries are the library's to see. Otherwise they only keep rows together.
	Ranks bool
	// Binned says that the BuildRequest will have Edges.
	Binned bool
}

// ScanReply is what a worker's training rows hold.
type ScanReply struct{ Found modelspec.Found }

// EncodeRequest is what all workers found together. Its fields replace those of the ScanRequest.
type EncodeRequest struct {
	Features []signature.Feature
	Classes  []string
	Params   params.Values
	// ClassValues, if set, has the numeric label that each class is to be made of.
	ClassValues []float32
	// Metrics has the metrics of all fits, which the labels of validation rows must suit.
	Metrics []string
}

// CountStrataRequest says what the strata are.
type CountStrataRequest struct {
	// ByClass makes each class a stratum. Otherwise there is only one.
	ByClass bool
}

// CountStrataReply counts a worker's units, which are rows or queries, in each stratum.
type CountStrataReply struct{ Counts []int64 }

// SplitRequest says which units to hold out. The zero value holds out none.
type SplitRequest struct {
	Rule    holdout.Rule
	ByClass bool
	// Before counts, for each stratum, the units that come before the worker's.
	Before []int64
	// Window replaces those two if the Rule has a Time. Categories is then as in a FindCategoriesReply, or nil to keep all.
	Window     rolling.Window
	Categories [][]bool
}

// SplitReply counts the worker's rows in the two sets.
type SplitReply struct{ TrainRows, ValidRows int64 }
