package plugin

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/job"
)

func TestTheHooksOfTheHostAreCalledWithAllTheirValues(t *testing.T) {
	rows := job.ScoredRows{
		Scores: slices.Repeat([]float32{1, 2}, 600_000), Outputs: 2, // They pass gRPC's limit on a message.
		Labels: [][]float32{{3}, {4}}, Lower: []float32{5}, Upper: []float32{6}, Weights: []float32{7}, Queries: []uint32{8},
	}
	round := job.Round{
		Number: 2, InitialRounds: 3, Last: true,
		Metrics: []job.SetMetrics{{Set: "valid", Values: []job.MetricValue{{Name: "auc", Value: 1}}}},
	}
	hooks := job.Hooks{
		Objective: &job.ObjectiveHook{Name: "own", Gradients: func(_ context.Context, n int, got job.ScoredRows) (g, h []float32, _ error) {
			expect(t, "the rows are whole", reflect.DeepEqual(got, rows), true)
			return got.Scores, []float32{float32(n)}, nil
		}},
		Metric: &job.MetricHook{
			Name: "ratio", Maximize: new(false), Margins: true,
			Sums:  func(context.Context, job.ScoredRows) ([]float64, error) { return nil, errors.New("no sums") },
			Value: func(_ context.Context, totals []float64) (float64, error) { return totals[0] / totals[1], nil },
		},
		Callback: func(_ context.Context, got job.Round) (job.Decision, error) {
			model, err := got.Model()
			got.Model = nil
			expect(t, "round", got, round)
			expect(t, "model", string(model), "so far")
			return job.Decision{Stop: true, Params: job.Params{"learning_rate": 0.5}}, err
		},
	}
	host, _ := connect(t, fakeRunner{train: func(ctx context.Context, _ *job.Rank, task Task) (*job.Result, error) {
		if _, err := receiveAll(task.Job.Data); err != nil {
			return nil, err
		}
		objective, metric := task.Hooks.Objective, task.Hooks.Metric
		expect(t, "description", []any{objective.Name, metric.Name, *metric.Maximize, metric.Margins}, []any{"own", "ratio", false, true})
		grad, hess, err := objective.Gradients(ctx, 9, rows)
		expect(t, "gradients", []any{slices.Equal(grad, rows.Scores), hess, err}, []any{true, []float32{9}, nil})
		_, err = metric.Sums(ctx, job.ScoredRows{})
		expect(t, "error", fmt.Sprint(err), "no sums")
		value, _ := metric.Value(ctx, []float64{1, 4})
		expect(t, "value", value, 0.25)

		withModel := round
		withModel.Model = func() ([]byte, error) { return []byte("so far"), nil }
		decision, err := task.Hooks.Callback(ctx, withModel)
		expect(t, "decision", decision, job.Decision{Stop: true, Params: job.Params{"eta": "0.5"}})
		return &job.Result{Model: []byte("model")}, err
	}})
	result, err := host.Submit(t.Context(), Task{Job: job.Job{Data: dataOf(1, 2)}, Hooks: hooks})
	expect(t, "error", err, nil)
	expect(t, "model", string(result.Model), "model")
}

func TestAMetricOfTheWholeSetKeepsTheOrderOfItsValues(t *testing.T) {
	want := []job.MetricValue{{Name: "z", Value: 1}, {Name: "a", Value: 2}}
	whole := &job.MetricHook{Name: "mine", Whole: func(context.Context, job.ScoredRows) ([]job.MetricValue, error) { return want, nil }}
	host, _ := connect(t, fakeRunner{train: func(ctx context.Context, _ *job.Rank, task Task) (*job.Result, error) {
		metric := task.Hooks.Metric
		unset := []bool{metric.Maximize == nil, metric.Sums == nil, task.Hooks.Callback == nil}
		expect(t, "what is not set", unset, []bool{true, true, true})
		got, err := metric.Whole(ctx, job.ScoredRows{})
		expect(t, "values", got, want)
		return &job.Result{}, err
	}})
	_, err := host.Submit(t.Context(), Task{Hooks: job.Hooks{Metric: whole}})
	expect(t, "error", err, nil)
}
