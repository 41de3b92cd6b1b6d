package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"testing"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

func squaredError(margins []float32, truth Truth, grad, hess []float32) error {
	for i, margin := range margins {
		grad[i] = (margin - truth.Labels[0][i]) * truth.Weights[i]
		hess[i] = truth.Weights[i]
	}
	return nil
}

var meanAbsoluteError = Metric{Sums: func(predictions []float32, truth Truth) ([]float64, error) {
	sum := 0.0
	for i, prediction := range predictions {
		sum += math.Abs(float64(prediction - truth.Labels[0][i]))
	}
	return []float64{sum, float64(len(predictions))}, nil
}}

// trainWith runs a job with a custom objective and a custom metric, both called "mine", beside the library's mae.
func trainWith(t *testing.T, objective Objective, metric Metric) (*outcome, error) {
	config := Config{Objectives: map[string]Objective{"mine": objective}, Metrics: map[string]Metric{"mine": metric}}
	task := taskOf(job.Job{
		Valid: oneValidSet, CustomObjective: "mine", CustomMetrics: []string{"mine"}, Params: job.Params{"eval_metric": "mae"},
	})
	return setup{config: config}.try(t, task, noisyTable(), noisyTable())
}

func TestCustomCodeAgreesWithTheLibrarysOwn(t *testing.T) {
	custom, err := trainWith(t, squaredError, meanAbsoluteError)
	succeed(t, err)
	task := taskOf(job.Job{Valid: oneValidSet, Params: job.Params{"eval_metric": "mae"}})
	want := setup{}.run(t, task, noisyTable(), noisyTable()).Summary.Metrics["valid"]["mae"]
	for _, name := range []string{"mae", "mine"} {
		if got := custom.Summary.Metrics["valid"][name]; math.Abs(got-want) > 1e-6 {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
}

func TestFailuresOfCustomCodeNameIt(t *testing.T) {
	giving := func(g, h float64) Objective {
		return func(_ []float32, _ Truth, grad, hess []float32) error {
			grad[0] = float32(g)
			hess[0] = float32(h)
			return nil
		}
	}
	failing := func([]float32, Truth, []float32, []float32) error { return errors.New("no gradient") }
	for want, objective := range map[string]Objective{
		`the objective "mine" failed: no gradient`:            failing,
		`the objective "mine" gave grad NaN and hess 1 at `:   giving(math.NaN(), 1),
		`the objective "mine" gave grad 1 and hess +Inf at `:  giving(1, math.Inf(1)),
		`the objective "mine" gave grad 1 and hess -1 at the`: giving(1, -1),
	} {
		_, err := trainWith(t, objective, meanAbsoluteError)
		expectError(t, err, job.ErrorFailed, want)
	}

	threeSums := func([]float32, Truth) ([]float64, error) { return []float64{1, 2, 3}, nil }
	noSums := func([]float32, Truth) ([]float64, error) { return nil, errors.New("no sums") }
	fourth := func(totals []float64) float64 { return totals[3] }
	for want, metric := range map[string]Metric{
		`the metric "mine" failed: no sums`:                                {Sums: noSums},
		`the metric "mine" failed: without a Value it needs 2 sums, not 3`: {Sums: threeSums},
		"index out of range [3] with length 3":                             {Sums: threeSums, Value: fourth},
	} {
		_, err := trainWith(t, squaredError, metric)
		expectError(t, err, job.ErrorFailed, want)
	}
}

func TestAPanicIsAnErrorThatNamesItsLine(t *testing.T) {
	var file string
	var line int
	err := runCustom("function", "mine", func() error {
		var counts map[string]int
		_, file, line, _ = runtime.Caller(0)
		counts["a"]++ //nolint:staticcheck // It is meant to panic.
		return nil
	})
	expectEqual(t, err.Error(), fmt.Sprintf(`the function "mine" panicked at %s:%d: assignment to entry in nil map`, file, line+1))
}

func TestAFunctionGetsItsRowsAndWithALabelABooster(t *testing.T) {
	describe := func(_ context.Context, g *Group, argument []byte) ([]byte, error) {
		out := bytes.NewBuffer(argument)
		for batch, err := range g.Share("x") {
			if err != nil {
				return nil, err
			}
			fmt.Fprint(out, batch.Column(0))
		}
		if g.Booster != nil {
			if err := g.Booster.Update(0, g.Matrix); err != nil {
				return nil, err
			}
			fmt.Fprint(out, " ", must(g.Booster.Eval(g.Valid[0]))[0].Name)
		}
		g.Logf("rank %d has %d rows", g.Rank, g.Rows)
		return out.Bytes(), nil
	}
	s := setup{config: Config{Functions: map[string]Function{"describe": describe}}}
	rows := sampleTable("x: 3,1,2", "y: 1,0,1")
	j := job.Job{Valid: oneValidSet, Params: job.Params{"eval_metric": "auc,ams@0.5"}} // The booster is not given auc.
	task := protocol.Function{Name: "describe", Argument: []byte("x: "), Train: new(taskOf(j))}
	for matrices, want := range map[bool]string{false: "x: [3 1 2]", true: "x: [3 1 2] ams@0.5"} {
		task.Matrices = matrices
		o := s.run(t, task, rows, rows)
		expectEqual(t, string(o.Returns[0]), want)
		expectEqual(t, o.messages(job.EventOutput), []string{"rank 0 has 3 rows"})
	}
}
