package tasks

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
)

// loneWorker is a script for a whole job, and its driver too. Its model is one byte for each round.
// Its metric falls until the third round and then rises, and the parameter eta and the fold are added to it.
type loneWorker struct {
	// fingerprint stands for the values of its rows.
	fingerprint uint64
	// transcript has the calls from Split on that tell one course of a job from another.
	transcript []string
	fold       int
	eta        float64
	model      []byte
	holdsOut   bool

	io.Writer
	checkpoints []checkpoint.Checkpoint
	trials      []protocol.Trial
}

func (w *loneWorker) note(format string, args ...any) {
	w.transcript = append(w.transcript, fmt.Sprintf(format, args...))
}

func (w *loneWorker) answer(_ int, request any) any {
	switch request := request.(type) {
	case protocol.OpenRequest:
		if w.holdsOut {
			return protocol.OpenReply{Sets: []protocol.Listing{listing("train.csv", 10)}}
		}
		return protocol.OpenReply{Sets: []protocol.Listing{listing("train.csv", 10), listing("a.csv", 5)}}
	case protocol.ScanRequest:
		return protocol.ScanReply{Found: modelspec.Found{Categories: make([]signature.Categories, 1)}}
	case protocol.CountStrataRequest:
		return protocol.CountStrataReply{Counts: []int64{10}}
	case protocol.SplitRequest:
		w.fold = request.Rule.Fold
		w.note("split %d", w.fold)
		return protocol.SplitReply{TrainRows: 5, ValidRows: 5}
	case protocol.SurveyRequest:
		return surveyOf(sums(w.fingerprint, 0, 0), sums(0, 0, 0))
	case protocol.DrawRequest:
		return protocol.DrawReply{Values: make([]protocol.Floats, len(request.Rates))}
	case protocol.BuildRequest:
		w.note("build %d bins for %d", request.MaxBin, len(request.Fits))
		return protocol.BuildReply{}
	case protocol.StartRequest:
		w.note("start from %q", request.Params.ByName["eta"])
		w.eta = request.Params.Float("eta", 0)
		w.model = request.Model
	case protocol.BoostRequest:
		w.model = append(w.model, '+')
		value := float64(max(len(w.model)-3, 3-len(w.model))+w.fold) + w.eta
		return protocol.BoostReply{Sets: []protocol.Evaluation{{Tallies: tallyOf(float32(value * value))}}}
	case protocol.SaveRequest:
		return protocol.SaveReply{Model: w.model}
	}
	return protocol.Nothing{}
}

func (w *loneWorker) KeepCheckpoint(c checkpoint.Checkpoint) error {
	w.checkpoints = append(w.checkpoints, c)
	return nil
}

func (w *loneWorker) KeepTrial(trial protocol.Trial) error {
	w.trials = append(w.trials, trial)
	return nil
}

func (w *loneWorker) run(t *testing.T, task protocol.Task) (protocol.Done, *scriptedGroup, error) {
	_, w.holdsOut = task.(protocol.CV)
	g := assemble(t, job.Cluster{}, []string{"a"}, w.answer)
	done, err := Run(g.Group, task, w, Services{Library: fakeLibrary{}, FreeMemory: func() {}})
	return done, g, err
}

func roundsOf(events []job.Event) (rounds []int) {
	for _, event := range events {
		if event.Kind == job.EventRound {
			rounds = append(rounds, event.Round)
		}
	}
	return rounds
}

// stoppingTask stops after its fifth round, of which the third is the best.
func stoppingTask(t *testing.T) protocol.Train {
	task := trainTask(t, nil)
	task.Job.Rounds = 10
	task.Job.EarlyStopping = 2
	return task
}

func TestTheLastRoundTravelsWithTheModel(t *testing.T) {
	w := &loneWorker{}
	done, g, err := w.run(t, stoppingTask(t))
	succeed(t, err)
	expectEqual(t, done.Summary, job.Summary{Rounds: 5, BestRound: 3, Metrics: job.Metrics{"valid": {"rmse": 0}}})
	expectEqual(t, roundsOf(g.events), []int{1, 2, 3, 4})
	expectEqual(t, roundsOf(done.Events), []int{5})
	expectEqual(t, string(done.Final.Model), "+++++")
	expectEqual(t, done.Final.History, done.History)
	expectEqual(t, w.checkpoints[0].Round(), 1)
}

func TestAResumedJobTrainsOnlyTheRoundsThatAreLeft(t *testing.T) {
	first := &loneWorker{}
	task := stoppingTask(t)
	undisturbed, _, err := first.run(t, task)
	succeed(t, err)
	for _, c := range []struct {
		from *checkpoint.Checkpoint
		want []int
	}{{&first.checkpoints[0], []int{2, 3, 4, 5}}, {undisturbed.Final, nil}} {
		task.Resume = c.from
		done, g, err := new(loneWorker).run(t, task)
		succeed(t, err)
		expectEqual(t, roundsOf(append(g.events, done.Events...)), c.want)
		expectEqual(t, done.Model, undisturbed.Model)
		expectEqual(t, done.History, undisturbed.History)
		expectEqual(t, done.Summary, undisturbed.Summary)
	}
}

func TestACheckpointOfOtherRowsOrSettingsIsRefused(t *testing.T) {
	done, _, err := new(loneWorker).run(t, trainTask(t, nil))
	succeed(t, err)
	for change, c := range map[string]struct {
		params      job.Params
		fingerprint uint64
	}{
		"parameter max_depth":             {params: job.Params{"max_depth": 2}},
		`column "x" of the training data`: {fingerprint: 1},
	} {
		task := trainTask(t, c.params)
		task.Resume = done.Final
		_, _, err := (&loneWorker{fingerprint: c.fingerprint}).run(t, task)
		if err == nil || !strings.HasPrefix(err.Error(), "saved: the checkpoint is from another job: "+change) {
			t.Errorf("with another %s: got %v", change, err)
		}
	}
}
