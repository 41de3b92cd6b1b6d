package protocol

import (
	"encoding/gob"

	"github.com/xgbrun/xgbrun/internal/data/parts"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

// Task is what a driver wants done in an attempt: one of the types in this file.
type Task interface{ isTask() }

func (Train) isTask()    {}
func (CV) isTask()       {}
func (Preview) isTask()  {}
func (Predict) isTask()  {}
func (Exec) isTask()     {}
func (Function) isTask() {}

func init() {
	for _, task := range []Task{Train{}, CV{}, Preview{}, Predict{}, Exec{}, Function{}} {
		gob.Register(task)
	}
}

// Train is the task of training a model.
type Train struct {
	// Job has its defaults filled in, and no Params, frames or readers.
	Job    job.Job
	Params params.Values
	// InitModel holds the bytes of Job.InitModel.
	InitModel []byte
	// Resume, if set, is the checkpoint to go on from.
	Resume *checkpoint.Checkpoint
}

// CV is the task of cross-validation.
type CV struct {
	Train Train
	Folds int
	// Time and Gap are as in job.CVJob.
	Time, Gap string
	// Candidates has the parameters in which each differs from Train.
	Candidates []map[string]string
	// Trials has those that earlier attempts finished. Of two for one candidate and fold, the later has more rounds.
	Trials []Trial
}

// Trial is the metrics of one candidate on one fold. Both count from 0.
type Trial struct {
	Candidate, Fold int
	History         []job.Metrics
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
	// Job has the columns to partition by among those to keep.
	Job   job.PredictJob
	Model []byte
	// Folder is set if the output is one. Finished has the parts that earlier attempts wrote to it.
	Folder   *parts.Target
	Finished []parts.Part
}

// Exec is the task of running a program.
type Exec struct {
	Command []string
	// Dir is the driver's working folder, which the program gets if its host has it.
	Dir string
}

// Function is the task of running a Go function on every worker.
type Function struct {
	Name     string
	Argument []byte
	// Train describes the data, if there is any. Matrices says that they are to be built.
	Train    *Train
	Matrices bool
}
