package tasks

import (
	"math"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/internal/train/ledger"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/job"
)

func cvTask(t *testing.T, given job.Params, candidates ...map[string]string) protocol.CV {
	return protocol.CV{Train: trainTask(t, given), Holdout: holdout.Rule{Folds: 2}, Candidates: candidates}
}

// threeCandidates has two that can share their matrices, and one between them that cannot.
func threeCandidates(t *testing.T) protocol.CV {
	return cvTask(t, nil, map[string]string{"eta": "3"}, map[string]string{"eta": "1", "max_bin": "16"}, map[string]string{"eta": "2"})
}

// The worker takes each candidate's eta for its base score, which shows that every fit gets its own.
func TestCandidatesOfOneShapeShareTheMatricesOfAFold(t *testing.T) {
	w := &loneWorker{}
	done, g, err := w.run(t, threeCandidates(t))
	succeed(t, err)
	expectEqual(t, w.transcript, []string{
		"split 0", "build 256 bins", `start from "3"`, `start from "2"`,
		"split 0", "build 16 bins", `start from "1"`,
		"split 1", "build 256 bins", `start from "3"`, `start from "2"`,
		"split 1", "build 16 bins", `start from "1"`,
	})
	expectEqual(t, g.messages(job.EventFold), []string{
		"1/6: fold 1 eta=3", "2/6: fold 1 eta=2", "3/6: fold 1 eta=1 max_bin=16",
		"4/6: fold 2 eta=3", "5/6: fold 2 eta=2", "6/6: fold 2 eta=1 max_bin=16",
	})
	var ranking []string
	for _, candidate := range done.CV.Candidates {
		ranking = append(ranking, candidate.Params["eta"])
	}
	expectEqual(t, ranking, []string{"1", "2", "3"})
	// The best candidate's folds end at 2 and 3.
	expectEqual(t, done.Summary, job.Summary{
		Rounds: 2, BestRound: 2, Metrics: job.Metrics{"mean": {"rmse": 2.5}, "std": {"rmse": math.Sqrt(0.5)}},
	})
	expectEqual(t, g.Members()[0].Rows, int64(10))
}

func TestSamplingColumnsNeedsMatricesWithoutTwins(t *testing.T) {
	task := cvTask(t, nil, map[string]string{"colsample_bytree": "1"}, map[string]string{"colsample_bytree": "0.5"})
	for sketch, want := range map[job.Sketch]string{
		job.SketchGlobal:  "build 256 bins",
		job.SketchLibrary: "build 256 bins", // It has no twins in any case.
	} {
		task.Train.Job.Sketch = sketch
		w := &loneWorker{}
		_, _, err := w.run(t, task)
		succeed(t, err)
		expectEqual(t, w.transcript[1], want)
	}
}

func TestARestartRepeatsNoTrial(t *testing.T) {
	first := &loneWorker{}
	task := threeCandidates(t)
	undisturbed, _, err := first.run(t, task)
	succeed(t, err)
	for finished := range len(first.changes) + 1 {
		task.Train.Resume = first.ledgerAfter(t, finished)
		w := &loneWorker{}
		done, _, err := w.run(t, task)
		succeed(t, err)
		expectEqual(t, done.CV, undisturbed.CV)
		if len(w.changes) != len(first.changes)-finished {
			t.Errorf("after %d fits, %d more were run", finished, len(w.changes))
		}
	}

	task.Train.Resume = first.ledgerAfter(t, 1)
	_, _, err = (&loneWorker{fingerprint: 1}).run(t, task)
	if err == nil || !strings.Contains(err.Error(), `column "x" of the training data changed`) {
		t.Errorf("with other rows: got %v", err)
	}
}

func TestCandidatesNeedOneMetricToCompareThem(t *testing.T) {
	const changes = " changes with the parameters that are searched, so it cannot compare them; set another eval_metric"
	searching := func(objective, name string) protocol.CV {
		return cvTask(t, job.Params{"objective": objective}, map[string]string{name: "1.2"}, map[string]string{name: "1.5"})
	}
	for want, task := range map[string]protocol.CV{
		"cross-validation needs a metric; set eval_metric": cvTask(t, job.Params{"disable_default_eval_metric": true}, nil),
		"the metric tweedie-nloglik@1.2" + changes:         searching("reg:tweedie", "tweedie_variance_power"),
		"the metric mphe" + changes:                        searching("reg:pseudohubererror", "huber_slope"),
	} {
		_, _, err := new(loneWorker).run(t, task)
		expectRefusal(t, err, want)
	}
}

// gridWith returns a grid of one candidate, whose folds have had these values.
func gridWith(t *testing.T, patience int, folds ...[]float64) *grid {
	j := trainingJob{candidates: []map[string]string{nil}, holdout: holdout.Rule{Folds: len(folds)}}
	j.Job = job.Job{Rounds: 20, Valid: []job.Data{{Name: "valid"}}}
	s := &search{
		rings:  []*ring{{data: dataset{plan: plan{job: j}}}},
		ledger: ledger.New(), rule: metric.Stopping{Metric: "rmse", Patience: patience},
	}
	for fold, values := range folds {
		rounds := ledger.Rounds{Key: ledger.Key{Fold: fold}}
		for _, value := range values {
			rounds.Metrics = append(rounds.Metrics, job.Metrics{"valid": {"rmse": value}})
		}
		succeed(t, s.ledger.Apply(ledger.Change{Rounds: &rounds}))
	}
	g := &grid{search: s, candidates: []gridCandidate{{lacking: make([]bool, len(folds))}}}
	g.extend(0)
	return g
}

func TestEarlyStoppingFollowsTheMeanOverTheFolds(t *testing.T) {
	round := func(mean, deviation float64) job.Metrics {
		return job.Metrics{"mean": {"rmse": mean}, "std": {"rmse": deviation}}
	}
	folds := [][]float64{{4, 7, 1, 3, 0}, {5, 7, 3, 3}, {6, 7, 5, 6, 0, 0}}
	means := []job.Metrics{round(5, 1), round(7, 0), round(3, 2), round(4, math.Sqrt(3))}

	impatient := gridWith(t, 1, folds...)
	expectEqual(t, impatient.ranked()[0], job.Candidate{BestRound: 1, History: means[:2]})
	expectEqual(t, impatient.candidates[0].lacking, []bool{false, false, false})

	// The mean has not stopped when the shortest fold ends, so all go on, past the longest.
	patient := gridWith(t, 2, folds...)
	expectEqual(t, patient.ranked()[0], job.Candidate{BestRound: 3, History: means})
	expectEqual(t, patient.candidates[0].wanted, 8)
	expectEqual(t, gridWith(t, 15, folds...).candidates[0].wanted, 20)
}
