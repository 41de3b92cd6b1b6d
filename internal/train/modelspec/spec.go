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
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/roles"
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
}

// Spec describes the model of one job. It does not change once it is made.
type Spec struct {
	Roles roles.Roles
	// Params lacks the objective of a text label, and num_class, until Agree.
	Params params.Values
	// Classes names the classes of a text or bool label.
	Classes []string

	request Request
	library Library
	warn    func(string)
	// initial is the model that the job adds to, or nil.
	initial *Model
	// metrics has the library's names for the metrics of each round, in order.
	metrics []string
}

// New checks a job against the layouts of its training and validation sets.
func New(request Request, library Library, warn func(string)) (s *Spec, err error) {
	s = &Spec{request: request, library: library, Params: request.Params, warn: warn}
	var inherited []signature.Feature
	if request.InitModel != nil {
		if s.initial, err = s.readInitial(); err != nil {
			return nil, fault.Locate(err, request.Job.InitModel, 0)
		}
		inherited = s.initial.Features
	}
	if s.Roles, err = roles.Assign(request.Job, request.Layouts[0], inherited); err != nil {
		return nil, err
	}
	for _, valid := range request.Layouts[1:] {
		if err := s.Roles.CheckValid(valid); err != nil {
			return nil, err
		}
	}
	if err := s.inherit(); err != nil {
		return nil, err
	}
	if err := s.chooseObjective(); err != nil {
		return nil, err
	}
	if request.Workers > 1 {
		if err := s.Params.CheckDistributed(request.Job.Weight != ""); err != nil {
			return nil, err
		}
	}
	s.Params, err = s.Params.ResolveConstraints(s.Roles.FeatureNames(), func(i int) bool { return s.Roles.Features[i].Categorical })
	if err != nil {
		return nil, err
	}
	return s, s.rehearseEarly()
}

// defaultObjective returns the objective for a label that is not text, if the job names none.
func (s *Spec) defaultObjective() string {
	switch {
	case s.request.Job.LabelLower != "":
		return "survival:aft"
	case s.request.Job.Group != "":
		return "rank:ndcg"
	case s.Params.ByName["num_class"] != "":
		return "multi:softprob"
	case s.Roles.BoolLabels():
		return "binary:logistic"
	}
	return "reg:squarederror"
}

// chooseObjective fills in the default objective, and checks that the objective suits the job's columns.
// That of a text label stays empty until its classes are counted.
func (s *Spec) chooseObjective() error {
	j := s.request.Job
	if s.Params.Objective() == "" && !s.Roles.TextLabel() {
		s.Params = s.Params.With("objective", s.defaultObjective())
	}
	name := s.Params.Objective()
	classifies := name == "" || objective.IsBinary(name) || objective.IsMulticlass(name)
	if s.Roles.BoolLabels() && len(j.Labels) == 1 && classifies {
		s.Classes = []string{"false", "true"}
	}
	switch {
	case s.Roles.TextLabel() && !classifies:
		if err := s.Params.KnownObjective(); err != nil {
			return err
		}
		return fault.File("", j.Labels[0], "label %q is text, but %s needs numbers", j.Labels[0], name)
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

// DependsOnSplit reports whether another number of workers gives another model.
func (s *Spec) DependsOnSplit() bool {
	return s.Params.SamplesRows() || s.request.Job.Sketch == job.SketchLibrary
}

// Classifies reports whether each row has one class.
func (s *Spec) Classifies() bool {
	return len(s.request.Job.Labels) == 1 && (objective.IsBinary(s.Params.Objective()) || objective.IsMulticlass(s.Params.Objective()))
}

// Areas lists the metrics that the coordinator computes. A ranking job has none: within queries, the library's are exact.
func (s *Spec) Areas() []string {
	if s.request.Job.Group != "" || len(s.request.Job.Labels) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.metrics), func(name string) bool { return !metric.IsArea(name) })
}

// LibraryParams returns the workers' parameters, and whether the library has any metric to compute.
func (s *Spec) LibraryParams() (p params.Values, evaluates bool) {
	areas := s.Areas()
	rest := slices.DeleteFunc(slices.Clone(s.metrics), func(name string) bool { return slices.Contains(areas, name) })
	p = s.Params
	// A default metric is left unnamed, because the objective configures it.
	if len(p.Metrics) > 0 {
		p.Metrics = rest
	}
	return p, len(rest) > 0
}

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
