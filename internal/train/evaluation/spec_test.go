package evaluation

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
)

type models = []modelspec.Model

func quantiles(levels ...float32) modelspec.Model {
	m := own("reg:quantileerror", len(levels), "y")
	m.Levels = levels
	return m
}

func TestTheUsualMetrics(t *testing.T) {
	for want, files := range map[string]models{
		"auc aucpr logloss brier ece accuracy precision recall f1": {own("binary:logistic", 1, "y")},
		"auc mlogloss ece accuracy precision recall f1":            {own("multi:softmax", 3, "y")},
		"poisson-nloglik rmse mae r2 bias":                         {own("count:poisson", 1, "y"), foreign("reg:squarederror", 1)},
		"quantile coverage mae":                                    {quantiles(0.5)},
		"quantile coverage@0.1 coverage@0.9 interval-coverage":     {quantiles(0.1, 0.9)},
		"auc aucpr": {own("binary:logistic", 1, "y"), foreign("binary:logitraw", 1)},
	} {
		if got := strings.Join(mustSpec(t, job.EvalJob{}, files...).Metrics, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOtherNamesLeadToMetrics(t *testing.T) {
	for other, name := range otherNames {
		if err := checkName(name); err != nil {
			t.Errorf("%s: %v", other, err)
		}
	}
}

func TestThresholdsThatAreNoNumbersOfRows(t *testing.T) {
	mustSpec(t, job.EvalJob{Metrics: []string{"precision@10.0", "recall@0", "f1@-2"}}, own("rank:ndcg", 1, "y"))
	mustSpec(t, job.EvalJob{Metrics: []string{"precision@1", "recall@0"}}, own("binary:logistic", 1, "y"))
	mustSpec(t, job.EvalJob{Metrics: []string{"precision@2"}}, own("binary:logitraw", 1, "y"))
}

func TestAMetricIsEitherTrainingsOrHasItsOwnDirection(t *testing.T) {
	for kind, d := range definitions {
		if metric.Known(kind) != (d.better == asInTraining) {
			t.Errorf("%s: training knows it: %v", kind, metric.Known(kind))
		}
	}
}

func TestClassesAreMatched(t *testing.T) {
	const binary = "binary:logistic"
	for _, c := range []struct {
		job   job.EvalJob
		files models
		want  string
	}{
		{job.EvalJob{}, models{own(binary, 1, "y", "5", "3"), own(binary, 1, "y", "3", "5")}, "[5 3] [5 3] [1 0]"},
		{job.EvalJob{}, models{own(binary, 1, "y", "true", "false"), foreign(binary, 1)}, "[true false] [1 0] [1 0]"},
		{job.EvalJob{Positive: "no"}, models{own(binary, 1, "text", "no", "yes"), foreign(binary, 1)}, "[no yes] [] [1 0]"},
		{job.EvalJob{Positive: "no"}, models{foreign(binary, 1), own(binary, 1, "text", "no", "yes")}, "[yes no] [] [1 0]"},
		{job.EvalJob{Positive: "yes"}, models{own(binary, 1, "text", "no", "yes"), foreign(binary, 1)}, "[no yes] [] []"},
		{job.EvalJob{Positive: "2", Labels: []string{"n"}}, models{foreign(binary, 1), foreign(binary, 1)}, "[ 2] [0 2] []"},
		{
			job.EvalJob{Classes: []string{"c", "a", "b"}},
			models{own("multi:softprob", 3, "text", "a", "b", "c"), foreign("multi:softmax", 3)},
			"[a b c] [] [1 2 0]",
		},
	} {
		s := mustSpec(t, c.job, c.files...)
		if got := fmt.Sprint(s.Truth.Classes, s.Truth.Values, s.Models[1].Order); got != c.want {
			t.Errorf("%+v: got %s, want %s", c.job, got, c.want)
		}
	}
}

func TestWhatIsRefused(t *testing.T) {
	binary, classes, regression := own("binary:logistic", 1, "y"), own("multi:softprob", 3, "y"), own("reg:squarederror", 1, "y")
	named := own("binary:logistic", 1, "text", "no", "yes")
	asks := func(names ...string) job.EvalJob { return job.EvalJob{Metrics: names} }
	for _, c := range []struct {
		job   job.EvalJob
		files models
		want  string
	}{
		{asks("logloos"), models{binary}, `did you mean "logloss"?`},
		{asks("roc_auc_score"), models{binary}, `did you mean "auc"?`},
		{asks("f1_score"), models{binary}, `did you mean "f1"?`},
		{asks("R2"), models{regression}, `did you mean "r2"?`},
		{asks("mse"), models{regression}, `did you mean "rmse"?`},
		{asks("neg_mean_absolute_error"), models{regression}, `did you mean "mae"?`},
		{asks("mcc"), models{binary}, "there are accuracy, "},
		{asks("auc,f1"), models{binary}, "once for each"},
		{asks("confusion_matrix"), models{binary}, "with any metrics"},
		{asks("precision@10"), models{binary}, "are probabilities, from 0 to 1"},
		{asks("precision@10"), models{own("rank:ndcg", 1, "y")}, "first rows, or precision@10.0 for that threshold"},
		{asks("auc@3"), models{binary}, "takes nothing after its name"},
		{asks("ndcg@2.5"), models{binary}, "needs a number of rows"},
		{asks("threshold-for-recall"), models{binary}, "needs a number from 0 to 1"},
		{asks("f1@NaN"), models{binary}, "needs a threshold"},
		{asks("mlogloss"), models{binary}, "does not apply to a model for binary:logistic"},
		{asks("f1@0.3"), models{classes}, "takes no threshold"},
		{asks("f1"), models{regression}, "needs a threshold"},
		{asks("rmse"), models{quantiles(0.1, 0.9)}, "with 2 outputs"},
		{asks("coverage@0.5"), models{quantiles(0.1, 0.9)}, "which are [0.1 0.9]"},
		{asks("logloss"), models{binary, foreign("binary:logitraw", 1)}, "different scales"},
		{job.EvalJob{}, models{own("rank:ndcg", 1, "y")}, "--group must name"},
		{job.EvalJob{}, models{foreign("survival:aft", 1)}, "--label-lower and --label-upper"},
		{job.EvalJob{}, models{foreign("binary:logistic", 1)}, "--label must name"},
		{job.EvalJob{}, models{binary, classes}, "cannot be compared"},
		{job.EvalJob{}, models{quantiles(0.1), quantiles(0.9)}, "cannot be compared"},
		{job.EvalJob{}, models{regression, own("reg:squarederror", 1, "w")}, "give --label if those mean the same"},
		{job.EvalJob{}, models{named, own("binary:logistic", 1, "text", "no", "ja")}, `--against has "no", "ja"`},
		{job.EvalJob{Labels: []string{"n"}}, models{named}, `holds integers (int64), but the model's classes are "no", "yes"`},
		{job.EvalJob{Labels: []string{"text"}}, models{foreign("binary:logistic", 1)}, "name those with --positive or --class"},
		{job.EvalJob{Labels: []string{"y", "w"}}, models{regression}, "as many labels"},
		{job.EvalJob{Positive: "no"}, models{named}, "the second is the positive one"},
		{job.EvalJob{Classes: []string{"a", "b"}}, models{named}, "cannot rename"},
		{job.EvalJob{Classes: []string{"a", "b", "a"}}, models{classes}, "once for each"},
		{job.EvalJob{Threshold: new(50.0)}, models{binary}, "from 0 to 1"},
		{job.EvalJob{Weight: "text"}, models{binary}, "must hold numbers"},
		{job.EvalJob{By: []string{"blob"}}, models{binary}, "must hold text, numbers, bools or times"},
		{job.EvalJob{By: []string{"n", "n"}}, models{binary}, "twice"},
	} {
		if _, err := New(c.job, c.files, columns); !fault.IsInput(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
