package params

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/job"
)

type p = job.Params

func parse(t *testing.T, given p) Values {
	t.Helper()
	s, err := Parse(given)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if input, ok := errors.AsType[*job.Error](err); !ok || input.Kind != job.ErrorInput || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an input error that says %s", err, want)
	}
}

func TestValuesTakeTheLibrarysForm(t *testing.T) {
	got := parse(t, p{
		"max_leaves": 1e6, "max_depth": 6.0, "learning_rate": float32(0.1), "eta": "0.1", "random_state": uint64(1 << 63),
		"one_drop": true, "quantile_alpha": []float64{0.1, 0.9},
	})
	want := map[string]string{
		"max_leaves": "1000000", "max_depth": "6", "eta": "0.1", "seed": "9223372036854775808",
		"one_drop": "true", "quantile_alpha": "[0.1,0.9]",
	}
	if diff := cmp.Diff(want, got.ByName); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	for _, metrics := range []any{
		[]string{"ndcg@5-", "auc"}, []any{"ndcg@5-", "auc"}, "ndcg@5-,auc", "['ndcg@5-', 'auc']", "('ndcg@5-', 'auc')",
	} {
		if diff := cmp.Diff([]string{"ndcg@5-", "auc"}, parse(t, p{"eval_metric": metrics}).Metrics); diff != "" {
			t.Errorf("%v (-want +got):\n%s", metrics, diff)
		}
	}
}

func TestParseRefusesWithAReason(t *testing.T) {
	for want, given := range map[string]p{
		"eta=0.1 and learning_rate=0.2 set the same": {"eta": 0.1, "learning_rate": 0.2},
		"parameter eta: <nil> is not a string":       {"eta": nil},
		"parameter eta has no value":                 {"eta": ""},
		"use --rounds":                               {"n_estimators": 10},
		"tree_method=approx is not supported":        {"tree_method": "approx"},
		"each worker would train a model of its own": {"booster": "gblinear"},
		"10000, the limit for classes":               {"num_class": 2e9},
		"gives 1000000000 trees in each round":       {"num_parallel_tree": 1e9},
		"rounds can only add trees":                  {"process_type": "update"},
		"is not a number, or a list":                 {"quantile_alpha": "0.1;0.9"},
		"max_bin must be between 2 and":              {"max_bin": 1},
		"nthread=all is not a whole number":          {"n_jobs": "all"},
	} {
		_, err := Parse(given)
		expectError(t, err, want)
	}
}

func TestParseReportsEveryRefusalAndKeepsTheRest(t *testing.T) {
	got, err := Parse(p{"booster": "gblinear", "eta": 0.1, "n_estimators": 5})
	expectError(t, err, "gblinear")
	expectError(t, err, "n_estimators")
	if diff := cmp.Diff(map[string]string{"eta": "0.1"}, got.ByName); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestListsOfNumbersNeedNoBrackets(t *testing.T) {
	for given, want := range map[string]string{
		"0.1,0.5": "[0.1,0.5]", "0.1 0.5": "[0.1,0.5]", "[.1, .5]": "[0.1,0.5]", "(0.1, 0.5)": "(0.1, 0.5)", "0.5": "0.5",
	} {
		if got := parse(t, p{"quantile_alpha": given}).ByName["quantile_alpha"]; got != want {
			t.Errorf("%s became %s, want %s", given, got, want)
		}
	}
}

func TestSettingsThatChangeNothingAreDropped(t *testing.T) {
	got := parse(t, p{"num_class": 0, "process_type": "default", "updater": "grow_quantile_histmaker", "gpu_id": -1, "missing": "NaN"})
	if len(got.ByName) > 0 {
		t.Errorf("%v are left", got.ByName)
	}
}

func TestMisspellingsGetASuggestion(t *testing.T) {
	s := parse(t, p{"objective": "binary:logistc", "eval_metric": "auc,ndgc@5-"})
	for typo, want := range map[string]string{"max_dept": "max_depth", "learningrate": "learning_rate", "SubSample": "subsample"} {
		_, err := s.Unused(typo)
		expectError(t, err, `unknown parameter "`+typo+`"; did you mean "`+want+`"?`)
	}
	if _, err := s.Unused("favourite_colour"); err == nil || strings.Contains(err.Error(), "did you mean") {
		t.Errorf("a name like no other gave %v", err)
	}
	if warning, err := s.Unused("huber_slope"); err != nil || !strings.Contains(warning, "huber_slope has no effect") {
		t.Errorf("a real parameter gave %q, %v", warning, err)
	}
	expectError(t, s.Explain(errors.New("Unknown objective function: `binary:logistc`")), `did you mean "binary:logistic"?`)
	expectError(t, s.Explain(errors.New("Unknown metric function ndgc")), `unknown metric "ndgc@5-"; did you mean "ndcg"?`)
	expectError(t, s.Explain(errors.New("eta is negative")), "libxgboost refuses the parameters: eta is negative")
}

func TestAWorkersOrdinalCompletesTheDevice(t *testing.T) {
	for device, want := range map[string]map[string]string{
		"cpu":    {"device": "cpu"},
		"cuda":   {"device": "cuda:3", "fail_on_invalid_gpu_id": "true"},
		"cuda:1": {"device": "cuda:1", "fail_on_invalid_gpu_id": "true"},
	} {
		shared := parse(t, p{"device": device})
		shared.WithOrdinal(0)
		if diff := cmp.Diff(want, shared.WithOrdinal(3).ByName); diff != "" {
			t.Errorf("%s (-want +got):\n%s", device, diff)
		}
	}
}

func TestSamplingRowsAndDroppingTreesAreRecognised(t *testing.T) {
	for _, c := range []struct {
		given          p
		samples, drops bool
	}{
		{p{"subsample": 1, "colsample_bytree": 0.5, "rate_drop": 0, "lambdarank_pair_method": "topk"}, false, false},
		{p{"subsample": 0.9}, true, false},
		{p{"lambdarank_pair_method": "mean"}, true, false},
		{p{"rate_drop": 0.1}, false, true},
		{p{"one_drop": 1}, false, true},
	} {
		if s := parse(t, c.given); s.SamplesRows() != c.samples || s.DropsTrees() != c.drops {
			t.Errorf("%v: samples %t, drops %t", c.given, s.SamplesRows(), s.DropsTrees())
		}
	}
}

func TestNumbersAndBoolsAreReadAsTheLibraryReadsThem(t *testing.T) {
	given := parse(t, p{"subsample": "0.5f", "max_delta_step": "inf", "ndcg_exp_gain": "fAlse"})
	if given.Subsample() != 0.5 || given.Float("max_delta_step", 0) < 1e300 || given.Bool("ndcg_exp_gain", true) {
		t.Errorf("%v is misread", given)
	}
}
