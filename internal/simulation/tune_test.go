package simulation

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/internal/modelfile/forest/foresttest"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/internal/train/search"
	"github.com/xgbrun/xgbrun/job"
)

// tuneTask returns the task of an attempt. A search has a trial for each of its rounds, so that short jobs stay short.
func (f *frontEnd) tuneTask(train protocol.Train) protocol.Tune {
	j := f.world.job
	space, _ := search.ParseSpace(map[string][]any{"lambda": job.LogRange(0.1, 10), "max_bin": {4, 16}}, train.Params)
	task := protocol.Tune{
		Train: train, Holdout: holdout.Rule{Fraction: train.Job.ValidFraction}, Space: space, Trials: j.rounds, Rings: j.rings,
		TimeLeft: j.maxTime - time.Since(f.world.began),
	}
	task.Train.Job.MaxTime = job.Duration(j.maxTime)
	if j.folds > 0 {
		task.Holdout = holdout.Rule{Folds: j.folds}
	}
	return task
}

func longSearch(hosts, folds int) simulatedJob {
	return simulatedJob{task: tuneTask, hosts: hosts, slots: 1, partitions: partitions, rounds: 30, folds: folds}
}

func TestTuningReadsOnceAndBuildsOnceForEachFoldAndShape(t *testing.T) {
	o := simulate(t, longSearch(1, 3), schedule{})
	// There are two values of max_bin, and the best trial is then built on all rows.
	if scans, builds := o.calls["scan"], o.calls["build"]; o.err != nil || scans != 1 || builds != 3*2+1 {
		t.Errorf("got %d scans and %d builds, with the error %v", scans, builds, o.err)
	}
	rounds := len(foresttest.Trees(o.Model))
	for _, trial := range o.Trials {
		rounds += 3 * trial.Rounds
	}
	if o.calls["boost"] != rounds {
		t.Errorf("the workers trained %d rounds, of which %d count", o.calls["boost"], rounds)
	}
	if !slices.ContainsFunc(o.Trials, func(trial job.Trial) bool { return trial.State == job.TrialPruned }) {
		t.Errorf("no trial was pruned: %v", o.Trials)
	}
}

func TestTuningGivesOneResultOnAnyRingsAndMoreOfThemAreFaster(t *testing.T) {
	for _, folds := range []int{0, 2} {
		alone := simulate(t, longSearch(1, folds), schedule{})
		for _, c := range []struct{ hosts, rings int }{{2, 1}, {2, 2}, {5, 2}, {4, 4}} {
			j := longSearch(c.hosts, folds)
			j.rings = c.rings
			o := simulate(t, j, schedule{})
			expectResult(t, o, alone.result)
			// A simulated round takes as long on a ring of any width.
			if speedup := float64(alone.took) / float64(o.took); speedup < 0.6*float64(c.rings) {
				t.Errorf("with %d folds, %d rings are %.2f times as fast as one", folds, c.rings, speedup)
			}
		}
	}
}

func TestALimitOfTimeGivesTheFirstTrials(t *testing.T) {
	j := longSearch(3, 0)
	whole := simulate(t, j, schedule{})
	counts := map[int]bool{}
	for part := 3; part < 10; part++ {
		j.maxTime = whole.took * time.Duration(part) / 10
		o := simulate(t, j, schedule{})
		if o.err != nil || o.took > j.maxTime+time.Second || o.summaries[0].StoppedBy != job.StoppedByMaxTime {
			t.Fatalf("with %v, the job took %v and ended with %v", j.maxTime, o.took, o.err)
		}
		if first := o.Trials[0]; first.State == job.TrialRunning { // Not even one has ended.
			continue
		}
		counts[len(o.Trials)] = true
		if diff := cmp.Diff(whole.Trials[:len(o.Trials)], o.Trials); diff != "" {
			t.Errorf("with %v (-all +first):\n%s", j.maxTime, diff)
		}
	}
	if len(counts) < 3 {
		t.Errorf("the limits gave only these numbers of trials: %v", counts)
	}

	j.maxTime = time.Second
	if o := simulate(t, j, schedule{}); o.err != nil || len(o.Trials) != 1 || len(foresttest.Trees(o.Model)) != o.Trials[0].BestRound {
		t.Errorf("a limit within the first trial gave %v, with the error %v", o.Trials, o.err)
	}
}

func TestALossCostsASearchOnlyItsLastRounds(t *testing.T) {
	j := longSearch(2, 0)
	undisturbed := simulate(t, j, schedule{})
	for part := 1; part < 10; part++ {
		f := &injection{kind: kill, victim: hostName(part % 2), after: undisturbed.took * time.Duration(part) / 11}
		o := simulate(t, j, schedule{faults: [][]*injection{{f}}})
		expectResult(t, o, undisturbed.result)
		// Each of the two rings reports every four rounds or so.
		if repeated := o.calls["boost"] - undisturbed.calls["boost"]; len(o.losses) != 1 || repeated > 2*6 {
			t.Errorf("%v cost %d rounds, in %d losses", f, repeated, len(o.losses))
		}
	}
}
