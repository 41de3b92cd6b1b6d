package xgbrun

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/xgbrun/xgbrun/internal/cluster/driver"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/train/schedule"
	"github.com/xgbrun/xgbrun/job"
)

// checkJob reports all that is wrong with a job by itself, whatever its data and its parameters.
func checkJob(j Job) error {
	problems := []error{checkSets(j), checkOptions(j)}
	if j.Rounds < 0 || j.EarlyStopping < 0 {
		problems = append(problems, fault.Input("--rounds and --early-stopping must not be negative"))
	}
	if j.MaxTime < 0 || j.CheckpointEvery < 0 {
		problems = append(problems, fault.Input("--max-time and --checkpoint-every must not be negative"))
	}
	if j.EarlyStopping > 0 && !validates(j) {
		problems = append(problems, fault.Input("--early-stopping needs a --valid set to watch"))
	}
	if j.Sketch != "" && j.Sketch != job.SketchGlobal && j.Sketch != job.SketchLibrary {
		problems = append(problems, fault.Input("unknown sketch %q; use global or library", j.Sketch))
	}
	if j.Model != "" {
		problems = append(problems, checkExtension(j.Model, ".ubj", ".json"))
	}
	problems = append(problems, checkSchemes(j.Model, j.InitModel, j.Checkpoint), checkDataPaths(j.Data.Paths))
	for _, set := range j.Valid {
		problems = append(problems, checkDataPaths(set.Paths))
	}
	return fault.All(problems...)
}

// checkOptions checks the options that shape training beside XGBoost's parameters.
func checkOptions(j Job) error {
	_, err := schedule.Parse(j.EtaSchedule)
	problems := []error{err}
	if !(j.MinDelta >= 0) || math.IsInf(j.MinDelta, 0) {
		problems = append(problems, fault.Input("--min-delta must be finite and not negative"))
	}
	if j.MinDelta > 0 && j.EarlyStopping == 0 {
		problems = append(problems, fault.Input("--min-delta needs --early-stopping"))
	}
	if j.ClassWeight != "" && j.ClassWeight != job.ClassWeightBalanced {
		problems = append(problems, fault.Input("unknown class weight %q; use balanced, or --weight for other weights", j.ClassWeight))
	}
	if j.TrainMetrics && slices.ContainsFunc(j.Valid, func(set Data) bool { return set.Name == job.TrainSet }) {
		problems = append(problems, fault.Input("--train-metrics reports the set %q, so rename that validation set", job.TrainSet))
	}
	return fault.All(problems...)
}

// validates reports whether a job asks for a validation set, in any way.
func validates(j Job) bool { return len(j.Valid) > 0 || j.ValidFraction != 0 || j.ValidWhere != "" }

// checkSets checks the labels, and the way in which the job gets its validation sets.
func checkSets(j Job) error {
	bounds := j.LabelLower != "" || j.LabelUpper != ""
	switch {
	case !bounds && (len(j.Labels) == 0 || slices.Contains(j.Labels, "")):
		return fault.Input("--label must name the column to predict")
	case bounds && (len(j.Labels) > 0 || j.LabelLower == "" || j.LabelUpper == ""):
		return fault.Input("give both --label-lower and --label-upper, and then no --label")
	case j.ValidFraction != 0 && !(j.ValidFraction >= 1e-12 && j.ValidFraction < 1):
		return fault.Input("--valid-fraction must be between 0 and 1")
	case j.ValidFraction > 0 && len(j.Valid) > 0:
		return fault.Input("give --valid or --valid-fraction, not both")
	case j.ValidWhere != "" && (j.ValidFraction > 0 || len(j.Valid) > 0):
		return fault.Input("--valid-where makes the validation set, so give neither --valid nor --valid-fraction with it")
	case j.SplitBy != "" && (len(j.Valid) > 0 || j.ValidWhere != "" || j.Group != ""):
		return fault.Input("--split-by needs --valid-fraction or cv, and no --group, whose queries stay whole anyway")
	}
	return nil
}

// checkOutput checks that a path can be written, unless it is empty.
func checkOutput(ctx context.Context, path string) error {
	if path == "" {
		return nil
	}
	return storage.Check(ctx, path)
}

// secondLook is the longest that a job which is refused anyway looks for further problems.
const secondLook = 5 * time.Second

// withOtherProblems adds to the problems that the driver has found those that only workers can: in the columns, and in the
// parameters that the library checks. That saves the user a run for each. It starts no worker on another host,
// and touches no rows that the caller holds.
func (r *run) withOtherProblems(ctx context.Context, j Job, task protocol.Train, found error) error {
	sets := append([]Data{j.Data}, j.Valid...)
	lacksPaths := slices.ContainsFunc(sets, func(set Data) bool { return len(set.Paths) == 0 || checkDataPaths(set.Paths) != nil })
	local := r.Mode.RequireAllWorkers("") == nil && !driver.Remote(r.Cluster)
	if !fault.IsInput(found) || !local || lacksPaths || checkSets(j) != nil || checkInput(r.Input) != nil {
		return found
	}
	ctx, cancel := context.WithTimeout(ctx, secondLook)
	defer cancel()
	if task.InitModel == nil {
		var err error
		if task.InitModel, err = readInitModel(ctx, j); err != nil {
			return fault.All(found, err)
		}
	}
	if len(task.Job.Valid) == 0 { // Early stopping without a set to watch has been reported.
		task.Job.EarlyStopping = 0
	}
	look := &run{options: r.options, Config: r.Config}
	look.Emit = func(Event) {}
	look.Outputs = driver.Outputs{}
	look.Task = func() (protocol.Task, int, error) { return protocol.Preview{Train: &task, Trains: true}, 0, nil }
	_, err := look.drive(ctx, sets...)
	return fault.All(found, checkOutput(ctx, j.Model), err)
}
