package tasks

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/internal/modelfile/forest/foresttest"
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/internal/train/ledger"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
)

// loneWorker is a script for a whole job, and its driver too. Its model has a tree "+" for each round.
// Its metric falls until the third round and then rises, and the parameter eta and the fold are added to it.
type loneWorker struct {
	// fingerprint stands for the values of its rows.
	fingerprint uint64
	// transcript has the calls from Split on that tell one course of a job from another.
	transcript    []string
	fold          int
	eta           float64
	model, staged []string
	holdsOut      bool

	io.Writer
	begin   protocol.Begin
	rounds  []protocol.Rounds
	changes []ledger.Change
}

func (w *loneWorker) note(format string, args ...any) {
	w.transcript = append(w.transcript, fmt.Sprintf(format, args...))
}

func (w *loneWorker) answer(_ int, request any) any {
	switch request := request.(type) {
	case protocol.ListRequest:
		return protocol.ListReply{}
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
		w.note("build %d bins", request.MaxBin)
		return protocol.BuildReply{}
	case protocol.StageRequest:
		w.staged = foresttest.Trees(request.Model)
	case protocol.StartRequest:
		w.note("start from %q", request.Params.ByName["eta"])
		w.eta = request.Params.Float("eta", 0)
		w.model, w.staged = w.staged, nil
	case protocol.BoostRequest:
		w.model = append(w.model, "+")
		value := float64(max(len(w.model)-3, 3-len(w.model))+w.fold) + w.eta
		return protocol.BoostReply{Sets: []protocol.Evaluation{{Tallies: tallyOf(float32(value * value))}}}
	case protocol.SaveRequest:
		reply := protocol.SaveReply{Rounds: 1}
		if request.Send {
			reply.Model = foresttest.Model(w.model[request.From])
		}
		return reply
	case protocol.MeasureRequest:
		return protocol.MeasureReply{}
	}
	return protocol.Nothing{}
}

func (w *loneWorker) Ask(protocol.Question) (protocol.Answer, error) {
	return protocol.Answer{}, errors.New("the job has no hooks")
}

func (w *loneWorker) Keep(message any) {
	switch message := message.(type) {
	case protocol.Begin:
		w.begin = message
	case protocol.Rounds:
		w.rounds = append(w.rounds, message)
	case ledger.Change:
		w.changes = append(w.changes, message)
	}
}

// checkpointOf returns what a driver would have made of some rounds.
func (w *loneWorker) checkpointOf(rounds ...protocol.Rounds) *checkpoint.Checkpoint {
	c := &checkpoint.Checkpoint{Header: w.begin.Checkpoint}
	var trees []string
	for _, round := range rounds {
		c.History = append(c.History, round.Metrics...)
		trees = append(trees, foresttest.Trees(round.Trees)...)
	}
	c.Model = foresttest.Model(trees...)
	return c
}

// ledgerAfter returns the checkpoint that a driver would have made of the first changes of a search.
func (w *loneWorker) ledgerAfter(t *testing.T, changes int) *checkpoint.Checkpoint {
	book := ledger.New()
	for _, change := range w.changes[:changes] {
		succeed(t, book.Apply(change))
	}
	encoded, err := book.Encode()
	succeed(t, err)
	return &checkpoint.Checkpoint{Header: w.begin.Checkpoint, Model: encoded}
}

func (w *loneWorker) run(t *testing.T, task protocol.Task) (protocol.Done, *scriptedGroup, error) {
	_, w.holdsOut = task.(protocol.CV)
	g := assemble(t, job.Cluster{}, []string{"a"}, w.answer)
	done, err := Run(g.Group, task, w, Services{Library: fakeLibrary{}, FreeMemory: func() {}})
	return done, g, err
}

func numbersOf(rounds []protocol.Rounds) (numbers []int) {
	for _, round := range rounds {
		numbers = append(numbers, round.Standing.Stopping.Rounds)
	}
	return numbers
}

// stoppingTask stops after its fifth round, of which the third is the best.
func stoppingTask(t *testing.T) protocol.Train {
	task := trainTask(t, nil)
	task.Job.Rounds = 10
	task.Job.EarlyStopping = 2
	return task
}

func TestEachRoundIsStreamedAndTheLastTravelsWithTheEnd(t *testing.T) {
	w := &loneWorker{}
	done, _, err := w.run(t, stoppingTask(t))
	succeed(t, err)
	expectEqual(t, numbersOf(w.rounds), []int{1, 2, 3, 4})
	expectEqual(t, w.rounds[2].Metrics[0], job.Metrics{"valid": {"rmse": 0}})
	last := done.Last.Standing
	expectEqual(t, []any{last.Stopping.Rounds, last.Stopping.Best, last.Over}, []any{5, 3, true})
	expectEqual(t, foresttest.Trees(done.Last.Trees), []string{"+"})
	expectEqual(t, len(w.begin.Standing.Summary.Workers), 1)
}

func TestAResumedJobTrainsOnlyTheRoundsThatAreLeft(t *testing.T) {
	first := &loneWorker{}
	task := stoppingTask(t)
	undisturbed, _, err := first.run(t, task)
	succeed(t, err)

	second := &loneWorker{}
	task.Resume = first.checkpointOf(first.rounds[0])
	done, _, err := second.run(t, task)
	succeed(t, err)
	expectEqual(t, numbersOf(second.rounds), []int{2, 3, 4})
	expectEqual(t, done.Last.Standing.Stopping, undisturbed.Last.Standing.Stopping)

	third := &loneWorker{}
	task.Resume = first.checkpointOf(append(first.rounds, *undisturbed.Last)...)
	done, _, err = third.run(t, task)
	succeed(t, err)
	expectEqual(t, []any{len(third.rounds), done.Last == nil, third.begin.Standing.Over}, []any{0, true, true})
	expectEqual(t, third.begin.Standing.Stopping, undisturbed.Last.Standing.Stopping)
}

func TestACheckpointOfOtherRowsOrSettingsIsRefused(t *testing.T) {
	first := &loneWorker{}
	_, _, err := first.run(t, stoppingTask(t))
	succeed(t, err)
	for change, c := range map[string]struct {
		params      job.Params
		fingerprint uint64
	}{
		"parameter max_depth":             {params: job.Params{"max_depth": 2}},
		`column "x" of the training data`: {fingerprint: 1},
	} {
		task := trainTask(t, c.params)
		task.Job.EarlyStopping = 2
		task.Resume = first.checkpointOf(first.rounds...)
		_, _, err := (&loneWorker{fingerprint: c.fingerprint}).run(t, task)
		if err == nil || !strings.HasPrefix(err.Error(), "saved: the checkpoint is from another job: "+change) {
			t.Errorf("with another %s: got %v", change, err)
		}
	}
}
