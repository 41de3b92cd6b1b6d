// Package modelspec settles what model a job trains: its features, classes,
// objective and metrics. What the schemas can tell is checked before any row is
// read; Agree adds what only the rows can.
package modelspec

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/layout"
	"github.com/xgbrun/xgbrun/internal/metric"
	"github.com/xgbrun/xgbrun/internal/objective"
	"github.com/xgbrun/xgbrun/internal/params"
	"github.com/xgbrun/xgbrun/internal/roles"
	"github.com/xgbrun/xgbrun/internal/wire"
	"github.com/xgbrun/xgbrun/job"
)

// Spec describes the model of one job.
type Spec struct {
	Roles roles.Roles
	// Params lacks the objective of a text label, and num_class, until Agree.
	Params params.Set
	// Classes names the classes of a text or bool label.
	Classes []string

	task    wire.Train
	warn    func(string)
	initial *initial
	// metrics has the library's names for those of each round, in order.
	metrics []string
}

// New checks a job against the layouts of its training and validation sets.
func New(task wire.Train, layouts []layout.Layout, workers int, warn func(string)) (r *Spec, err error) {
	r = &Spec{task: task, Params: task.Params, warn: warn}
	var inherited []cgo.Feature
	if task.InitModel != nil {
		if r.initial, err = readInitial(task.InitModel); err != nil {
			return nil, fault.Locate(err, task.Job.InitModel, 0)
		}
		inherited = r.initial.features
	}
	if r.Roles, err = roles.Assign(task.Job, layouts[0], inherited); err != nil {
		return nil, err
	}
	for _, valid := range layouts[1:] {
		if err := r.Roles.CheckValid(valid); err != nil {
			return nil, err
		}
	}
	if err := r.inherit(); err != nil {
		return nil, err
	}
	if err := r.chooseObjective(); err != nil {
		return nil, err
	}
	if workers > 1 {
		if err := r.Params.CheckDistributed(task.Job.Weight != ""); err != nil {
			return nil, err
		}
	}
	r.Params, err = r.Params.ResolveConstraints(r.Roles.FeatureNames(), func(i int) bool { return r.Roles.Features[i].Categorical })
	if err != nil {
		return nil, err
	}
	return r, r.rehearseEarly()
}

func (r *Spec) chooseObjective() error {
	j := r.task.Job
	if r.Params.Objective() == "" && !r.Roles.TextLabel() {
		name := "reg:squarederror"
		switch {
		case j.LabelLower != "":
			name = "survival:aft"
		case j.Group != "":
			name = "rank:ndcg"
		case r.Params.Values["num_class"] != "":
			name = "multi:softprob"
		case r.Roles.BoolLabels():
			name = "binary:logistic"
		}
		r.Params = r.Params.With("objective", name)
	}
	name := r.Params.Objective()
	classifies := name == "" || objective.IsBinary(name) || objective.IsMulticlass(name)
	if r.Roles.BoolLabels() && len(j.Labels) == 1 && classifies {
		r.Classes = []string{"false", "true"}
	}
	switch {
	case r.Roles.TextLabel() && !classifies:
		if err := r.Params.KnownObjective(); err != nil {
			return err
		}
		return fault.File("", j.Labels[0], "label %q is text, but %s needs numbers", j.Labels[0], name)
	case (name == "survival:aft") != (j.LabelLower != ""):
		return fault.Input("survival:aft and --label-lower with --label-upper go together")
	case objective.IsRanking(name) && j.Group == "":
		return fault.Input("%s needs --group, the column that tells queries apart", name)
	case !objective.IsRanking(name) && j.Group != "" && j.Weight != "":
		return fault.Input("with --group, libxgboost takes one weight for each query, which only the rank: objectives can use")
	case !objective.IsMulticlass(name) && name != "" && r.Params.Values["num_class"] != "":
		return fault.Input("num_class needs the objective multi:softprob or multi:softmax, not %s", name)
	case j.EarlyStopping > 0 && r.Params.DropsTrees():
		return fault.Input("early stopping cannot be combined with dropout: later rounds rescale earlier trees, so the best model cannot be restored")
	}
	return nil
}

// DependsOnSplit reports whether another number of workers gives another model.
func (r *Spec) DependsOnSplit() bool {
	return r.Params.SamplesRows() || r.task.Job.Sketch == job.SketchLibrary
}

// Classifies reports whether each row has one class.
func (r *Spec) Classifies() bool {
	return len(r.task.Job.Labels) == 1 && (objective.IsBinary(r.Params.Objective()) || objective.IsMulticlass(r.Params.Objective()))
}

// Areas lists the metrics that the coordinator computes. Within queries, the library's are exact.
func (r *Spec) Areas() []string {
	if r.task.Job.Group != "" || len(r.task.Job.Labels) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.metrics), func(name string) bool { return !metric.IsArea(name) })
}

// LibraryParams returns the workers' parameters, and whether the library has any metric to compute.
func (r *Spec) LibraryParams() (p params.Set, evaluates bool) {
	areas := r.Areas()
	rest := slices.DeleteFunc(slices.Clone(r.metrics), func(name string) bool { return slices.Contains(areas, name) })
	// A default metric is left unnamed, because the objective configures it.
	if p = r.Params; len(p.Metrics) > 0 {
		p.Metrics = rest
	}
	return p, len(rest) > 0
}

// Watched names the metric that early stopping follows.
func (r *Spec) Watched() string {
	all := slices.Concat([]string{""}, r.metrics, r.task.Job.CustomMetrics)
	return all[len(all)-1]
}

// Settings identifies the job in a checkpoint, by all that shapes the model or
// its history and is known before the rows are read. The keys are part of that format.
func (r *Spec) Settings() map[string]string {
	j := r.task.Job
	settings := map[string]string{
		"the list of features":        digest(r.Roles.FeatureNames()),
		"the group column":            j.Group,
		"the sketch":                  string(j.Sketch),
		"early stopping":              strconv.Itoa(j.EarlyStopping),
		"parameter eval_metric":       strings.Join(r.Params.Metrics, ","),
		"the list of validation sets": "",
	}
	for _, valid := range j.Valid {
		settings["the list of validation sets"] += "[" + valid.Name + "]"
	}
	for field, names := range r.Roles.Fields {
		settings["the "+roles.Describe(field)+" column"] = fmt.Sprintf("%q", names)
	}
	for name, value := range r.Params.Values {
		if name != "verbosity" {
			settings["parameter "+name] = value
		}
	}
	if j.CustomObjective != "" || len(j.CustomMetrics) > 0 {
		settings["the custom objective"], settings["the list of custom metrics"] = j.CustomObjective, strings.Join(j.CustomMetrics, ",")
	}
	if j.ValidFraction > 0 {
		settings["the fraction that is held out"], settings["the column to split by"] = fmt.Sprint(j.ValidFraction), j.SplitBy
	}
	if r.initial != nil {
		settings["the initial model"] = fmt.Sprintf("#%x", sha256.Sum256(r.task.InitModel))
	}
	return settings
}

// Vocabulary identifies the agreed categories and classes in a checkpoint.
func (r *Spec) Vocabulary() map[string]string {
	vocabulary := map[string]string{"the list of classes": digest(r.Classes)}
	for _, feature := range r.Roles.Features {
		if feature.Categorical {
			names := slices.Clone(feature.Categories.Text)
			for _, name := range feature.Categories.Ints {
				names = append(names, strconv.FormatInt(name, 10))
			}
			vocabulary[fmt.Sprintf("the list of categories in %q", feature.Name)] = digest(names)
		}
	}
	return vocabulary
}

func digest(names []string) string {
	hash := sha256.New()
	for _, name := range names {
		_, _ = fmt.Fprintf(hash, "%d:%s", len(name), name)
	}
	return fmt.Sprintf("#%x", hash.Sum(nil)[:8])
}
