package simulation

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/internal/cluster/driver"
	"github.com/xgbrun/xgbrun/internal/cluster/keeper"
	"github.com/xgbrun/xgbrun/internal/data/frames"
	"github.com/xgbrun/xgbrun/internal/data/parts"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/job"
)

const (
	heartbeatTimeout = 10 * time.Second
	joinTimeout      = time.Minute
	maxRestarts      = 5
	// endless is longer than any job may take.
	endless = time.Hour
)

type taskKind string

const (
	trainTask   taskKind = "train"
	cvTask      taskKind = "cv"
	tuneTask    taskKind = "tune"
	predictTask taskKind = "predict"
	folderTask  taskKind = "predict to a folder"
)

// simulatedJob is a job, and the cluster that it runs on.
type simulatedJob struct {
	task         taskKind
	hosts, slots int
	// scheduled gives each host a driver of one rank. The scheduler then runs the job again after a loss.
	scheduled bool
	// partitions has the rows of each.
	partitions    []int64
	rounds        int
	earlyStopping int
	maxTime       time.Duration
	// rings is the most that a search forms, and folds those of tune.
	rings, folds int
	// costlySaves has the workers save much besides the new trees, as with very many categories.
	costlySaves bool
	// folder, if set, is where checkpoints outlive the driver. stopAfter is when all drivers are told to stop, if ever.
	folder    *folder
	stopAfter time.Duration

	// badRows cannot be read. extraScanTime makes the workers of some machines find that out later.
	badRows       []int64
	extraScanTime map[string]time.Duration
	inputs        inputs
}

func (j simulatedJob) workers() int { return j.hosts * j.slots }

func (j simulatedJob) searches() bool { return j.task == cvTask || j.task == tuneTask }

func (j simulatedJob) String() string {
	return fmt.Sprintf("%s on %d workers (scheduled: %t, early stopping: %d)", j.task, j.workers(), j.scheduled, j.earlyStopping)
}

// onOneWorker returns the same job on the smallest cluster.
func (j simulatedJob) onOneWorker() simulatedJob {
	j.hosts, j.slots, j.scheduled = 1, 1, false
	return j
}

// result is what the user gets. It must not depend on the cluster or the faults.
type result struct {
	Model       []byte
	History     []job.Metrics
	Candidates  []job.Candidate
	Trials      []job.Trial
	Predictions []int64
}

// outcome is how a run has ended.
type outcome struct {
	result
	err error
	record
	// summaries has what each driver that succeeded has returned, and took is the time until all had ended.
	summaries []job.Summary
	took      time.Duration
}

// simulate runs a job under a schedule of faults. It fails the test if the job does not end, or leaves anything running.
func simulate(t *testing.T, j simulatedJob, s schedule) (o outcome) {
	t.Helper()
	var problems []string // A test that fails inside synctest.Test ends there, without its transcript.
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), endless)
		defer cancel()
		w := newWorld(j, s)
		front := &frontEnd{world: w}
		stoppable, stop := context.WithTimeout(ctx, cmp.Or(j.stopAfter, endless))
		defer stop()
		if j.scheduled {
			o.err = front.runUnderScheduler(stoppable)
		} else {
			o.err = front.runAllWorkers(stoppable)
		}
		o.took, o.summaries = time.Since(w.began), front.summaries
		if ctx.Err() != nil {
			problems = append(problems, "the job did not end")
		}
		w.mu.Lock()
		w.attempt++ // No more faults strike.
		messages := slices.Clip(w.messages)
		w.mu.Unlock()

		time.Sleep(2 * heartbeatTimeout)
		if left := w.survivors(); len(left) > 0 {
			problems = append(problems, fmt.Sprintf("the job has left %q running", left))
		}
		time.Sleep(joinTimeout) // synctest fails the test for any goroutine that is left after this.
		o.result, o.record = front.result, w.record
		o.messages = messages
	})
	for _, problem := range problems {
		t.Error(problem)
	}
	// Messages of one instant are recorded in any order.
	slices.SortFunc(o.messages, func(a, b message) int { return cmp.Or(cmp.Compare(a.sent, b.sent), cmp.Compare(a.arrived, b.arrived)) })
	return o
}

// frontEnd does what package xgbrun does around the driver: it keeps what outlives an attempt.
type frontEnd struct {
	world *world
	// model is the keeper of the driver that leads, and checkpoint what the last such one has left.
	model      *keeper.Keeper
	checkpoint *checkpoint.Checkpoint
	output     bytes.Buffer
	finished   map[int]parts.Part
	result     result
	// summaries is guarded by the world's mutex.
	summaries []job.Summary
}

func (f *frontEnd) task() (protocol.Task, int, error) {
	j := f.world.job
	train := protocol.Train{
		Job: job.Job{
			Labels: []string{"y"}, Valid: []job.Data{{Name: "valid"}}, ValidFraction: 0.25,
			Rounds: j.rounds, EarlyStopping: j.earlyStopping, Sketch: job.SketchGlobal,
		},
		Params: params.Values{ByName: map[string]string{"eta": "0.3"}},
	}
	switch j.task {
	case predictTask:
		f.output.Reset()
		return protocol.Predict{}, 0, nil
	case folderTask:
		return f.folderTask(), 0, nil
	}
	var err error
	train.Resume, err = f.model.Resume()
	switch j.task {
	case cvTask:
		candidates := []map[string]string{{"max_depth": "1"}, {"max_bin": "4"}, {"max_depth": "2"}}
		return protocol.CV{Train: train, Holdout: holdout.Rule{Folds: 2}, Candidates: candidates, Rings: max(j.rings, 1)}, 0, err
	case tuneTask:
		return f.tuneTask(train), 0, err
	}
	return train, train.Resume.Round(), err
}

func (f *frontEnd) deliver(done protocol.Done) (err error) {
	switch {
	case done.CV != nil:
		f.result.Candidates = done.CV.Candidates
	case done.Tune != nil:
		f.result.Trials = done.Tune.Trials
		f.result.Model, err = f.model.FinishChosen(*done.Chosen)
		return err
	case f.model != nil:
		f.result.Model, f.result.History, err = f.model.Finish()
		return err
	}
	if f.world.job.task == folderTask {
		return f.readFolder(done)
	}
	if f.world.job.task != predictTask {
		return nil
	}
	batch, err := frames.Whole(&f.output)
	if err != nil {
		return err
	}
	f.result.Predictions = batch.Column(0).(*array.Int64).Int64Values()
	return nil
}

// drive runs a driver in the process p.
func (f *frontEnd) drive(ctx context.Context, p *process, mode driver.Mode, hosts []job.Host) error {
	defer p.exit("")
	cluster, err := mode.Complete(f.world.cluster(hosts))
	if err != nil {
		return err
	}
	outputs := driver.Outputs{
		Chunk: func(data []byte) error {
			_, err := f.output.Write(data)
			return err
		},
		Part:    f.partKeeper(mode),
		Deliver: f.deliver,
	}
	j := f.world.job
	if j.task == trainTask {
		outputs.MaxTime = j.maxTime
	}
	if rank, scheduled := mode.(driver.OneRank); (j.task == trainTask || j.searches()) && (!scheduled || rank.Index == 0) {
		if err := f.openKeeper(ctx); err != nil {
			return err
		}
		defer f.closeKeeper()
		outputs.Model = f.model
	}
	done, err := driver.Run(ctx, driver.Config{
		Mode: mode, Cluster: cluster, Connect: connectFrom(p), Emit: f.world.recordEvent,
		Sets: func(context.Context) ([]frames.Input, error) { return []frames.Input{{Paths: []string{"data"}}}, nil },
		Task: f.task, Outputs: outputs,
	})
	if err == nil {
		f.world.mu.Lock()
		defer f.world.mu.Unlock()
		f.summaries = append(f.summaries, done.Summary)
	}
	return err
}

func (f *frontEnd) runAllWorkers(ctx context.Context) error {
	w := f.world
	var hosts []job.Host
	for i := range w.job.hosts {
		hosts = append(hosts, job.Host{Address: hostName(i) + ":7000", Slots: w.job.slots})
	}
	return f.drive(ctx, w.newProcess(w.machines[driverMachine], "driver"), driver.AllWorkers{}, hosts)
}

// runUnderScheduler starts all ranks, waits for each to end by itself, and starts them again if the first reports a loss.
func (f *frontEnd) runUnderScheduler(ctx context.Context) error {
	const port = 9091
	w := f.world
	for restarts := 0; ; restarts++ {
		errs := make([]error, w.job.hosts)
		var running sync.WaitGroup
		for i := range errs {
			p := w.newProcess(w.machines[hostName(i)], "driver")
			rank := job.Rank{Index: i, WorldSize: len(errs), Node: hostName(i), Tracker: network.Join(hostName(0), port)}
			mode := driver.OneRank{Rank: rank}
			if i == 0 {
				mode.Listener = p.listen(port)
			}
			running.Go(func() { errs[i] = f.drive(ctx, p, mode, nil) })
		}
		running.Wait()
		if !fault.IsLost(errs[0]) || restarts == maxRestarts {
			return errs[0]
		}
		var causes []string
		for _, err := range errs {
			causes = append(causes, fmt.Sprint(err))
		}
		// The next attempt gets machines that work.
		w.mu.Lock()
		w.outages = nil
		w.mu.Unlock()
		w.endAttempt(causes...)
		time.Sleep(time.Second)
	}
}
