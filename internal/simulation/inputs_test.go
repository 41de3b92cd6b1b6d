package simulation

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	readstall "github.com/xgbrun/xgbrun/internal/storage/stall"
	"github.com/xgbrun/xgbrun/job"
)

// inputs is what becomes of a job's files while it runs. Its zero value leaves them as they are.
type inputs struct {
	// change, if set, edits the files that a worker sees.
	change func(at sighting, files []protocol.Partition) []protocol.Partition
	// pauses, if set, has the times between the steps of a worker's read of its rows.
	pauses func(at sighting) []time.Duration
}

// sighting is where and when a worker looks at the files.
type sighting struct {
	machine string
	attempt int
	time    time.Duration
}

func (w *worker) sighting() sighting {
	w.world.mu.Lock()
	defer w.world.mu.Unlock()
	return sighting{machine: w.machine.name, attempt: w.world.attempt, time: time.Since(w.world.began)}
}

// folder returns the files that the worker sees now.
func (w *worker) folder() (files []protocol.Partition) {
	for i, rows := range w.world.job.partitions {
		files = append(files, protocol.Partition{Name: fmt.Sprint("part-", i), Rows: rows})
	}
	if change := w.world.job.inputs.change; change != nil {
		return change(w.sighting(), files)
	}
	return files
}

// list pins the names of the files, with spaces between them.
func (w *worker) list(request protocol.ListRequest) (reply protocol.ListReply, err error) {
	w.session.WatchReads(request.Worker)
	if _, err := w.session.Sets(); err != nil {
		return reply, err
	}
	var present []string
	for _, file := range w.folder() {
		present = append(present, file.Name)
	}
	if request.Recall != nil {
		w.pinned = strings.Fields(string(request.Recall[0]))
	} else if w.pinned == nil {
		w.pinned = present
	}
	for _, name := range w.pinned {
		if !slices.Contains(present, name) {
			return protocol.ListReply{Err: fault.File(name, "", "it is gone"), Missing: true}, nil
		}
	}
	reply.Checksum = strings.Join(w.pinned, " ")
	reply.Files = len(w.pinned)
	if request.SendPins {
		reply.Pins = protocol.Pins{[]byte(reply.Checksum)}
	}
	return reply, nil
}

func (w *worker) pinnedFiles() []protocol.Partition {
	return slices.DeleteFunc(w.folder(), func(file protocol.Partition) bool { return !slices.Contains(w.pinned, file.Name) })
}

// readRows takes as long as the job's inputs say, under the real watch for stalls.
func (w *worker) readRows() error {
	pauses := w.world.job.inputs.pauses
	if pauses == nil {
		return nil
	}
	return readstall.During(w.session.Context(), "reading", "part-3", func(ctx context.Context) error {
		for _, pause := range pauses(w.sighting()) {
			if err := sleep(w.ctx, pause); err != nil {
				return err
			}
			readstall.Moved(ctx)
		}
		return nil
	})
}

// jobsOnFiles has a job of each task.
func jobsOnFiles() []simulatedJob {
	return []simulatedJob{
		{task: trainTask, hosts: 3, slots: 1, partitions: partitions, rounds: 3},
		{task: cvTask, hosts: 2, slots: 1, partitions: partitions, rounds: 1},
		{task: predictTask, hosts: 2, slots: 2, partitions: partitions},
	}
}

// growing adds a file whenever appears says so. No job can read it, since it has rows that the job's partitions lack.
func growing(appears func(at sighting) bool) inputs {
	return inputs{change: func(at sighting, files []protocol.Partition) []protocol.Partition {
		if appears(at) {
			return append(files, protocol.Partition{Name: "new", Rows: 9})
		}
		return files
	}}
}

func killOf(victim string, after time.Duration) schedule {
	return schedule{faults: [][]*injection{{{kind: kill, victim: victim, after: after}}}}
}

// firstOpen returns when a worker of the undisturbed job first looks into the files, which is after they were listed.
func firstOpen(t *testing.T, j simulatedJob) time.Duration {
	looks := make(chan time.Duration, 2*j.workers())
	j.inputs.change = func(at sighting, files []protocol.Partition) []protocol.Partition {
		looks <- at.time
		return files
	}
	simulate(t, j, schedule{})
	close(looks)
	var times []time.Duration
	for at := range looks {
		times = append(times, at)
	}
	slices.Sort(times)
	return times[j.workers()]
}

func TestARestartLeavesOutANewFileWheneverTheLossComes(t *testing.T) {
	const delivery = 50 * time.Millisecond // It takes less for the list to reach the driver.
	for _, j := range jobsOnFiles() {
		undisturbed := simulate(t, j, schedule{})
		listed := firstOpen(t, j) + delivery
		j.inputs = growing(func(at sighting) bool { return at.time > listed })
		for victim := range 2 {
			end := undisturbed.lastAnswer[hostName(victim)] - 2*startTime
			var restarts int
			for after := listed; after < end; after += end / 20 {
				o := simulate(t, j, killOf(hostName(victim), after))
				expectResult(t, o, undisturbed.result)
				restarts += len(o.losses)
			}
			if restarts < 10 {
				t.Errorf("%v: only %d kills on %s led to a restart", j, restarts, hostName(victim))
			}
		}
	}
}

func TestAFileThatAppearsWhileTheWorkersListIsLeftOut(t *testing.T) {
	for _, j := range jobsOnFiles() {
		want := simulate(t, j, schedule{}).result
		for early := range j.hosts {
			// Only the first worker that lists on that host does so before the file is there.
			before := make(chan bool, 1)
			before <- true
			j.inputs = growing(func(at sighting) bool { return at.machine != hostName(early) || !tryReceive(before) })
			o := simulate(t, j, schedule{})
			expectResult(t, o, want)
			if len(o.losses) > 0 {
				t.Errorf("%v had the losses %v", j, o.losses)
			}
		}
	}
}

func tryReceive(c <-chan bool) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestAFileThatOnlyOneHostHasIsRefused(t *testing.T) {
	j := jobsOnFiles()[0]
	for odd, want := range []string{
		"new: rank 0 on host-0 sees this file, but rank 1 on host-1 does not",
		"new: rank 1 on host-1 sees this file, but rank 0 on host-0 does not",
		"new: rank 2 on host-2 sees this file, but rank 0 on host-0 does not",
	} {
		j.inputs = growing(func(at sighting) bool { return at.machine == hostName(odd) })
		if err := simulate(t, j, schedule{}).err; !fault.IsInput(err) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestARestartNamesAFileThatHasChangedOrGone(t *testing.T) {
	for want, edit := range map[string]func([]protocol.Partition) []protocol.Partition{
		"part-2: it is gone": func(files []protocol.Partition) []protocol.Partition { return slices.Delete(files, 2, 3) },
		"part-2: the file changed while the job ran": func(files []protocol.Partition) []protocol.Partition {
			files[2].Digest = "other"
			return files
		},
	} {
		for _, j := range jobsOnFiles() {
			scanning := firstOpen(t, j) + scanTime/2
			j.inputs.change = func(at sighting, files []protocol.Partition) []protocol.Partition {
				if at.attempt == 0 {
					return files
				}
				return edit(files)
			}
			if err := simulate(t, j, killOf(hostName(1), scanning)).err; !fault.IsInput(err) || err.Error() != want {
				t.Errorf("%v: got %v, want %s", j, err, want)
			}
		}
	}
}

// stalling has the reads on host-1 make these pauses, in the first so many attempts.
func stalling(attempts int, pauses ...time.Duration) inputs {
	return inputs{pauses: func(at sighting) []time.Duration {
		if at.machine == hostName(1) && at.attempt < attempts {
			return pauses
		}
		return nil
	}}
}

var (
	stallWarning = regexp.MustCompile(`^rank \d on host-1: part-3: reading it has made no progress for 30s; after 5m0s, `)
	stallLoss    = regexp.MustCompile(`^rank \d on host-1: part-3: reading it has made no progress for 5m0s`)
)

func TestAStalledReadIsWarnedOfAndThenLost(t *testing.T) {
	underScheduler := simulatedJob{task: trainTask, hosts: 2, slots: 1, partitions: partitions, rounds: 2, scheduled: true}
	for _, j := range append(jobsOnFiles(), underScheduler) {
		want := simulate(t, j, schedule{}).result
		j.inputs = stalling(1, endless)
		o := simulate(t, j, schedule{})
		expectResult(t, o, want)
		if len(o.warnings[0]) == 0 || !stallWarning.MatchString(o.warnings[0][0]) {
			t.Errorf("%v: the warnings are %v", j, o.warnings)
		}
		if len(o.losses) != 1 || !stallLoss.MatchString(o.losses[0][0]) {
			t.Errorf("%v: the losses are %v", j, o.losses)
		}
	}
}

func TestAJobWhoseReadAlwaysStallsEnds(t *testing.T) {
	j := jobsOnFiles()[0]
	j.inputs = stalling(1000, endless)
	o := simulate(t, j, schedule{})
	if !fault.IsLost(o.err) || !stallLoss.MatchString(o.err.Error()) || len(o.losses) != maxRestarts {
		t.Errorf("the job ended with %v, after %d restarts", o.err, len(o.losses))
	}
}

func TestASlowReadIsWaitedFor(t *testing.T) {
	j := jobsOnFiles()[0]
	want := simulate(t, j, schedule{}).result
	for pause, warnings := range map[time.Duration]int{29 * time.Second: 0, job.DefaultReadTimeout - time.Second: 1} {
		j.inputs = stalling(1, slices.Repeat([]time.Duration{pause}, int(3*job.DefaultReadTimeout/pause))...)
		o := simulate(t, j, schedule{})
		expectResult(t, o, want)
		if len(o.losses) > 0 || len(o.warnings[0]) != warnings {
			t.Errorf("pauses of %v gave the losses %v and the warnings %v", pause, o.losses, o.warnings)
		}
	}
}
