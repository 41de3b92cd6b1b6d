package tasks

import (
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/job"
)

// trainingJob is the input of every task that builds matrices.
type trainingJob struct {
	protocol.Train
	// candidates has, for each model to fit, the parameters in which it differs from the job.
	candidates []map[string]string
	// holdout, if set, makes the validation set out of the training set.
	holdout holdout.Rule
	// slots is as in protocol.ScanRequest.
	slots int
	// exposesMatrices says that the caller's code gets the matrices, so they must be just as the data is.
	exposesMatrices bool
	// tables has the version of each table that is read, by its table.Key. makePlan fills it in.
	tables map[string]string
}

// singleModel returns the job that fits one model, with the parameters as they are.
func singleModel(task protocol.Train) trainingJob {
	return trainingJob{Train: task, candidates: []map[string]string{nil}, holdout: holdout.Rule{Fraction: task.Job.ValidFraction}}
}

// sets returns the training set, then the validation sets.
func (j trainingJob) sets() []job.Data { return append([]job.Data{j.Job.Data}, j.Job.Valid...) }

// describeSet names one of the sets. The names are part of the checkpoint format.
func (j trainingJob) describeSet(set int) string {
	if set == 0 {
		return "the training data"
	}
	return "the validation set " + j.Job.Valid[set-1].Name
}

// describeFilters says, after "has no rows", what may have left a set without any.
func (j trainingJob) describeFilters(set int) string {
	where, validWhere := j.Job.Where != "", j.Job.ValidWhere != ""
	switch {
	case where && validWhere && set == 0:
		return " that satisfy --where but not --valid-where"
	case where && validWhere:
		return " that satisfy both --where and --valid-where"
	case validWhere && set == 0:
		return " that --valid-where does not take"
	case validWhere:
		return " that satisfy --valid-where"
	case where && set > 0:
		return " that satisfy --where, which applies to all sets"
	case where:
		return " that satisfy --where"
	}
	return ""
}
