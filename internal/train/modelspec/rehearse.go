package modelspec

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/params"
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
	outcome, err := s.library.Rehearse(Rehearsal{
		Roles: s.Roles, Params: p, Ranks: s.request.Job.Group != "", Evaluates: len(s.request.Job.Valid) > 0,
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
	return s.checkOutcome(outcome.Outputs)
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
	}
	return nil
}
