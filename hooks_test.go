package xgbrun_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/worker"
)

func truthOf(rows job.ScoredRows) worker.Truth {
	return worker.Truth{Labels: rows.Labels, Weights: rows.Weights, Outputs: rows.Outputs}
}

var squaresHook = &job.ObjectiveHook{
	Name: "squares as a hook",
	Gradients: func(_ context.Context, _ int, rows job.ScoredRows) (grad, hess []float32, err error) {
		grad, hess = make([]float32, len(rows.Scores)), make([]float32, len(rows.Scores))
		return grad, hess, objectives["squares"](rows.Scores, truthOf(rows), grad, hess)
	},
}

// rootHook is the metric "root" as a hook that is made of sums.
var rootHook = &job.MetricHook{
	Name: "hooked",
	Sums: func(_ context.Context, rows job.ScoredRows) ([]float64, error) {
		return squaredErrors(rows.Scores, truthOf(rows))
	},
	Value: func(_ context.Context, totals []float64) (float64, error) {
		return math.Sqrt(totals[0] / totals[1]), nil
	},
}

// orderHook gives a value that depends on the order of all rows, and then the opposite of the squared error.
var orderHook = &job.MetricHook{
	Name: "whole", Maximize: new(true),
	Whole: func(_ context.Context, rows job.ScoredRows) ([]job.MetricValue, error) {
		var order float64
		for row, id := range rows.Weights {
			order += float64(row) * float64(id)
		}
		sums, err := squaredErrors(rows.Scores, truthOf(rows))
		return []job.MetricValue{{Name: "order", Value: order}, {Name: "fit", Value: -sums[0]}}, err
	},
}

func callback(decide func(job.Round) job.Decision) func(context.Context, job.Round) (job.Decision, error) {
	return func(_ context.Context, round job.Round) (job.Decision, error) { return decide(round), nil }
}

// halveAndStopAt halves the learning rate after each round.
func halveAndStopAt(last int) func(job.Round) job.Decision {
	return func(round job.Round) job.Decision {
		return job.Decision{Stop: round.Number == last, Params: job.Params{"learning_rate": math.Ldexp(0.5, -round.Number)}}
	}
}

func TestHooksGiveWhatTheSameBuiltInObjectiveAndMetricDo(t *testing.T) {
	hooked, builtIn := regression(t, 3), regression(t, 1)
	builtIn.CustomMetrics = []string{"root"}
	got := train(t, hooked, xgbrun.WithHooks(job.Hooks{Objective: squaresHook, Metric: rootHook}))
	want := train(t, builtIn)
	if !bytes.Equal(got.Model, want.Model) {
		t.Error("the models differ")
	}
	for set, metrics := range want.Summary.Metrics {
		if value := got.Summary.Metrics[set]["hooked"]; !(math.Abs(value-metrics["root"]) < 1e-12) {
			t.Errorf("on %s the hook gave %v, want %v", set, value, metrics["root"])
		}
	}
	if caveats := got.Summary.Lineage.Caveats; !strings.Contains(strings.Join(caveats, ""), "must be given again") {
		t.Errorf("the lineage has the caveats %q", caveats)
	}
}

func TestAMetricOfTheWholeSetGetsAllRowsInOrder(t *testing.T) {
	j := regression(t, 3)
	j.TrainMetrics, j.EarlyStopping = true, 1
	j.Valid = j.Valid[:1]
	var notes string
	result := train(t, j, xgbrun.WithHooks(job.Hooks{Metric: orderHook}), xgbrun.WithEvents(func(e xgbrun.Event) { notes += e.Message }))
	for set, ids := range map[string][2]int{"train": {0, 3000}, "valid": {3000, 3800}} {
		var want float64
		for id := ids[0]; id < ids[1]; id++ {
			want += float64((id - ids[0]) * id)
		}
		if got := result.Summary.Metrics[set]["order"]; got != want {
			t.Errorf("the rows of %s gave %v, want %v", set, got, want)
		}
	}
	if result.Summary.BestRound < 2 {
		t.Errorf("early stopping kept round %d, so it has not maximized the last value", result.Summary.BestRound)
	}
	if !strings.Contains(notes, "sends the scores and labels of 800 rows (16 KiB) to one process") {
		t.Errorf("the cost is not among %q", notes)
	}
}

func TestACallbackSteersAsAScheduleDoesAndSeesEachModel(t *testing.T) {
	scheduled := regression(t, 1)
	scheduled.Rounds, scheduled.EtaSchedule = 3, "1,0.5,0.25"
	scheduled.Params = xgbrun.Params{"eta": 0.5}
	want := train(t, scheduled)

	steered := regression(t, 2)
	steered.Params = scheduled.Params
	var models [][]byte
	var last job.Round
	got := train(t, steered, xgbrun.WithHooks(job.Hooks{Callback: callback(func(round job.Round) job.Decision {
		model, err := round.Model()
		if err != nil {
			t.Error(err)
		}
		models, last = append(models, model), round
		return halveAndStopAt(3)(round)
	})}))
	if !reflect.DeepEqual(got.History, want.History) {
		t.Errorf("the history is %v, want %v", got.History, want.History)
	}
	if len(models) != 4 || models[0] != nil || !bytes.Equal(models[3], got.Model) || len(models[2]) >= len(models[3]) {
		t.Errorf("the callback got %d models, or not those so far", len(models))
	}
	wantSet := job.SetMetrics{Set: "valid2", Values: []job.MetricValue{{Name: "rmse", Value: want.History[2]["valid2"]["rmse"]}}}
	if !reflect.DeepEqual(last.Metrics[1], wantSet) {
		t.Errorf("the last round had %v, want %v", last.Metrics, wantSet)
	}
}

func TestHooksGiveTheSameModelAfterALossAndFromACheckpoint(t *testing.T) {
	hooks := job.Hooks{Objective: squaresHook, Metric: orderHook, Callback: callback(halveAndStopAt(5))}
	undisturbed := regression(t, 1)
	undisturbed.EarlyStopping = 9
	want := train(t, undisturbed, xgbrun.WithHooks(hooks))

	j := regression(t, 2)
	j.EarlyStopping, j.Checkpoint = 9, filepath.Join(t.TempDir(), "kept")
	var victim int
	var calls []int
	hooks.Callback = callback(func(round job.Round) job.Decision {
		if calls = append(calls, round.Number); len(calls) == 3 {
			_ = syscall.Kill(victim, syscall.SIGKILL)
		}
		return halveAndStopAt(5)(round)
	})
	got := train(t, j, xgbrun.WithHooks(hooks), xgbrun.WithEvents(func(e xgbrun.Event) { victim = max(victim, e.PID) }))
	if !bytes.Equal(got.Model, want.Model) || !reflect.DeepEqual(got.History, want.History) {
		t.Error("a loss changed the model or its history")
	}
	if !slices.Equal(calls, []int{0, 1, 2, 0, 1, 2, 3, 4, 5}) {
		t.Errorf("the callback was called after the rounds %v", calls)
	}

	if again := train(t, j, xgbrun.WithHooks(hooks)); !bytes.Equal(again.Model, want.Model) {
		t.Error("the checkpoint gave another model")
	}
	hooks.Callback = callback(halveAndStopAt(2))
	if shorter := train(t, j, xgbrun.WithHooks(hooks)); !reflect.DeepEqual(shorter.History, want.History[:2]) {
		t.Errorf("a stop within the checkpoint gave %d rounds", len(shorter.History))
	}
}

func TestASearchKeepsTheLastValueOfAWholeSetUnderTheNameOfTheHook(t *testing.T) {
	j := xgbrun.CVJob{Job: regression(t, 2), Folds: 2, Search: map[string][]any{"eta": {0.001, 0.3}}}
	j.Valid = nil
	result, err := xgbrun.CV(t.Context(), j, xgbrun.WithHooks(job.Hooks{Objective: squaresHook, Metric: orderHook}))
	if err != nil {
		t.Fatal(err)
	}
	best, other := result.Candidates[0].History[5]["mean"], result.Candidates[1].History[5]["mean"]
	if len(best) != 2 || !(other["whole"] < best["whole"] && best["whole"] < 0) {
		t.Errorf("the candidates have %v and %v", best, other)
	}
	_, err = xgbrun.CV(t.Context(), j, xgbrun.WithHooks(job.Hooks{Callback: callback(halveAndStopAt(2))}))
	expectRefusal(t, err, "does not apply to cross-validation")
}

func TestAFaultyHookFailsTheJobAtOnce(t *testing.T) {
	own := errors.New("its own error")
	gradients := func(count int, value float32, err error) job.Hooks {
		return job.Hooks{Objective: &job.ObjectiveHook{
			Name: "mine", Gradients: func(context.Context, int, job.ScoredRows) ([]float32, []float32, error) {
				return slices.Repeat([]float32{value}, count), make([]float32, count), err
			},
		}}
	}
	deciding := func(decision job.Decision) job.Hooks {
		return job.Hooks{Callback: callback(func(job.Round) job.Decision { return decision })}
	}
	clashing := job.Hooks{Metric: &job.MetricHook{Name: "mine", Whole: func(context.Context, job.ScoredRows) ([]job.MetricValue, error) {
		return []job.MetricValue{{Name: "rmse"}}, nil
	}}}
	for want, hooks := range map[string]job.Hooks{
		`the objective "mine" failed: its own error`:      gradients(0, 0, own),
		"1 gradients and 1 hessians for 6000 margins":     gradients(1, 0, nil),
		"both must be finite":                             gradients(6000, float32(math.NaN()), nil),
		"before its first round":                          deciding(job.Decision{Stop: true}),
		"max_bin cannot change between rounds":            deciding(job.Decision{Params: job.Params{"max_bin": 9}}),
		"the callback cannot set eta=-1":                  deciding(job.Decision{Params: job.Params{"eta": -1}}),
		`a value named "rmse", which another one has too`: clashing,
		"needs either Sums and Value, or Whole":           {Metric: &job.MetricHook{Name: "mine"}},
	} {
		_, err := xgbrun.Train(t.Context(), regression(t, 1), xgbrun.WithHooks(hooks), xgbrun.WithEvents(func(e xgbrun.Event) {
			if e.Kind == job.EventRestart {
				t.Errorf("%s: the job was restarted", want)
			}
		}))
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, own) != strings.Contains(want, "its own") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
