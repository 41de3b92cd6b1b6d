package trials

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/job"
)

var stopsEarly = job.TuneJob{Job: job.Job{Rounds: 30, EarlyStopping: 5}}

func TestTheChosenTrialComesFirstAndThoseWithoutAValueLast(t *testing.T) {
	result := &job.TuneResult{Set: "valid", Metric: "m", Best: job.BestTrial{Number: 5}}
	for i, value := range []float64{math.NaN(), 3, 1, 3, 2} {
		result.Trials = append(result.Trials, job.Trial{Number: i + 1, Metrics: job.Metrics{"valid": {"m": value}}})
	}
	result.Trials = append(result.Trials, job.Trial{Number: 6})
	for maximize, want := range map[bool][]int{false: {5, 3, 2, 4, 1, 6}, true: {5, 2, 4, 3, 1, 6}} {
		result.Maximize = maximize
		var got []int
		for _, trial := range Ranked(result) {
			got = append(got, trial.Number)
		}
		if !slices.Equal(got, want) {
			t.Errorf("maximize %v: got %v, want %v", maximize, got, want)
		}
	}
}

func TestOnlyAnEndThatCouldMoveGivesAWarning(t *testing.T) {
	for _, c := range []struct{ name, searched, best, want string }{
		{"max_depth", "3..10", "10", "max_depth=10 is at the high end of 3..10"},
		{"max_depth", "3..10", "3", "max_depth=3 is at the low end of 3..10"},
		{"max_depth", "3..10", "9", ""},
		{"max_depth", "1..10", "1", ""},
		{"max_depth", "3,6,9", "9", ""},
		{"lambda", "0.01..100:log", "0.0105", "at the low end of 0.01..100:log"},
		{"lambda", "0.01..100:log", "0.1", ""},
		{"lambda", "0.01..100", "0.1", "at the low end"},
		{"gamma", "0..5", "0", ""},
		{"subsample", "0.5..1", "1", ""},
		{"subsample", "0.5..0.9", "0.899", "at the high end"},
	} {
		result := &job.TuneResult{
			Search: map[string][]string{c.name: strings.Split(c.searched, ",")},
			Best:   job.BestTrial{Rounds: 7, Params: map[string]string{c.name: c.best}},
		}
		got := strings.Join(Warnings(stopsEarly, result), "\n")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestTheLastRoundGivesAWarningIfAnEarlierOneCouldHaveWon(t *testing.T) {
	result := &job.TuneResult{Best: job.BestTrial{Rounds: 30}}
	if got := Warnings(stopsEarly, result); len(got) != 1 || !strings.Contains(got[0], "more --rounds") {
		t.Errorf("got %q", got)
	}
	if got := Warnings(job.TuneJob{Job: job.Job{Rounds: 30}}, result); got != nil {
		t.Errorf("without early stopping, got %q", got)
	}
}

func TestASearchWithoutValuesGivesOnlyThatWarning(t *testing.T) {
	result := &job.TuneResult{Set: "valid", Metric: "auc", Best: job.BestTrial{Number: 1, Rounds: 30}}
	result.Trials = []job.Trial{{Number: 1, Metrics: job.Metrics{"valid": {"auc": math.NaN()}}}}
	if got := Warnings(stopsEarly, result); len(got) != 1 || !strings.HasPrefix(got[0], "no trial has a value of valid-auc") {
		t.Errorf("got %q", got)
	}
}
