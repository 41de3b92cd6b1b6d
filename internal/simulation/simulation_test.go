package simulation

import (
	"bytes"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/forest/foresttest"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // A seed keeps next to nothing, so the collector would run all the time.
	m.Run()
}

var partitions = []int64{23, 0, 5, 36}

// jobs is what seeds choose from. Most have few workers: the cost of a seed is in setting up their connections.
var jobs = []simulatedJob{
	{task: trainTask, hosts: 2, rounds: 5},
	{task: trainTask, hosts: 2, rounds: 20, earlyStopping: 3},
	{task: trainTask, hosts: 3, rounds: 5},
	{task: trainTask, hosts: 2, rounds: 12, costlySaves: true},
	{task: trainTask, hosts: 4, rounds: 3},
	{task: trainTask, hosts: 2, rounds: 20, earlyStopping: 3, scheduled: true},
	{task: trainTask, hosts: 3, rounds: 3, scheduled: true},
	{task: cvTask, hosts: 2, rounds: 2},
	{task: cvTask, hosts: 2, rounds: 6, earlyStopping: 1, rings: 2},
	{task: tuneTask, hosts: 2, rounds: 6},
	{task: tuneTask, hosts: 3, rounds: 3, rings: 2, folds: 2},
	{task: tuneTask, hosts: 2, rounds: 6, scheduled: true},
	{task: predictTask, hosts: 3},
	{task: predictTask, hosts: 2, scheduled: true},
	{task: folderTask, hosts: 3, partitions: partitionsForParts},
	{task: folderTask, hosts: 2, partitions: partitionsForParts, scheduled: true},
}

// baseline is a job, and what it does without faults.
type baseline struct {
	job         simulatedJob
	undisturbed outcome
}

// baselines runs each job without faults, and checks that it gives what one worker does.
func baselines(t *testing.T) (all []baseline) {
	for _, j := range jobs {
		j.slots = 1
		if j.partitions == nil {
			j.partitions = partitions
		}
		b := baseline{job: j, undisturbed: simulate(t, j, schedule{})}
		expectResult(t, b.undisturbed, simulate(t, j.onOneWorker(), schedule{}).result)
		if t.Failed() {
			t.Fatalf("%v fails without any fault:\n%s", j, strings.Join(b.undisturbed.transcript, "\n"))
		}
		all = append(all, b)
	}
	return all
}

func expectResult(t *testing.T, o outcome, want result) {
	t.Helper()
	if o.err != nil {
		t.Errorf("the job failed: %v", o.err)
	} else if diff := cmp.Diff(want, o.result); diff != "" {
		t.Errorf("the result differs from the undisturbed one (-want +got):\n%s", diff)
	}
}

// fromSeed returns the job and the faults of a seed.
func fromSeed(all []baseline, seed int) (baseline, schedule) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	b := all[random.IntN(len(all))]
	return b, newSchedule(random, b.job, b.undisturbed.messages)
}

// count returns how many seeds to run.
func count(usually, inTheSoak int) int {
	if os.Getenv("XGBRUN_SOAK") == "1" {
		return inTheSoak
	}
	return usually
}

func TestSeeds(t *testing.T) {
	all := baselines(t)
	for seed := range count(2000, 100_000) {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			b, s := fromSeed(all, seed)
			t.Logf("%v, with the faults %v", b.job, s.faults)
			o := simulate(t, b.job, s)
			checkEnd(t, b, s, o)
			checkCauses(t, b, s, o)
			t.Log("\n" + strings.Join(o.transcript, "\n"))
		})
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	all := baselines(t)
	for seed := range count(50, 2000) {
		var transcripts [2][]string
		for i := range transcripts {
			b, s := fromSeed(all, seed)
			transcripts[i] = slices.Sorted(slices.Values(simulate(t, b.job, s).transcript))
		}
		if diff := cmp.Diff(transcripts[0], transcripts[1]); diff != "" {
			t.Errorf("seed %d (-first run +second run):\n%s", seed, diff)
		}
	}
}

// The other tests compare runs with each other. This one shows that the results mean something.
func TestUndisturbedResults(t *testing.T) {
	j := simulatedJob{task: trainTask, hosts: 3, slots: 1, partitions: partitions, rounds: 4}
	trained := simulate(t, j, schedule{})
	if trained.err != nil || len(foresttest.Trees(trained.Model)) != 4 || len(trained.History) != 4 {
		t.Errorf("4 rounds gave the model %x and the history %v, with the error %v", trained.Model, trained.History, trained.err)
	}
	j.partitions = []int64{23, 0, 5, 37}
	if bytes.Equal(simulate(t, j, schedule{}).Model, trained.Model) {
		t.Error("one more row gave the same model")
	}

	j.task = predictTask
	var rows []int64
	for row := range int64(65) {
		rows = append(rows, row)
	}
	expectResult(t, simulate(t, j, schedule{}), result{Predictions: rows})
}

func TestCrossValidationBuildsOnceForEachFoldAndShape(t *testing.T) {
	o := simulate(t, simulatedJob{task: cvTask, hosts: 1, slots: 1, partitions: partitions, rounds: 2}, schedule{})
	// There are 2 folds and 3 candidates, of which one has another max_bin.
	if scans, builds, fits := o.calls["scan"], o.calls["build"], o.calls["start"]; o.err != nil || scans != 1 || builds != 4 || fits != 6 {
		t.Errorf("got %d scans, %d builds and %d fits, with the error %v", scans, builds, fits, o.err)
	}
}

func TestTheFirstBadRowIsNamedWhoeverFindsOneFirst(t *testing.T) {
	for _, scheduled := range []bool{false, true} {
		for slow := range 4 {
			o := simulate(t, simulatedJob{
				task: trainTask, hosts: 4, slots: 1, scheduled: scheduled, partitions: partitions, rounds: 1,
				badRows: []int64{20, 40, 60}, extraScanTime: map[string]time.Duration{hostName(slow): 500 * time.Millisecond},
			}, schedule{})
			if !fault.IsInput(o.err) || o.err.Error() != "row 20 is bad" || len(o.losses) > 0 {
				t.Errorf("with rank %d slow, the job ended with %v, after the losses %v", slow, o.err, o.losses)
			}
		}
	}
}

func TestAThousandWorkersLoseOne(t *testing.T) {
	j := simulatedJob{task: trainTask, hosts: 125, slots: 8, partitions: slices.Repeat([]int64{173}, 47), rounds: 6}
	f := &injection{kind: kill, victim: hostName(77), after: 2 * time.Second}
	o := simulate(t, j, schedule{faults: [][]*injection{{f}}})
	expectResult(t, o, simulate(t, j.onOneWorker(), schedule{}).result)
	want := regexp.MustCompile(`^rank 6(1[6-9]|2[0-3]) on host-77: the worker was killed`)
	if len(o.losses) != 1 || !want.MatchString(o.losses[0][0]) {
		t.Errorf("the losses are %v", o.losses)
	}
	// One round is lost to the kill at least, and none is repeated from before the first checkpoint.
	if boosts := o.calls["boost"]; boosts <= 6*1000 || boosts > 10*1000 {
		t.Errorf("the workers trained %d rounds in all", boosts)
	}
}
