package simulation

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/cluster/keeper"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/job"
)

const checkpointEvery = 2 * time.Second

// folder is a simulated place for checkpoints.
type folder struct {
	// writeTime is what each write takes. One that takes endless hangs.
	writeTime time.Duration
	latest    *checkpoint.Checkpoint
}

func (f *folder) save(ctx context.Context, s checkpoint.Snapshot) error {
	if err := sleep(ctx, f.writeTime); err != nil {
		return err
	}
	data, err := s.Encode()
	if err == nil {
		f.latest, err = checkpoint.Decode(data)
	}
	return err
}

func (f *frontEnd) openKeeper(ctx context.Context) error {
	f.model = keeper.New(ctx, checkpointEvery, f.world.recordEvent)
	if f.world.job.searches() {
		f.model.KeepSearch()
	}
	if kept := f.world.job.folder; kept != nil {
		return f.model.Open(kept.latest, keeper.Store{Name: "the folder", Save: kept.save})
	}
	return f.model.Open(f.checkpoint)
}

// closeKeeper keeps the last round for the next driver, as a plugin's host does.
func (f *frontEnd) closeKeeper() {
	f.model.Close()
	f.checkpoint, _ = f.model.Resume()
}

// timesOf returns when each event of a kind came, by its round.
func (o outcome) timesOf(kind job.EventKind) map[int]time.Duration {
	times := map[int]time.Duration{}
	for _, line := range o.transcript {
		if words := strings.Fields(line); words[1] == string(kind) {
			round, _ := strconv.Atoi(words[2])
			times[round], _ = time.ParseDuration(words[0] + "s")
		}
	}
	return times
}

func (o outcome) said(text string) bool {
	return slices.ContainsFunc(o.transcript, func(line string) bool { return strings.Contains(line, text) })
}

func longJob(scheduled bool) simulatedJob {
	return simulatedJob{task: trainTask, hosts: 2, slots: 1, scheduled: scheduled, partitions: partitions, rounds: 40}
}

func TestNoRoundStaysUnsavedForLongerThanTheJobAllows(t *testing.T) {
	j := longJob(false)
	inMemory := simulate(t, j, schedule{})
	j.folder = &folder{writeTime: 300 * time.Millisecond}
	o := simulate(t, j, schedule{})
	expectResult(t, o, inMemory.result)
	saved := o.timesOf(job.EventCheckpoint)
	for round, finished := range o.timesOf(job.EventRound) {
		first := round
		for first < j.rounds && saved[first] == 0 {
			first++
		}
		if wait := saved[first] - finished; wait < 0 || wait > checkpointEvery {
			t.Errorf("round %d waited %v for a checkpoint", round, wait)
		}
	}
	if len(saved) > 6 {
		t.Errorf("%d checkpoints are more than that takes", len(saved))
	}
}

func TestALossRepeatsNoRoundThatWasReported(t *testing.T) {
	f := &injection{kind: kill, victim: hostName(0), after: 4 * time.Second}
	o := simulate(t, longJob(false), schedule{faults: [][]*injection{{f}}})
	reports := 0
	for _, line := range o.transcript {
		if strings.Fields(line)[1] == string(job.EventRound) {
			reports++
		}
	}
	if o.err != nil || len(o.losses) != 1 || reports != 40 {
		t.Errorf("%d rounds were reported, with the losses %v and the error %v", reports, o.losses, o.err)
	}
}

func TestRoundsThatAreCostlyToSaveAreSavedTogether(t *testing.T) {
	j := longJob(false)
	oneByOne := simulate(t, j, schedule{})
	j.costlySaves = true
	o := simulate(t, j, schedule{})
	expectResult(t, o, oneByOne.result)
	if reported, saves := len(o.timesOf(job.EventRound)), o.calls["save"]; reported != j.rounds || saves > oneByOne.calls["save"]/2 {
		t.Errorf("%d rounds were reported, after %d saves in place of %d", reported, saves, oneByOne.calls["save"])
	}
}

func TestAFolderThatHangsHoldsUpNeitherRoundsNorStopping(t *testing.T) {
	j := longJob(false)
	inMemory := simulate(t, j, schedule{})
	j.folder = &folder{writeTime: endless}
	o := simulate(t, j, schedule{})
	expectResult(t, o, inMemory.result)
	if got, want := o.timesOf(job.EventRound)[j.rounds], inMemory.timesOf(job.EventRound)[j.rounds]; got != want {
		t.Errorf("the last round came after %v, and without the folder after %v", got, want)
	}
	if !o.said("training goes on") || !o.said("the checkpoint of round 40 was not saved") {
		t.Errorf("the user was not told:\n%s", strings.Join(o.transcript, "\n"))
	}

	j.stopAfter = 3 * time.Second
	if o := simulate(t, j, schedule{}); o.err == nil || o.took > j.stopAfter+5*time.Second {
		t.Errorf("the job ended after %v, with %v", o.took, o.err)
	}
}

func TestAJobThatIsStoppedSavesItsLastRound(t *testing.T) {
	want := simulate(t, longJob(false).onOneWorker(), schedule{}).result
	for seed := range count(30, 1000) {
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		j := longJob(seed%2 == 0)
		j.folder = &folder{writeTime: time.Duration(random.Int64N(int64(time.Second)))}
		j.stopAfter = time.Second + time.Duration(random.Int64N(int64(4*time.Second)))
		var s schedule
		if seed%3 == 0 { // The signal reaches a worker too, and a little sooner.
			s.faults = [][]*injection{{{kind: kill, victim: hostName(random.IntN(2)), after: j.stopAfter - 10*time.Millisecond}}}
		}
		o := simulate(t, j, s)
		finished := len(o.timesOf(job.EventRound))
		if o.err == nil || finished == 0 || j.folder.latest.Round() != finished || o.took > j.stopAfter+5*time.Second {
			t.Errorf("seed %d: round %d of %d is saved after %v, with %v", seed, j.folder.latest.Round(), finished, o.took, o.err)
		}
		j.stopAfter = 0
		expectResult(t, simulate(t, j, schedule{}), want)
	}
}

func TestMaxTimeGivesTheModelOfTheRoundsSoFar(t *testing.T) {
	for seed := range count(40, 1000) {
		random := rand.New(rand.NewPCG(uint64(seed), 2))
		j := longJob(seed%2 == 0)
		j.maxTime = 1500*time.Millisecond + time.Duration(random.Int64N(int64(4*time.Second)))
		var s schedule
		if kind := []faultKind{"", slowRound, stall, freeze}[seed/2%4]; kind != "" {
			s.faults = [][]*injection{{{kind: kind, victim: hostName(1), after: time.Second}}}
		}
		o := simulate(t, j, s)
		if o.err != nil {
			t.Fatalf("seed %d: %v", seed, o.err)
		}
		// A rank that is frozen cannot hear the end, so its driver waits for its heartbeats.
		frozenRank := j.scheduled && seed/2%4 == 3
		if !frozenRank && (o.took > j.maxTime+100*time.Millisecond || (j.scheduled && len(o.summaries) != j.hosts)) {
			t.Errorf("seed %d: %d drivers succeeded after %v, of %v", seed, len(o.summaries), o.took, j.maxTime)
		}
		for _, summary := range o.summaries {
			if summary.StoppedBy != job.StoppedByMaxTime || summary.Rounds != len(o.History) || len(summary.Workers) != j.hosts {
				t.Errorf("seed %d: the summary is %+v", seed, summary)
			}
		}
		shorter := j.onOneWorker()
		shorter.maxTime, shorter.rounds = 0, len(o.timesOf(job.EventRound))
		expectResult(t, o, simulate(t, shorter, schedule{}).result)
	}
}

func TestMaxTimeBeforeTheFirstRound(t *testing.T) {
	j := longJob(false)
	j.maxTime, j.folder = time.Millisecond, &folder{}
	o := simulate(t, j, schedule{})
	if o.err == nil || fault.IsLost(o.err) || !strings.Contains(o.err.Error(), "no round had finished") {
		t.Errorf("got %v", o.err)
	}

	// With a checkpoint, the job lasts until it has seen that that is its own.
	j.maxTime, j.rounds = 0, 3
	want := simulate(t, j, schedule{}).result
	j.maxTime, j.rounds = time.Millisecond, 40
	expectResult(t, simulate(t, j, schedule{}), want)
}
