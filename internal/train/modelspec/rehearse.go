package modelspec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/roles"
)

// rehearseEarly checks the parameters before any row is read. While the number of classes is unknown,
// they pass if they suit either two classes (or num_class, if that is set) or three.
func (s *Spec) rehearseEarly() error {
	if !s.awaitsClasses() {
		return s.rehearse(s.Params, true)
	}
	err := s.rehearseWithClasses(int(s.Params.Float("num_class", 2)))
	if err != nil && s.rehearseWithClasses(3) == nil {
		return nil
	}
	return err
}

// rehearseWithClasses tries the parameters on a guess at the number of classes.
func (s *Spec) rehearseWithClasses(classes int) error {
	p, err := s.withClasses(classes)
	if err != nil {
		return err
	}
	return s.rehearse(p.With("base_score", ""), false) // A base_score may have one value for each of the real classes.
}

// rehearse trains and evaluates one round on made-up rows. The library finds many
// mistakes only then, and tells of unknown parameters only in its log. It also
// shows the metrics' names. final says that p is what the job will use.
func (s *Spec) rehearse(p params.Values, final bool) error {
	p = s.withInherited(p) // The default metric depends on them.
	if err := p.CheckRoundSize(p.Outputs(len(s.request.Job.Labels))); err != nil {
		return err
	}
	j := s.request.Job
	outcome, err := s.library.Rehearse(Rehearsal{
		Roles: s.Roles, Params: p, Ranks: j.Group != "", Evaluates: len(j.Valid) > 0 || j.TrainMetrics,
	})
	for _, name := range outcome.Unused {
		warning, err := p.Unused(name)
		if err != nil {
			return err
		}
		if final {
			s.warn(warning)
		}
	}
	if err != nil {
		return p.Explain(err)
	}
	if !final {
		return nil
	}

	s.metrics = nil
	for _, name := range outcome.Metrics {
		if !slices.Contains(s.metrics, name) {
			s.metrics = append(s.metrics, name)
		}
	}
	s.outputs = outcome.Outputs
	return fault.All(s.checkOutcome(outcome.Outputs), s.checkMetrics())
}

// tryEachParameter finds the problems of a job that has failed for another reason. The library reports only the first
// parameter that it refuses, so each is tried by itself, on columns that suit the objective.
func (s *Spec) tryEachParameter() error {
	base := params.Values{ByName: map[string]string{"objective": cmp.Or(s.Params.Objective(), "reg:squarederror")}}
	var problems []error
	if err := base.KnownObjective(); err != nil {
		if s.tryAlone(base, "objective") != nil { // The library also has names that are not in our list.
			problems = append(problems, err)
		}
		base = base.With("objective", "reg:squarederror")
	}
	switch name := base.Objective(); {
	case objective.IsMulticlass(name):
		base = base.With("num_class", "2")
	case name == "reg:quantileerror":
		base = base.With("quantile_alpha", "0.5")
	case name == "reg:expectileerror":
		base = base.With("expectile_alpha", "0.5")
	}
	// These depend on the real columns or classes.
	dependent := strings.Fields("objective num_class num_feature num_target base_score monotone_constraints interaction_constraints")
	for _, name := range slices.Sorted(maps.Keys(s.Params.ByName)) {
		if !slices.Contains(dependent, name) {
			problems = append(problems, s.tryAlone(base.With(name, s.Params.ByName[name]), name))
		}
	}
	for _, name := range s.Params.Metrics {
		base.Metrics = []string{name}
		problems = append(problems, s.tryAlone(base, "eval_metric"))
	}
	return fault.All(problems...)
}

// tryAlone trains a round on one feature and one label. suspect names the parameter that is being tried.
func (s *Spec) tryAlone(p params.Values, suspect string) error {
	fields := map[signature.Field][]string{signature.Label: {"y"}}
	if p.Objective() == "survival:aft" {
		fields = map[signature.Field][]string{signature.LabelLower: {"y"}, signature.LabelUpper: {"y"}}
	}
	outcome, err := s.library.Rehearse(Rehearsal{
		Roles:  roles.Roles{Features: []signature.Feature{{Name: "x"}}, Fields: fields},
		Params: p, Ranks: objective.IsRanking(p.Objective()),
	})
	for _, name := range outcome.Unused {
		if _, err := p.Unused(name); err != nil {
			return err
		}
	}
	if err == nil {
		return nil
	}
	explained := fault.From(p.Explain(err))
	if value, ok := p.ByName[suspect]; ok && !strings.Contains(explained.Message, suspect) {
		explained.Message += fmt.Sprintf(" (in %s=%s)", suspect, value)
	}
	return explained
}

// checkOutcome checks the job against the outputs and the metrics that the rehearsal showed.
func (s *Spec) checkOutcome(outputs int) error {
	j := s.request.Job
	switch {
	case len(j.BaseMargin) != 0 && len(j.BaseMargin) != outputs:
		return fault.Input("the model has %d outputs, so it needs as many --base-margin columns, not %d", outputs, len(j.BaseMargin))
	case s.initial != nil && s.initial.Outputs != outputs:
		return fault.File(j.InitModel, "", "the model has %d outputs, but this job has %d", s.initial.Outputs, outputs)
	case slices.ContainsFunc(j.CustomMetrics, func(name string) bool { return slices.Contains(s.metrics, name) }):
		return fault.Input("the custom metrics %q must not share a name with the library's %q", j.CustomMetrics, s.metrics)
	case j.EarlyStopping > 0 && s.Watched() == "":
		return fault.Input("early stopping needs a metric; set eval_metric")
	case j.TrainMetrics && s.Watched() == "":
		return fault.Input("--train-metrics needs a metric; set eval_metric")
	}
	return nil
}

// checkMetrics refuses the metrics that the library takes, but that cannot be computed for this job.
func (s *Spec) checkMetrics() error {
	for _, name := range s.metrics {
		switch {
		case s.request.CallerBoosts:
		case !metric.Known(name):
			return fault.Input("the metric %s is newer than this xgbrun; set another eval_metric", name)
		case len(s.request.Job.Labels) == 0 && !metric.JudgesBounds(name):
			return fault.Input("the metric %s needs --label; for times with bounds, use aft-nloglik or interval-regression-accuracy", name)
		}
	}
	return nil
}
