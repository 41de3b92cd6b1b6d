package modelspec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/job"
)

func withLabel(name string, j job.Job) job.Job {
	j.Labels = []string{name}
	return j
}

var (
	logistic = job.Params{"objective": "binary:logistic"}
	softprob = job.Params{"objective": "multi:softprob"}
	// rareFraud has the classes in another order than they sort in.
	rareFraud = share{classes: []string{"legit", "fraud"}, labels: counts{0: 95, 1: 5}}
)

func TestLabelsBecomeTheNumbersOfClasses(t *testing.T) {
	for _, c := range []struct {
		job   job.Job
		found share
		// want is the objective, the classes, their values and the end of the note.
		want string
	}{
		{withLabel("word", job.Job{}), rareFraud, `binary:logistic [fraud legit] [] ["legit", with 95.0%`},
		{withLabel("word", job.Job{Positive: "fraud"}), rareFraud, `binary:logistic [legit fraud] [] ["fraud", with 5.0%`},
		{
			withLabel("flag", job.Job{Positive: "False"}), share{labels: counts{0: 1, 1: 3}},
			`binary:logistic [true false] [1 0] ["false", with 25.0%`,
		},
		{job.Job{Params: logistic}, share{labels: counts{0: 3, 1: 1}}, `binary:logistic [] [] ["1", with 25.0%`},
		{job.Job{Positive: "1.0"}, share{labels: counts{0: 3, 1: 1}}, `binary:logistic [] [] ["1", with 25.0%`},
		{job.Job{Positive: "0"}, share{labels: counts{0: 3, 1: 1}}, `binary:logistic [1 0] [1 0] ["0", with 75.0%`},
		{job.Job{Params: logistic}, share{labels: counts{-1: 3, 1: 1}}, `binary:logistic [-1 1] [-1 1] ["1", with 25.0%`},
		{job.Job{Positive: "2"}, share{labels: counts{2: 1, 10: 1}}, `binary:logistic [10 2] [10 2] ["2", with 50.0%`},
		{job.Job{Params: logistic}, share{labels: counts{0: 1, 0.5: 1, 1: 1}}, "binary:logistic [] [] []"},
		{job.Job{Categorical: []string{"y"}}, share{labels: counts{10: 1, 9: 1, -3: 1}}, "multi:softprob [-3 9 10] [-3 9 10] []"},
		{job.Job{}, share{}, "reg:squarederror [] [] []"},
	} {
		r := setup{Job: c.job}.make(t)
		succeed(t, r.agree(100, c.found))
		got := fmt.Sprint(r.Params.Objective(), " ", r.Classes, r.ClassValues, r.Notes)
		got = strings.Replace(got, fmt.Sprintf("the positive class of %q is ", r.Roles.Fields[cgo.Label][0]), "", 1)
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestAPositiveClassThatCannotBeIsRefused(t *testing.T) {
	r := setup{Job: withLabel("word", job.Job{Positive: "Fraud"})}.make(t)
	expectRefusal(t, r.agree(100, rareFraud), `--positive "Fraud" must name one of two classes, but label "word" has "fraud", "legit"`)
	r = setup{Job: job.Job{Positive: "1"}}.make(t)
	expectRefusal(t, r.agree(100, share{labels: counts{0: 1, 1: 1, 2: 1}}), `has "0", "1", "2"`)
	_, err := setup{Job: job.Job{Positive: "1", Params: softprob}}.try()
	expectRefusal(t, err, "--positive needs one label and an objective for two classes")
}

func TestDoubtfulClassesAreWarnedOf(t *testing.T) {
	word := func(positive string, p job.Params) job.Job {
		return withLabel("word", job.Job{Positive: positive, Params: p})
	}
	for _, c := range []struct {
		job   job.Job
		found share
		want  string
	}{
		{word("", job.Params{"scale_pos_weight": 19}), rareFraud, `give --positive "fraud"`},
		{word("", job.Params{"eval_metric": "aucpr"}), rareFraud, `aucpr is for a rare class, but the positive class of "word" is "legit"`},
		{withLabel("flag", job.Job{Params: job.Params{"eval_metric": "aucpr"}}), share{labels: counts{0: 1, 1: 9}}, `--positive "false"`},
		{word("legit", job.Params{"eval_metric": "aucpr"}), rareFraud, ""},
		{word("fraud", job.Params{"scale_pos_weight": 19}), rareFraud, ""},
		{word("", job.Params{"scale_pos_weight": 0.05}), rareFraud, ""},
		{word("", job.Params{"eval_metric": "aucpr"}), share{classes: []string{"a", "b"}, labels: counts{0: 47, 1: 53}}, ""},
		{job.Job{Params: softprob}, share{labels: counts{3: 1, 4: 1, 5: 1}}, `no row has the class 0, 1, 2; give --categorical "y"`},
		{job.Job{Params: softprob}, share{labels: counts{0: 1, 2: 1}}, "no row has the class 1;"},
		{job.Job{Params: job.Params{"num_class": 3}}, share{labels: counts{1: 1, 2: 1}}, "no row has the class 0;"},
		{job.Job{Params: job.Params{"num_class": 4}}, share{labels: counts{0: 1, 2: 1}}, ""},
	} {
		r := setup{Job: c.job}.make(t)
		succeed(t, r.agree(100, c.found))
		if got := strings.Join(r.warnings, "\n"); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%v: got %q, want %q", c.job.Params, got, c.want)
		}
	}
}
