package coordinator

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/holdout"
	"github.com/xgbrun/xgbrun/internal/metric"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
)

// crossValidate reads the rows once, and then trains each candidate on each fold.
func crossValidate(g *group, task protocol.CV) (done protocol.Done, err error) {
	t := newTraining(g, task.Train)
	t.rule, t.candidates = holdout.Rule{Folds: task.Folds}, task.Candidates
	if err := t.load(); err != nil {
		return done, err
	}
	if t.recipe.Watched() == "" {
		return done, fault.Input("cross-validation needs a metric; set eval_metric")
	}
	// Some default metrics take their name, or their meaning, from a parameter.
	_, huber := task.Candidates[0]["huber_slope"]
	if slices.ContainsFunc(t.recipes, func(r *modelspec.Spec) bool { return r.Watched() != t.recipe.Watched() }) || (huber && t.recipe.Watched() == "mphe") {
		return done, fault.Input("the metric %s changes with the parameters that are searched, so it cannot compare them; set another eval_metric", t.recipe.Watched())
	}
	if err := t.countStrata(); err != nil {
		return done, err
	}
	trials, total := task.Trials, len(t.recipes)*task.Folds
	for len(trials) < total {
		candidate, fold := len(trials)/task.Folds, len(trials)%task.Folds
		trial, err := t.trial(t.recipes[candidate], holdout.Rule{Fold: fold, Folds: task.Folds})
		if err != nil {
			return done, err
		}
		if len(trials) > 0 && trial.Data != trials[0].Data {
			return done, fault.Input("the data changed while the job ran")
		}
		if err := g.Driver.Send(trial); err != nil {
			return done, err
		}
		trials = append(trials, trial)
		g.emit(job.Event{
			Kind: job.EventFold, Round: len(trial.History), Metrics: trial.History[len(trial.History)-1],
			Message: strings.TrimSpace(fmt.Sprintf("%d/%d: fold %d %s", len(trials), total, fold+1, spell(task.Candidates[candidate]))),
		})
	}

	done.CV = &job.CVResult{Metric: t.recipe.Watched(), Folds: task.Folds}
	for i, params := range task.Candidates {
		done.CV.Candidates = append(done.CV.Candidates, t.combine(params, trials[i*task.Folds:][:task.Folds]))
	}
	score := func(c job.Candidate) float64 { return c.History[c.BestRound-1]["mean"][done.CV.Metric] }
	slices.SortStableFunc(done.CV.Candidates, func(a, b job.Candidate) int { return t.stopping().Compare(score(a), score(b)) })
	best := done.CV.Candidates[0]
	done.Summary = job.Summary{Rounds: len(best.History), BestRound: best.BestRound, Metrics: best.History[best.BestRound-1]}
	for i, m := range t.working {
		m.Rows = t.plans[i].Worker.Rows
	}
	return done, nil
}

func spell(params map[string]string) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(params)) {
		words = append(words, name+"="+params[name])
	}
	return strings.Join(words, " ")
}

// trial trains one model, and keeps only its metrics.
func (t *training) trial(r *modelspec.Spec, rule holdout.Rule) (trial protocol.Trial, err error) {
	t.recipe = r
	surveys, err := t.holdOut(rule)
	if err == nil {
		for _, survey := range surveys {
			for _, set := range survey.Sets {
				for c, sum := range set.Fingerprints[:len(set.Fingerprints)-1] {
					trial.Data += sum * uint64(2*c+1)
				}
			}
		}
		err = t.ready(surveys)
	}
	for stopping := t.stopping(); err == nil && stopping.Rounds < t.task.Job.Rounds && !stopping.Stopped(); {
		var metrics job.Metrics
		if metrics, err = t.round(); err == nil {
			stopping.Observe(metrics[t.sets[1].Name][stopping.Metric])
			trial.History = append(trial.History, metrics)
			t.emit(job.Event{Kind: job.EventRound, Round: stopping.Rounds, Metrics: metrics})
		}
	}
	if t.phase("boost"); err != nil {
		return trial, err
	}
	return trial, t.confirmModel(true)
}

// combine takes the mean and the spread of the folds, for as many rounds as all have.
func (t *training) combine(params map[string]string, folds []protocol.Trial) job.Candidate {
	c, set, n := job.Candidate{Params: params}, t.sets[1].Name, float64(len(folds))
	stopping := t.stopping()
	stopping.Patience = math.MaxInt
	shortest := slices.MinFunc(folds, func(a, b protocol.Trial) int { return len(a.History) - len(b.History) })
	for round, example := range shortest.History {
		means, spreads := map[string]float64{}, map[string]float64{}
		for name := range example[set] {
			for _, fold := range folds {
				means[name] += fold.History[round][set][name] / n
			}
			for _, fold := range folds {
				off := fold.History[round][set][name] - means[name]
				spreads[name] += off * off / (n - 1)
			}
			spreads[name] = math.Sqrt(spreads[name])
		}
		stopping.Observe(means[stopping.Metric])
		c.History = append(c.History, job.Metrics{"mean": means, "std": spreads})
	}
	c.BestRound = stopping.Best
	return c
}

func (t *training) stopping() metric.Stopping {
	stopping := metric.Stopping{Patience: t.task.Job.EarlyStopping, Metric: t.recipe.Watched()}
	if len(t.task.Job.CustomMetrics) > 0 {
		stopping.Maximize = new(t.Metrics[stopping.Metric].Maximize)
	}
	return stopping
}
