package tasks

import (
	"fmt"
	"slices"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
)

// fit is the rounds of one model so far.
type fit struct {
	// history has the metrics of each round.
	history  []job.Metrics
	stopping metric.Stopping
	// limit is the most rounds to train, and watchedSet names the set that early stopping follows.
	limit      int
	watchedSet string
	// metricNames has the order of the metrics.
	metricNames []string
	// changes has the parameters that are to change before the next round.
	changes map[string]string
}

// newFit returns a fit before its first round, or where the job's checkpoint ends if it has one.
func newFit(m matrices, spec *modelspec.Spec, custom map[string]Metric) fit {
	j := m.data.plan.job
	sets := j.sets()
	f := fit{stopping: stoppingRule(j.Job, spec, custom), limit: j.Job.Rounds, watchedSet: sets[len(sets)-1].Name}
	f.metricNames = append(spec.MetricNames(), j.Job.CustomMetrics...)
	if j.Resume != nil {
		f.nameMetrics(j.Resume.MetricNames)
	}
	for i := 0; i < j.Resume.Round() && !f.over(); i++ {
		f.record(j.Resume.History[i])
	}
	return f
}

// nameMetrics has early stopping watch the last of some metrics. The names that a hook gives are not known before its first call.
func (f *fit) nameMetrics(names []string) {
	if len(names) > 0 {
		f.metricNames = names
		f.stopping.Metric = names[len(names)-1]
	}
}

// withoutRounds returns the fit as it was before its first round.
func (f *fit) withoutRounds() fit {
	before := *f
	before.history = nil
	before.stopping.Rounds, before.stopping.Best, before.stopping.Score = 0, 0, 0
	return before
}

func (f *fit) record(metrics job.Metrics) {
	f.history = append(f.history, metrics)
	f.stopping.Observe(metrics[f.watchedSet][f.stopping.Metric])
}

// over reports whether no round is to follow.
func (f *fit) over() bool { return f.stopping.Rounds == f.limit || f.stopping.Stopped() }

func (f *fit) announceStopping(g *group.Group) {
	announceStopping(g, f.stopping, fmt.Sprintf("on the set %q", f.watchedSet))
}

// lastRound returns the event of the latest round.
func (f *fit) lastRound() job.Event {
	return job.Event{Kind: job.EventRound, Round: len(f.history), Metrics: f.history[len(f.history)-1]}
}

// boost has the boosters train the rounds that a fit still lacks. It calls afterRound once every
// rank has confirmed a round: libxgboost can report success on one whose peer died.
func boost(
	g *group.Group, m matrices, spec *modelspec.Spec, f fit, custom map[string]Metric, afterRound func(progress *fit) error,
) error {
	var pace *group.Pace
	if spec.Params.OnGPU() {
		pace = &group.Pace{}
	}
	for !f.over() {
		replies, err := group.AskAtPace(g, m.data.plan.working, protocol.Boost, protocol.BoostRequest{Changes: f.changes}, pace)
		if err != nil {
			return err
		}
		f.changes = nil
		metrics, names, err := combineMetrics(g, m, spec, custom, replies)
		if err != nil {
			return err
		}
		if len(f.history) > 0 && len(names) > 0 && !slices.Equal(names, f.metricNames) {
			return fault.Input("the metrics were %q in earlier rounds, and are %q now", f.metricNames, names)
		}
		f.nameMetrics(names)
		f.record(metrics)
		g.EndPhase("boost")
		if err := afterRound(&f); err != nil {
			return err
		}
	}
	return nil
}

// startBoosters gives every working member a new booster, for one of the specs that the matrices were built for.
func startBoosters(g *group.Group, m matrices, spec *modelspec.Spec, model []byte) error {
	if err := stageModel(g, m, model); err != nil {
		return err
	}
	return startStaged(g, m, spec, model != nil)
}

// stageModel hands the working members the model to add to, if there is one.
func stageModel(g *group.Group, m matrices, model []byte) (err error) {
	if model != nil {
		_, err = group.AskAll(g, m.data.plan.working, protocol.Stage, protocol.StageRequest{Model: model})
	}
	return err
}

// startStaged is the second half of startBoosters.
func startStaged(g *group.Group, m matrices, spec *modelspec.Spec, hasModel bool) error {
	j, working := m.data.plan.job, m.data.plan.working
	tallied, _ := spec.SplitMetrics()
	// A lone worker with the library's sketch and objective leaves the base score to it, to give exactly Python's model.
	asInPython := j.Job.Sketch == job.SketchLibrary && len(working) == 1 && j.Job.CustomObjective == ""
	p := spec.InEffect()
	request := protocol.StartRequest{
		Params: p, ExactGradients: spec.ExactGradients(),
		BaseScore: !hasModel && p.ByName["base_score"] == "" && !asInPython,
		Tallied:   tallied, CustomObjective: j.Job.CustomObjective, CustomMetrics: j.Job.CustomMetrics, TrainMetrics: j.Job.TrainMetrics,
		Schedule: spec.Schedule(), InitialRounds: spec.InitialRounds(), FeatureWeights: spec.FeatureWeights(), Hooks: j.Hooks,
	}
	if j.exposesMatrices { // The caller evaluates with the library, which only approximates the areas of a whole set.
		request.Tallied = nil
		request.Params.Metrics = slices.DeleteFunc(slices.Clone(request.Params.Metrics), func(name string) bool {
			return j.Job.Group == "" && (name == "auc" || name == "aucpr")
		})
	}
	_, err := group.AskAll(g, working, protocol.Start, request)
	g.EndPhase("build")
	return err
}

// stoppingRule returns the rule for early stopping. It follows the last metric, which is a custom one if there are any.
func stoppingRule(j job.Job, spec *modelspec.Spec, custom map[string]Metric) metric.Stopping {
	stopping := metric.Stopping{Patience: j.EarlyStopping, MinDelta: j.MinDelta, Metric: spec.Watched()}
	if len(j.CustomMetrics) > 0 {
		stopping.Maximize = custom[stopping.Metric].Maximize
	}
	return stopping
}

// announceStopping tells the user what early stopping watches, if the job has it. where names the rows.
func announceStopping(g *group.Group, rule metric.Stopping, where string) {
	if rule.Patience == 0 {
		return
	}
	direction := "fallen"
	if rule.Maximizes() {
		direction = "risen"
	}
	if rule.MinDelta > 0 {
		direction += fmt.Sprintf(" by more than %g", rule.MinDelta)
	}
	g.Notef("early stopping watches %s %s, and stops when that has not %s for %d rounds", rule.Metric, where, direction, rule.Patience)
}
