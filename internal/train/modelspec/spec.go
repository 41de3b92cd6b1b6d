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

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/roles"
	"github.com/xgbrun/xgbrun/internal/train/schedule"
	"github.com/xgbrun/xgbrun/job"
)

// Request is a job as far as it shapes the model.
type Request struct {
	// Job has its defaults filled in. Params and InitModel replace its fields of those names.
	Job       job.Job
	Params    params.Values
	InitModel []byte
	// Layouts describes the training set, and then each validation set that has files of its own.
	Layouts []layout.Layout
	Workers int
	// CallerBoosts says that the caller's own code will run the rounds.
	CallerBoosts bool
	// ResumesLibrary says that the job goes on from a checkpoint whose rounds had the library's gradients.
	ResumesLibrary bool
	// WholeMetric says that the last of the job's custom metrics sees all rows, and so does not depend on their split.
	WholeMetric bool
}

// Spec describes the model of one job. It does not change once it is made.
type Spec struct {
	Roles roles.Roles
	// Params lacks an objective that depends on the number of classes, and num_class, until Agree.
	Params params.Values
	// Classes names the classes in the order of their numbers, unless the label is simply those numbers.
	Classes []string
	// ClassValues has the label of each class, if that is a number or a bool, and differs from the number of the class.
	ClassValues []float32
	// Notes tells the user of what Agree has chosen.
	Notes []string

	request Request
	library Library
	warn    func(string)
	// initial is the model that the job adds to, or nil.
	initial *Model
	// metrics has the library's names for the metrics of each round, in order.
	metrics []string
	outputs int
	// schedule and featureWeights are the job's, once they are checked.
	schedule       schedule.Schedule
	featureWeights []float32
	// kinds is what the model is to store of its features. Agree sets it.
	kinds map[string]annotation.Kind
}

// New checks a job against the layouts of its training and validation sets, and reports all that is wrong with it.
func New(request Request, library Library, warn func(string)) (*Spec, error) {
	s := &Spec{request: request, library: library, Params: request.Params, warn: warn}
	s.dropSeeding()
	err := s.plan()
	if err == nil {
		err = s.rehearseEarly()
	}
	if err == nil {
		return s, nil
	}
	others := s.tryEachParameter()
	if others != nil && strings.Contains(others.Error(), err.Error()) { // That has the same problem, and names its parameter.
		return nil, others
	}
	return nil, fault.All(err, others)
}

// plan settles the roles, the objective and the constraints.
func (s *Spec) plan() (err error) {
	request := s.request
	var inherited []signature.Feature
	if request.InitModel != nil {
		if s.initial, err = s.readInitial(); err != nil {
			return fault.Locate(err, request.Job.InitModel, 0)
		}
		inherited = s.initial.Features
	}
	if s.Roles, err = roles.Assign(request.Job, request.Layouts[0], inherited); err != nil {
		return err
	}
	var problems []error
	for _, valid := range request.Layouts[1:] {
		problems = append(problems, s.Roles.CheckValid(valid))
	}
	problems = append(problems, s.inherit(), s.chooseObjective(), s.checkPositive(), s.dropShape(), s.planOptions())
	if request.Workers > 1 {
		problems = append(problems, s.checkDistributed())
	}
	s.Params, err = s.Params.ResolveConstraints(s.Roles.FeatureNames(), func(i int) bool { return s.Roles.Features[i].Categorical })
	return fault.All(append(problems, err)...)
}

// dropSeeding removes seed_per_iteration=0, which XGBoost writes into every configuration. It matters only for samples.
func (s *Spec) dropSeeding() {
	if s.Params.Bool("seed_per_iteration", true) {
		return
	}
	s.Params = s.Params.With("seed_per_iteration", "")
	if s.Params.Draws() {
		s.warn("seed_per_iteration stays on, since a job that resumes would otherwise draw other samples; leave out that -p")
	}
}

// dropShape removes the parameters that follow from the data. XGBoost writes them into every configuration.
func (s *Spec) dropShape() error {
	var problems []error
	check := func(name string, actual int, source string) {
		if given, ok := s.Params.ByName[name]; ok && given != strconv.Itoa(actual) {
			problems = append(problems, fault.Input("%s=%s, but %s gives %d; leave it out", name, given, source, actual))
		}
		s.Params = s.Params.With(name, "")
	}
	check("num_feature", len(s.Roles.Features), "the data")
	check("num_target", s.Params.With("num_class", "").Outputs(len(s.request.Job.Labels)), "--label")
	return fault.All(problems...)
}

// defaultObjective returns the objective for a label whose classes need not be counted, if the job names none.
func (s *Spec) defaultObjective() string {
	switch {
	case s.request.Job.LabelLower != "":
		return "survival:aft"
	case s.request.Job.Group != "":
		return "rank:ndcg"
	case s.Params.ByName["num_class"] != "":
		return "multi:softprob"
	case s.Roles.BoolLabels(), s.request.Job.Positive != "":
		return "binary:logistic"
	}
	return "reg:squarederror"
}

// chooseObjective fills in the default objective, and checks that the objective suits the job's columns.
// That of a label with named classes stays empty until its classes are counted.
func (s *Spec) chooseObjective() error {
	j := s.request.Job
	if s.Params.Objective() == "" && (!s.namesClasses() || j.Positive != "") {
		s.Params = s.Params.With("objective", s.defaultObjective())
	}
	name := s.Params.Objective()
	classifies := objective.MayClassify(name)
	if s.Roles.BoolLabels() && len(j.Labels) == 1 && classifies && s.ClassValues == nil {
		s.Classes = []string{"false", "true"}
	}
	switch {
	case s.Roles.TextLabel() && !classifies:
		if err := s.Params.KnownObjective(); err != nil {
			return err
		}
		return fault.File("", j.Labels[0], "label %q is text, but %s needs numbers", j.Labels[0], name)
	case s.namesClasses() && !classifies && j.Positive == "":
		return fault.File("", j.Labels[0], "label %q is given to --categorical, but %s has no classes", j.Labels[0], name)
	case (name == "survival:aft") != (j.LabelLower != ""):
		return fault.Input("survival:aft and --label-lower with --label-upper go together")
	case objective.IsRanking(name) && j.Group == "":
		return fault.Input("%s needs --group, the column that tells queries apart", name)
	case !objective.IsRanking(name) && j.Group != "" && j.Weight != "":
		return fault.Input("with --group, libxgboost takes one weight for each query, which only the rank: objectives can use")
	case !objective.IsMulticlass(name) && name != "" && s.Params.ByName["num_class"] != "":
		return fault.Input("num_class needs the objective multi:softprob or multi:softmax, not %s", name)
	case j.EarlyStopping > 0 && s.Params.DropsTrees():
		return fault.Input("early stopping cannot be combined with dropout: " +
			"later rounds rescale earlier trees, so the best model cannot be restored")
	}
	return nil
}

// Classifies reports whether each row has one class.
func (s *Spec) Classifies() bool {
	return len(s.request.Job.Labels) == 1 && (objective.IsBinary(s.Params.Objective()) || objective.IsMulticlass(s.Params.Objective()))
}

// Metrics returns the library's names for the metrics of each round. They are known once the classes are.
func (s *Spec) Metrics() []string { return s.metrics }

// Outputs returns the number of the model's classes, targets or quantiles. It is known once the classes are.
func (s *Spec) Outputs() int { return s.outputs }

// SplitMetrics returns the metrics that are means over rows or queries, and those that need a metric.Sweep.
func (s *Spec) SplitMetrics() (tallied, swept []string) {
	for _, name := range s.metrics {
		if metric.NeedsSweep(name, s.request.Job.Group != "") {
			swept = append(swept, name)
		} else {
			tallied = append(tallied, name)
		}
	}
	return tallied, swept
}

// MetricNames returns the library's names for the metrics of each round, in order. Custom metrics follow them.
func (s *Spec) MetricNames() []string { return slices.Clone(s.metrics) }

// Watched names the metric that early stopping follows: the last one, or "" if there is none.
func (s *Spec) Watched() string {
	all := slices.Concat(s.metrics, s.request.Job.CustomMetrics)
	if len(all) == 0 {
		return ""
	}
	return all[len(all)-1]
}

// Settings identifies the job in a checkpoint. It has everything that shapes the model or its
// history and is known before the rows are read. Checkpoints store the keys, so do not change them.
func (s *Spec) Settings() map[string]string {
	j := s.request.Job
	settings := map[string]string{
		"the list of features":        digest(s.Roles.FeatureNames()),
		"the group column":            j.Group,
		"the sketch":                  string(j.Sketch),
		"early stopping":              strconv.Itoa(j.EarlyStopping),
		"parameter eval_metric":       strings.Join(s.Params.Metrics, ","),
		"the list of validation sets": "",
	}
	for _, valid := range j.Valid {
		settings["the list of validation sets"] += "[" + valid.Name + "]"
	}
	for field, names := range s.Roles.Fields {
		settings["the "+roles.Describe(field)+" column"] = fmt.Sprintf("%q", names)
	}
	for name, value := range s.Params.ByName {
		if name != "verbosity" {
			settings["parameter "+name] = value
		}
	}
	if j.CustomObjective != "" || len(j.CustomMetrics) > 0 {
		settings["the custom objective"] = j.CustomObjective
		settings["the list of custom metrics"] = strings.Join(j.CustomMetrics, ",")
	}
	if j.ValidFraction > 0 {
		settings["the fraction that is held out"] = fmt.Sprint(j.ValidFraction)
		settings["the column to split by"] = j.SplitBy
	}
	if s.initial != nil {
		settings["the initial model"] = fmt.Sprintf("#%x", sha256.Sum256(s.request.InitModel))
	}
	s.addOptionSettings(settings)
	return settings
}

// Vocabulary identifies the agreed categories and classes in a checkpoint.
func (s *Spec) Vocabulary() map[string]string {
	vocabulary := map[string]string{"the list of classes": digest(s.Classes)}
	for _, feature := range s.Roles.Features {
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
