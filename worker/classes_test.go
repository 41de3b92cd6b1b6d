package worker

import (
	"math"
	"testing"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/job"
)

func TestEachBuildWeightsTheClassesAnew(t *testing.T) {
	rows := sampleTable("x: 1,1,1,1,1,1,1,1,1,1,1,1", "w: 1,1,1,1,1,1,1,1,1,2,2,2", "y: 0,0,0,0,0,0,0,0,0,1,1,1")
	task := protocol.CV{Holdout: holdout.Rule{Folds: 3}, Candidates: []map[string]string{{}}, Train: taskOf(job.Job{
		Valid: oneValidSet, Rounds: 1, Weight: "w", ClassWeight: job.ClassWeightBalanced,
		Params: job.Params{"objective": "binary:logistic", "eval_metric": "mae"},
	})}
	// Balanced, the positive rows have twice the weight of the others, so every fold predicts 2/3.
	// Its held-out rows are 3 negative ones of weight 1, and a positive one of weight 2.
	const want = (3*2.0/3 + 2*1.0/3) / 5
	got := setup{}.run(t, task, rows).CV.Candidates[0].History[0]
	if math.Abs(got["mean"]["mae"]-want) > 1e-6 || got["std"]["mae"] > 1e-6 {
		t.Errorf("got %v, want the error %v in each fold", got, want)
	}
}

func TestACustomObjectiveGetsTheWeightsOfClassesAndACustomMetricDoesNot(t *testing.T) {
	var fitted, measured []float32
	config := Config{
		Objectives: map[string]Objective{"mine": func(margins []float32, truth Truth, grad, hess []float32) error {
			fitted = truth.Weights
			return squaredError(margins, truth, grad, hess)
		}},
		Metrics: map[string]Metric{"mine": {Sums: func(predictions []float32, truth Truth) ([]float64, error) {
			measured = truth.Weights
			return meanAbsoluteError.Sums(predictions, truth)
		}}},
	}
	task := taskOf(job.Job{
		CustomObjective: "mine", CustomMetrics: []string{"mine"}, TrainMetrics: true, ClassWeight: job.ClassWeightBalanced,
		Params: job.Params{"objective": "binary:logistic", "eval_metric": "mae"},
	})
	metrics := setup{config: config}.run(t, task, sampleTable("x: 1,2,3,4,5", "y: 0,0,1,0,0")).Summary.Metrics[job.TrainSet]
	expectEqual(t, fitted, []float32{0.625, 0.625, 2.5, 0.625, 0.625})
	expectEqual(t, measured, []float32{1, 1, 1, 1, 1})
	if metrics["mae"] == 0 || math.Abs(metrics["mine"]-metrics["mae"]) > 1e-6 {
		t.Errorf("the training set has the metrics %v", metrics)
	}
}
