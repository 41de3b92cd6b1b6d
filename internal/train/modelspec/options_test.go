package modelspec_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/job"
)

func TestOptionsThatDoNotSuitTheJobAreRefused(t *testing.T) {
	const balanced = job.ClassWeightBalanced
	for want, j := range map[string]job.Job{
		"needs one label with classes, and an objective": {ClassWeight: balanced},
		"needs one label with classes":                   {ClassWeight: balanced, Labels: []string{"flag", "flag2"}},
		"cannot be combined with --group":                {ClassWeight: balanced, Group: "query", Params: logistic},
		"both weight the classes": {
			ClassWeight: balanced, Labels: []string{"flag"}, Params: job.Params{"scale_pos_weight": 3},
		},

		`no feature "citty"; did you mean "city"?`: {FeatureWeights: map[string]float64{"citty": 2}},
		`the column "y" is not a feature`:          {FeatureWeights: map[string]float64{"y": 2}},
		`"a" has -1, but weights must be finite`:   {FeatureWeights: map[string]float64{"a": -1}},
		`"a" has NaN`:                              {FeatureWeights: map[string]float64{"a": math.NaN()}},
		"at least one feature needs a weight":      {FeatureWeights: map[string]float64{"a": 0}, Features: []string{"a"}},

		"--train-metrics needs a metric": {TrainMetrics: true, Params: job.Params{"disable_default_eval_metric": true}},
	} {
		_, err := setup{Job: j}.try()
		expectRefusal(t, err, want)
	}
}

func TestClassWeightsNeedClassesAndSayWhatTheyCost(t *testing.T) {
	s := setup{Job: job.Job{ClassWeight: job.ClassWeightBalanced, Params: logistic}}
	expectRefusal(t, s.make(t).agree(9, share{labels: map[float32]int64{0: 4, 0.3: 1, 1: 4}}), "has values between 0 and 1")

	r := s.make(t)
	succeed(t, r.agree(9, share{labels: map[float32]int64{0: 8, 1: 1}}))
	if !strings.Contains(strings.Join(r.Notes, "\n"), "not calibrated") {
		t.Errorf("the notes are %q", r.Notes)
	}
}

func TestFeatureWeightsReachOnlyAFitThatDrawsColumns(t *testing.T) {
	j := job.Job{FeatureWeights: map[string]float64{"city": 4, "b": 0}}
	if got := (setup{Job: j}).make(t).FeatureWeights(); got != nil {
		t.Errorf("without colsample, the weights are %v", got)
	}
	j.Params = job.Params{"colsample_bynode": 0.5}
	if got := (setup{Job: j}).make(t).FeatureWeights(); !slices.Equal(got, []float32{1, 0, 1, 4}) {
		t.Errorf("the weights are %v", got)
	}
}

func TestRoundsAfterAScheduleHasReachedZeroGetAWarning(t *testing.T) {
	for rounds, want := range map[int]bool{10: false, 11: true} {
		r := setup{Job: job.Job{EtaSchedule: "cosine:rounds=10", Rounds: rounds}}.make(t)
		succeed(t, r.agree(100, share{}))
		if strings.Contains(strings.Join(r.warnings, "\n"), "fallen to 0") != want {
			t.Errorf("%d rounds give the warnings %q", rounds, r.warnings)
		}
	}
}

func TestAnOptionIsAmongTheSettingsOnlyIfItIsSet(t *testing.T) {
	plain := setup{Job: job.Job{Params: logistic}}.make(t).Settings()
	for want, j := range map[string]job.Job{
		"--train-metrics was not set and is now set":     {TrainMetrics: true},
		"--min-delta was not set and is now 0.01":        {MinDelta: 0.01},
		"--class-weight was not set and is now balanced": {ClassWeight: job.ClassWeightBalanced},
		"--eta-schedule was not set and is now 1,0.5":    {EtaSchedule: "[1.0, .5]"},
		"--eta-schedule changed":                         {EtaSchedule: job.Schedule(strings.Repeat("0.5,", 99) + "1")},
		"the list of feature weights changed":            {FeatureWeights: map[string]float64{"a": 2}},
		"":                                               {FeatureWeights: map[string]float64{"a": 1}},
	} {
		j.Params = logistic
		settings := setup{Job: j}.make(t).Settings()
		if got := checkpoint.Changes(plain, settings); got != want {
			t.Errorf("got the changes %q, want %q", got, want)
		}
		if want != "" && len(settings) != len(plain)+1 {
			t.Errorf("%s: a job without the option has an entry for it", want)
		}
	}
}
