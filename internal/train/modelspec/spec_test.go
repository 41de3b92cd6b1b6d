package modelspec_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/job"
)

func TestParametersAreRefusedBeforeAnyRowIsRead(t *testing.T) {
	for _, c := range []struct {
		params job.Params
		want   string
	}{
		{job.Params{"max_dept": 3}, `unknown parameter "max_dept"; did you mean "max_depth"?`},
		{job.Params{"learningrate": 0.1, "verbosity": 0}, `did you mean "learning_rate"?`},
		{job.Params{"objective": "binary:logisitc"}, `did you mean "binary:logistic"?`},
		{job.Params{"eval_metric": "loglos"}, `did you mean "logloss"?`},
		{job.Params{"max_depth": "deep"}, "max_depth"},
		{job.Params{"subsample": 2}, "subsample"},
		{job.Params{"max_bin": 1}, "max_bin must be between"},
		{job.Params{"eta": 0.1, "learning_rate": 0.2}, "set the same parameter"},
		{job.Params{"n_estimators": 5}, "use --rounds"},
		{job.Params{"booster": "gblinear"}, "each worker would train a model of its own"},
		{job.Params{"tree_method": "approx"}, "only hist"},
		{job.Params{"tree_method": "exact"}, "only hist"},
		{job.Params{"objective": "rank:ndcg"}, "needs --group"},
		{job.Params{"objective": "survival:aft"}, "--label-lower"},
		{job.Params{"objective": "reg:quantileerror"}, "quantile_alpha"},
		{job.Params{"objective": "binary:logistic", "base_score": 3}, "base_score"},
		{job.Params{"objective": "multi:softprob", "eval_metric": "logloss"}, "libxgboost refuses"},
		{job.Params{"objective": "reg:gamma", "num_class": 3}, "num_class needs the objective multi:softprob or multi:softmax"},
		{job.Params{"monotone_constraints": "aa:1"}, `"aa" is not a feature; did you mean "a"?`},
		{job.Params{"monotone_constraints": "city:1"}, "categorical"},
		{job.Params{"monotone_constraints": "(1,0,0,0,0)"}, "up to 4 signs"},
		{job.Params{"interaction_constraints": "[[0,9]]"}, `"9" is not a feature`},
	} {
		_, err := setup{Job: job.Job{Params: c.params}, workers: 2}.try()
		expectRefusal(t, err, c.want)
	}
}

func TestEarlyStoppingWithDropoutIsRefused(t *testing.T) {
	j := job.Job{Params: job.Params{"rate_drop": 0.1}}
	setup{Job: j}.make(t)
	j.EarlyStopping = 3
	_, err := setup{Job: j}.try()
	expectRefusal(t, err, "early stopping cannot be combined with dropout")
}

func TestColumnsThatDoNotSuitTheParametersAreRefused(t *testing.T) {
	word := []string{"word"}
	for want, j := range map[string]job.Job{
		`label "word" is text, but reg:gamma needs numbers`: {Labels: word, Params: job.Params{"objective": "reg:gamma"}},
		`did you mean "multi:softprob"?`:                    {Labels: word, Params: job.Params{"objective": "mutli:softprob"}},
		`unknown parameter "max_dept"`:                      {Labels: word, Params: job.Params{"max_dept": 3}},
		"which only the rank: objectives can use":           {Group: "query", Weight: "w", Params: job.Params{"objective": "reg:gamma"}},
		"--label-lower with --label-upper go together": {
			LabelLower: "from", LabelUpper: "to", Params: job.Params{"objective": "reg:gamma"},
		},
		"needs as many --base-margin columns, not 1": {Labels: []string{"y", "z"}, BaseMargin: []string{"m"}},
		"must not share a name with the library's":   {CustomMetrics: []string{"rmse"}},
		"early stopping needs a metric":              {EarlyStopping: 3, Params: job.Params{"disable_default_eval_metric": true}},
	} {
		_, err := setup{Job: j}.try()
		expectRefusal(t, err, want)
	}
}

func TestAParameterWithoutEffectIsOneWarning(t *testing.T) {
	for label, objective := range map[string]string{"y": "reg:squarederror", "word": "binary:logistic"} {
		r := setup{Job: job.Job{Labels: []string{label}, Params: job.Params{"huber_slope": 2}}}.make(t)
		succeed(t, r.agree(10, share{classes: []string{"no", "yes"}}))
		want := []string{"parameter huber_slope has no effect with the objective " + objective}
		if !slices.Equal(r.warnings, want) {
			t.Errorf("got %q, want %q", r.warnings, want)
		}
	}
}

func TestTheColumnsGiveTheDefaultObjective(t *testing.T) {
	for _, c := range []struct {
		job                job.Job
		objective, watched string
		classifies         bool
		classes            []string
	}{
		{job.Job{}, "reg:squarederror", "rmse", false, nil},
		{job.Job{Labels: []string{"flag"}}, "binary:logistic", "logloss", true, []string{"false", "true"}},
		{job.Job{Labels: []string{"flag", "flag2"}}, "binary:logistic", "logloss", false, nil},
		{job.Job{Labels: []string{"flag", "y"}}, "reg:squarederror", "rmse", false, nil},
		{job.Job{Params: job.Params{"num_class": 3}}, "multi:softprob", "mlogloss", true, nil},
		{job.Job{Group: "query"}, "rank:ndcg", "ndcg@32", false, nil},
		{job.Job{SplitBy: "query"}, "reg:squarederror", "rmse", false, nil},
		{job.Job{LabelLower: "from", LabelUpper: "to"}, "survival:aft", "aft-nloglik", false, nil},
	} {
		r := setup{Job: c.job}.make(t)
		if r.Params.Objective() != c.objective || r.Watched() != c.watched {
			t.Errorf("got %s and %s, want %s and %s", r.Params.Objective(), r.Watched(), c.objective, c.watched)
		}
		if r.Classifies() != c.classifies || !slices.Equal(r.Classes, c.classes) {
			t.Errorf("%s of %q: classifies is %t, with the classes %q", c.objective, c.job.Labels, r.Classifies(), r.Classes)
		}
	}
}

func TestEverySpellingOfAConstraintGivesTheSameParameter(t *testing.T) {
	for _, c := range []struct {
		name, want string
		spellings  []string
	}{
		{"monotone_constraints", "(0,-1,0,0)", []string{"b:-1", `{"b": -1}`, "(0,-1,0,0)"}},
		{"interaction_constraints", "[[0,2],[1,3]]", []string{"[[a,n],[b,city]]", `[["a","n"],["b","city"]]`, "[[0,2],[1,3]]"}},
	} {
		for _, spelling := range c.spellings {
			r := setup{Job: job.Job{Params: job.Params{c.name: spelling}}, workers: 2}.make(t)
			if got := r.Params.ByName[c.name]; got != c.want {
				t.Errorf("%s gave %s, want %s", spelling, got, c.want)
			}
		}
	}
}

func TestAreasNeedASweepOnlyWithoutQueries(t *testing.T) {
	for _, c := range []struct {
		metrics, group string
		swept, tallied []string
		watched        string
	}{
		{"auc,logloss,aucpr,error@0.70", "", []string{"auc", "aucpr"}, []string{"logloss", "error@0.7"}, "error@0.7"},
		{"auc,auc", "", []string{"auc"}, nil, "auc"},
		{"logloss,auc", "query", nil, []string{"logloss", "auc"}, "auc"},
	} {
		given := job.Params{"objective": "binary:logistic", "eval_metric": c.metrics}
		r := setup{Job: job.Job{Params: given, Group: c.group}}.make(t)
		if tallied, swept := r.SplitMetrics(); !slices.Equal(swept, c.swept) || !slices.Equal(tallied, c.tallied) {
			t.Errorf("%s: %q are swept, and %q tallied", c.metrics, swept, tallied)
		}
		if r.Watched() != c.watched {
			t.Errorf("%s: early stopping watches %s", c.metrics, r.Watched())
		}
	}
}

func TestSettingsNameWhatDiffersBetweenJobs(t *testing.T) {
	eta := job.Params{"eta": 0.2}
	before := setup{Job: job.Job{Params: eta}}.make(t).Settings()
	for want, j := range map[string]job.Job{
		"":                                     {Params: job.Params{"learning_rate": 0.2, "verbosity": 0}, Rounds: 12},
		"parameter eta was 0.2 and is now 0.3": {Params: job.Params{"eta": 0.3}},
		"parameter max_depth was not set and is now 2":             {Params: job.Params{"eta": 0.2, "max_depth": 2}},
		"parameter eval_metric was not set and is now mae":         {Params: job.Params{"eta": 0.2, "eval_metric": "mae"}},
		"the list of features changed":                             {Params: eta, Drop: []string{"a"}},
		"early stopping was 0 and is now 3":                        {Params: eta, EarlyStopping: 3},
		`the label column was ["y"] and is now ["z"]`:              {Params: eta, Labels: []string{"z"}},
		`the weight column was not set and is now ["w"]`:           {Params: eta, Weight: "w"},
		"the sketch was not set and is now library":                {Params: eta, Sketch: job.SketchLibrary},
		"the fraction that is held out was not set and is now 0.3": {Params: eta, ValidFraction: 0.3},
		"the custom objective was not set and is now mine":         {Params: eta, CustomObjective: "mine"},
	} {
		if got := checkpoint.Changes(before, setup{Job: j}.make(t).Settings()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAllProblemsAreReportedAtOnce(t *testing.T) {
	bad := job.Params{"max_dept": 3, "eta": "fast", "subsample": 7, "eval_metric": "acu", "objective": "reg:squarederorr"}
	_, err := setup{Job: job.Job{Drop: []string{"nope", "neither"}, Params: bad}}.try()
	for _, want := range []string{
		`"nope"`, `"neither"`, `"max_dept"`, "fast", "subsample", `metric "acu"`, `objective "reg:squarederorr"`,
	} {
		expectRefusal(t, err, want)
	}
	if lines := strings.Count(err.Error(), "\n") + 1; lines != 7 {
		t.Errorf("7 problems took %d lines:\n%v", lines, err)
	}
}

func TestWhatFollowsFromTheDataMayBeRepeatedButNotContradicted(t *testing.T) {
	repeated := job.Params{"num_feature": 4, "num_target": 2, "seed_per_iteration": 0}
	r := setup{Job: job.Job{Labels: []string{"y", "z"}, Params: repeated}}.make(t)
	if len(r.Params.ByName) != 1 || len(r.warnings) > 0 {
		t.Errorf("got the parameters %v and the warnings %q", r.Params.ByName, r.warnings)
	}
	_, err := setup{Job: job.Job{Params: job.Params{"num_feature": 9, "num_target": 2}}}.try()
	expectRefusal(t, err, "num_feature=9, but the data gives 4")
	expectRefusal(t, err, "num_target=2, but --label gives 1")
	_, err = setup{Job: job.Job{Params: job.Params{"num_class": 5000, "num_parallel_tree": 5000}}}.try()
	expectRefusal(t, err, "gives 25000000 trees in each round")
	pairs := job.Params{"lambdarank_pair_method": "mean", "lambdarank_num_pair_per_sample": 1e9}
	_, err = setup{Job: job.Job{Group: "query", Params: pairs}}.try()
	expectRefusal(t, err, "lambdarank_num_pair_per_sample is above 65536")
}
