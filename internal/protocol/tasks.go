package protocol

import (
	"encoding/gob"
	"time"

	"github.com/xgbrun/xgbrun/internal/data/parts"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/search"
	"github.com/xgbrun/xgbrun/job"
)

// Task is what a driver wants done in an attempt: one of the types in this file.
type Task interface{ isTask() }

func (Train) isTask()    {}
func (CV) isTask()       {}
func (Tune) isTask()     {}
func (Preview) isTask()  {}
func (Predict) isTask()  {}
func (Eval) isTask()     {}
func (Exec) isTask()     {}
func (Function) isTask() {}

func init() {
	for _, task := range []Task{Train{}, CV{}, Tune{}, Preview{}, Predict{}, Eval{}, Exec{}, Function{}} {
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
	Hooks  Hooks
}

// CV is the task of cross-validation.
type CV struct {
	// Train has in Resume what earlier attempts have done.
	Train   Train
	Holdout holdout.Rule
	// Candidates has the parameters in which each differs from Train.
	Candidates []map[string]string
	// Rings is as in job.CVJob.
	Rings int
}

// Tune is the task of searching a space of parameters.
type Tune struct {
	// Train has in Resume what earlier attempts or runs have done.
	Train Train
	// Holdout is the zero value if the job has validation sets to read.
	Holdout holdout.Rule
	Space   search.Space
	// These are as in job.TuneJob.
	Trials, Rings int
	Seed          int64
	// TimeLeft is what remains of the job's MaxTime, if it has one.
	TimeLeft time.Duration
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

// Eval is the task of judging a model.
type Eval struct {
	// Job has no models, frames or readers.
	Job job.EvalJob
	// HasThreshold says that the job has one. gob would take a pointer to 0 for nil.
	HasThreshold bool
	// Models has the job's model, and then any that it is compared with.
	Models [][]byte
}

// NewEval returns the task for a job, without its Models.
func NewEval(j job.EvalJob) Eval {
	j.Data = job.Data{Paths: j.Data.Paths}
	j.ModelBytes, j.AgainstBytes = nil, nil
	j.Cluster = job.Cluster{}
	return Eval{Job: j, HasThreshold: j.Threshold != nil}
}

// EvalJob returns the job with its threshold.
func (e Eval) EvalJob() job.EvalJob {
	if e.HasThreshold && e.Job.Threshold == nil {
		e.Job.Threshold = new(0.0)
	}
	return e.Job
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
