package worker

import (
	"bytes"
	"crypto/sha256"
	"io"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/roles"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// scannedWorker returns a worker that has decoded a training set with the label y.
func scannedWorker(t *testing.T, batch arrow.RecordBatch, j job.Job, rule holdout.Rule) *worker {
	frame := partition.FrameOf(batch)
	w, driver := openedWorker(t, frame)
	go func() { _, _ = io.Copy(io.Discard, driver) }()

	j.Labels = []string{"y"}
	plan := protocol.ScanRequest{
		Worker: job.Worker{Threads: 1}, Roles: must(roles.Assign(j, layout.Of(frame), nil)), Memory: 1 << 32,
		Holdout: rule, Slots: min(rule.Folds, 1), Ranks: j.Group != "",
	}
	rows := protocol.Assignment{Share: partition.Share{{End: batch.NumRows()}}}
	if plan.Roles.Group != "" {
		rows.Queries = must(w.census(protocol.CensusRequest{Share: rows.Share, Column: plan.Roles.Group}))
	}
	plan.Sets = []protocol.Assignment{rows}
	found := must(w.scan(plan)).Found
	features := slices.Clone(plan.Roles.Features)
	for i := range features {
		features[i].Categories.Text = slices.Sorted(slices.Values(found.Categories[i].Text))
	}
	must(w.encode(protocol.EncodeRequest{Features: features}))
	return w
}

// modelsOf builds matrices once, and returns the model of each fit on them.
func modelsOf(t *testing.T, fits ...params.Values) (models [][]byte) {
	w := scannedWorker(t, noisyTable(), job.Job{}, holdout.Rule{})
	must(w.survey(protocol.SurveyRequest{}))
	must(w.build(protocol.BuildRequest{MaxBin: 256, Fits: fits}))
	for _, fit := range fits {
		must(w.start(protocol.StartRequest{Params: fit.With("objective", "binary:logistic"), BaseScore: true, ExactGradients: true}))
		for range 3 {
			must(w.boost(protocol.BoostRequest{}))
		}
		saved := must(w.save(protocol.SaveRequest{Send: true}))
		expectEqual(t, []any{saved.Rounds, saved.Hash}, []any{3, sha256.Sum256(saved.Model)})
		models = append(models, saved.Model)
	}
	return models
}

func TestFitsOnTheSameMatricesGiveTheModelsOfFreshOnes(t *testing.T) {
	sampling := must(params.Parse(job.Params{"subsample": 0.6, "colsample_bynode": 0.7, "max_depth": 3}))
	dropout := must(params.Parse(job.Params{"booster": "dart", "rate_drop": 0.5, "subsample": 0.8, "max_depth": 2}))
	shared := modelsOf(t, sampling, dropout, sampling)
	if bytes.Equal(shared[0], shared[1]) {
		t.Fatal("the parameters made no difference")
	}
	for i, fresh := range slices.Concat(modelsOf(t, sampling), modelsOf(t, dropout), modelsOf(t, sampling)) {
		if !bytes.Equal(shared[i], fresh) {
			t.Errorf("fit %d differs from one on fresh matrices", i)
		}
	}
}

func TestACandidateDoesAsWellAmongOthersAsAlone(t *testing.T) {
	candidates := []map[string]string{{"max_depth": "3", "subsample": "0.7"}, {"base_score": "0.2"}, {"scale_pos_weight": "3"}}
	for _, c := range []struct {
		sketch  job.Sketch
		storage job.Storage
	}{{job.SketchGlobal, job.StorageMemory}, {job.SketchGlobal, job.StorageExternal}, {job.SketchLibrary, job.StorageDisk}} {
		s := setup{cluster: job.Cluster{Storage: c.storage}}
		task := protocol.CV{Holdout: holdout.Rule{Folds: 2}, Candidates: candidates, Train: taskOf(job.Job{
			Valid: oneValidSet, Sketch: c.sketch,
			Params: job.Params{"objective": "binary:logistic", "eval_metric": "auc,logloss", "max_depth": 2},
		})}
		together := s.run(t, task, noisyTable())
		if builds := len(together.messages(job.EventStorage)); builds != task.Holdout.Folds {
			t.Errorf("%v: matrices were built %d times, want once for each fold", c, builds)
		}
		for _, candidate := range together.CV.Candidates {
			if maps.Equal(candidate.Params, candidates[0]) { // It had fresh matrices anyway.
				continue
			}
			task.Candidates = []map[string]string{candidate.Params}
			expectEqual(t, candidate, s.run(t, task, noisyTable()).CV.Candidates[0])
		}
	}
}

// exactSteps makes one tree give each leaf the mean of its labels.
var exactSteps = job.Params{"eta": 1, "lambda": 0, "min_child_weight": 0}

func TestTrainingGoesFromRowsToAModelAndItsMetrics(t *testing.T) {
	train := sampleTable("x: 1,2,3,4,null,null", `city: "b","b","b","a","a","a"`, "y: 1,1,1,5,9,9")
	valid := sampleTable(`city: "a","b","a"`, "x: 4,2,null", "y: 5,4,9")
	o := setup{}.run(t, taskOf(job.Job{Valid: oneValidSet, Rounds: 1, Params: exactSteps}), train, valid)
	if rmse := o.Summary.Metrics["valid"]["rmse"]; math.Abs(rmse-math.Sqrt(3)) > 1e-5 { // One of three rows is off by 3.
		t.Errorf("the rmse is %v", rmse)
	}
	scored := setup{}.run(t, protocol.Predict{Model: o.Model}, train)
	expectEqual(t, scoresOf(t, scored), []string{"prediction: 1 1 1 5 9 9"})

	phases := o.Summary.Workers[0].Usage.Phases
	expectEqual(t, slices.Sorted(maps.Keys(phases)), []string{"agree", "boost", "build", "scan"})
}

func TestSoftmaxIsMeasuredByItsProbabilities(t *testing.T) {
	rows := sampleTable("x: 1,2,3,4,5,6", `y: "c","c","a","a","b","b"`)
	given := job.Params{"objective": "multi:softmax", "eval_metric": "auc", "min_child_weight": 0}
	o := setup{}.run(t, taskOf(job.Job{Valid: oneValidSet, Params: given}), rows, rows)
	expectEqual(t, o.Summary.Metrics, job.Metrics{"valid": {"auc": 1}})
}
