package console

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/xgbrun/xgbrun/job"
)

func trial(number int, state job.TrialState, rounds int, auc float64) job.Trial {
	t := job.Trial{Number: number, State: state, Rounds: rounds, BestRound: rounds}
	t.Params = map[string]string{"eta": fmt.Sprint("0.", number)}
	if rounds > 0 {
		t.Metrics = job.Metrics{"valid": {"auc": auc}}
	}
	return t
}

func trialEvent(t job.Trial) job.Event {
	return job.Event{Kind: job.EventTrial, Trial: &job.TrialReport{Trial: t, Set: "valid", Metric: "auc", Maximize: true}}
}

var eventfulSearch = []job.Event{
	{Kind: job.EventResume},
	trialEvent(trial(1, job.TrialRunning, 0, 0)),
	trialEvent(trial(2, job.TrialRunning, 5, 0.6)),
	trialEvent(trial(2, job.TrialComplete, 30, 0.7)),
	{Kind: job.EventRestart, Cause: "rank 1"},
	trialEvent(trial(2, job.TrialComplete, 30, 0.7)),
	trialEvent(trial(1, job.TrialPruned, 10, 0.65)),
	trialEvent(trial(3, job.TrialComplete, 30, 0.8)),
	trialEvent(trial(6, job.TrialRunning, 0, 0)),
	trialEvent(trial(5, job.TrialRunning, 4, 0.5)),
	trialEvent(trial(4, job.TrialRunning, 12, 0.9)),
}

func TestWithoutATerminalEachTrialThatEndsHasOneLine(t *testing.T) {
	expectText(t, show(t, Options{Tunes: true, Trials: 9}, eventfulSearch), `
resuming the search from its checkpoint
trial 2/9  complete at round 30  valid-auc 0.700000 (best so far)  eta=0.2
lost rank 1
going on with the search; the trials that have ended are kept
trial 1/9  pruned at round 10  valid-auc 0.650000  eta=0.1
trial 3/9  complete at round 30  valid-auc 0.800000 (best so far)  eta=0.3
`)
	if text := show(t, Options{Tunes: true, Quiet: true}, eventfulSearch[5:]); text != "" {
		t.Errorf("a quiet search printed %q", text)
	}
}

func TestTheLiveTableFitsItsLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBoard(Options{MaxTime: time.Hour})
		for _, event := range eventfulSearch {
			if event.Trial != nil {
				b.record(*event.Trial)
			}
		}
		time.Sleep(time.Minute)
		expectText(t, strings.Join(b.lines(20), "\n"), `
trial  valid-auc  rounds  state     eta
3      0.800000   30      complete  0.3
2      0.700000   30      complete  0.2
1      0.650000   10      pruned    0.1
4      0.900000   12      running   0.4
5      0.500000   4       running   0.5
3 trials ended (1 pruned), 2 running, 1 waiting  1m0s of 1h0m0s`)
		for most, want := range map[int]string{1: "3", 2: "3", 3: "t33", 4: "t343", 5: "t3243", 6: "t32453"} {
			var initials string
			for _, line := range b.lines(most) {
				initials += line[:1]
			}
			if initials != want {
				t.Errorf("%d lines start with %q, want %q", most, initials, want)
			}
		}
	})
}

func TestAPanelErasesWhatItHasDrawn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		content := func(most int) []string { return []string{"日本語の列", "two", "three"}[:most] }
		p := newPanel(&out, func() (int, int) { return 7, 3 }, content)
		time.Sleep(redrawEvery + time.Millisecond)
		_, _ = fmt.Fprintln(p, "a long warning")
		p.close(false)
		const frame, erase = "日本…\ntwo\n", "\r\x1b[2A\x1b[J"
		expectText(t, out.String(), frame+erase+frame+erase+"a long warning\n"+frame+erase)
	})
}

func TestFitsThatInterleaveShareOneCount(t *testing.T) {
	options := Options{Fits: 3, Rounds: 10}
	count := fitCount{openRounds: 4 + 3}
	count.end(4) // It has stopped early, and so has saved 6 rounds.
	if got := count.rounds(options); got != 13 {
		t.Errorf("got %d rounds", got)
	}
	for range 3 {
		count.end(10)
	}
	if got := count.rounds(options); got != 30 {
		t.Errorf("with an extended fit, got %d rounds", got)
	}
}

func TestTheEndOfASearch(t *testing.T) {
	result := &job.TuneResult{
		Set: "valid", Metric: "auc", Maximize: true,
		Best: job.BestTrial{Number: 3, Rounds: 25, Params: map[string]string{"eta": "0.3"}},
		Trials: []job.Trial{
			trial(1, job.TrialComplete, 30, math.NaN()), trial(2, job.TrialPruned, 10, 0.7), trial(3, job.TrialComplete, 30, 0.8),
		},
		Periods: []job.Period{{Train: job.Stretch{From: "1", To: "5", Rows: 50}, Valid: job.Stretch{From: "7", To: "9", Rows: 30}}},
		Summary: job.Summary{Lineage: &job.Lineage{Caveats: []string{"mind the gap"}}},
	}
	expectText(t, Tune(result, "xgbrun train"), `
trial  valid-auc  rounds  state     eta
3      0.800000   30      complete  0.3
2      0.700000   10      pruned    0.2
1      NaN        30      complete  0.1

fold  trains on  rows  validates on  rows
1     1 to 5     50    7 to 9        30

best: trial 3, valid-auc 0.800000 at round 25, with eta=0.3

This command trains the same model:
xgbrun train
Note: mind the gap.
`)
	for number := 4; number <= 50; number++ {
		result.Trials = append(result.Trials, trial(number, job.TrialPruned, 10, 0.5))
	}
	if text := Tune(result, ""); strings.Count(text, "pruned") != 19 || !strings.Contains(text, "\nand 30 more;") {
		t.Error(text)
	}
}
