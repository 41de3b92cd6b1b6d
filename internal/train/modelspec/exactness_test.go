package modelspec_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/job"
)

func TestWhatTheLibraryGetsWrongAcrossWorkersNeedsOne(t *testing.T) {
	cox := job.Params{"objective": "survival:cox"}
	for reason, s := range map[string]setup{
		"lambdarank_unbiased needs":            {Job: job.Job{Params: job.Params{"lambdarank_unbiased": "True"}, Group: "query"}},
		"with --sketch library, survival:cox":  {Job: job.Job{Params: cox, Sketch: job.SketchLibrary}},
		"first release, ranking with --weight": {Job: job.Job{Group: "query", Weight: "w"}, resumesLibrary: true},
		"own rounds, survival:cox":             {Job: job.Job{Params: cox}, callerBoosts: true},
		"own rounds, the metric ams@0.15":      {Job: job.Job{Params: job.Params{"eval_metric": "ams@0.15"}}, callerBoosts: true},
	} {
		s.make(t)
		s.workers = 2
		_, err := s.try()
		expectRefusal(t, err, "needs a single worker")
		expectRefusal(t, err, reason)
	}
	setup{Job: job.Job{Params: cox}, workers: 2}.make(t)
	setup{Job: job.Job{Group: "query", Weight: "w"}, workers: 2}.make(t)
	setup{Job: job.Job{Params: job.Params{"eval_metric": "ams@0.15,cox-nloglik"}, Sketch: job.SketchLibrary}, workers: 2}.make(t)
}

func TestAJobSaysWhenItsModelMayDependOnTheWorkers(t *testing.T) {
	for _, c := range []struct {
		setup setup
		exact bool
		says  string
	}{
		{setup{Job: job.Job{Params: job.Params{"subsample": 0.5, "sampling_method": "gradient_based", "rate_drop": 0.1}}}, true, ""},
		{setup{Job: job.Job{Params: job.Params{"num_parallel_tree": 3, "colsample_bynode": 0.5}}}, true, ""},
		{setup{Job: job.Job{Params: job.Params{"num_parallel_tree": 3, "subsample": 0.5}}}, true, "with num_parallel_tree above 1,"},
		{setup{Job: job.Job{Sketch: job.SketchLibrary}}, false, "with --sketch library,"},
		{setup{Job: job.Job{Params: job.Params{"device": "cuda"}}}, false, "with a GPU,"},
		{setup{Job: job.Job{Params: job.Params{"lambdarank_unbiased": true}, Group: "query"}}, false, "with lambdarank_unbiased,"},
		{setup{resumesLibrary: true}, false, "with a checkpoint of xgbrun's first release,"},
		{setup{Job: job.Job{CustomMetrics: []string{"gain"}, EarlyStopping: 3}}, true, "early stopping follows a custom metric,"},
	} {
		r := c.setup.make(t)
		succeed(t, r.agree(10, share{}))
		said := strings.Join(slices.Concat(r.warnings, r.Notes), "\n")
		if r.ExactGradients() != c.exact || !strings.HasPrefix(said, c.says) || (c.says == "") != (said == "") {
			t.Errorf("%+v: the gradients are exact: %t, and the job says %q", c.setup.Params, r.ExactGradients(), said)
		}
	}
}

func TestTimesWithBoundsHaveNoArea(t *testing.T) {
	_, err := setup{Job: job.Job{LabelLower: "from", LabelUpper: "to", Params: job.Params{"eval_metric": "auc"}}}.try()
	expectRefusal(t, err, "the metric auc needs --label")
}
