package plugin

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// fakeEvaluator answers with the functions that a test gives it.
type fakeEvaluator struct {
	fakeRunner
	evaluate func(EvalTask) (*job.EvalResult, error)
	cv       func(CVTask) (*job.CVResult, error)
	tune     func(TuneTask) (*job.TuneResult, error)
}

func (f fakeEvaluator) Evaluate(_ context.Context, task EvalTask) (*job.EvalResult, error) {
	return f.evaluate(task)
}

func (f fakeEvaluator) CV(_ context.Context, task CVTask) (*job.CVResult, error) { return f.cv(task) }

func (f fakeEvaluator) Tune(_ context.Context, task TuneTask) (*job.TuneResult, error) {
	return f.tune(task)
}

// wholeAndRank has the two ways to run a job.
var wholeAndRank = []*job.Rank{nil, {Index: 1, WorldSize: 2, Tracker: "node-a:9", Secret: "secret"}}

func dataOf(values ...int64) job.Data { return job.Data{Frame: partition.FrameOf(numbers(values...))} }

func TestEvaluateGetsBothModelsAndTheRows(t *testing.T) {
	want := &job.EvalResult{
		Rows: 2, Metrics: job.MetricValues{"auc": 0.75}, Summary: job.Summary{Metrics: job.Metrics{}},
		Against: &job.Comparison{
			Metrics: job.MetricValues{"auc": 0.5}, Difference: map[string]job.Difference{"auc": {Value: 0.25, Low: 0.1, High: 0.4}},
		},
	}
	for _, rank := range wholeAndRank {
		host, _ := connect(t, fakeEvaluator{evaluate: func(task EvalTask) (*job.EvalResult, error) {
			expect(t, "rank", task.Rank, rank)
			expect(t, "models", []string{string(task.Job.ModelBytes), string(task.Job.AgainstBytes)}, []string{"new", "old"})
			expect(t, "segments", task.Job.By, []string{"n"})
			parts, err := receiveAll(task.Job.Data)
			expect(t, "partitions", parts, []received{{0, "partition 0", []int64{1, 2}}})
			return want, err
		}})
		j := job.EvalJob{ModelBytes: []byte("new"), AgainstBytes: []byte("old"), By: []string{"n"}, Data: dataOf(1, 2)}
		got, err := host.Evaluate(t.Context(), EvalTask{Job: j, Rank: rank})
		expect(t, "error", err, nil)
		expect(t, "result", got, want)
	}
}

func TestCVGetsItsFoldsAndTheRows(t *testing.T) {
	want := &job.CVResult{Folds: 3, Candidates: []job.Candidate{{BestRound: 4}}, Summary: job.Summary{Metrics: job.Metrics{}}}
	for _, rank := range wholeAndRank {
		host, _ := connect(t, fakeEvaluator{cv: func(task CVTask) (*job.CVResult, error) {
			expect(t, "rank", task.Rank, rank)
			expect(t, "job", fmt.Sprint(task.Job.Folds, " ", string(task.Job.InitModelBytes)), "3 first")
			parts, err := receiveAll(task.Job.Data)
			expect(t, "partitions", parts, []received{{0, "partition 0", []int64{1, 2}}})
			task.OnEvent(job.Event{Kind: job.EventFold})
			return want, err
		}})
		var seen []job.EventKind
		got, err := host.CV(t.Context(), CVTask{
			Job: job.CVJob{Folds: 3, Job: job.Job{Data: dataOf(1, 2), InitModelBytes: []byte("first")}}, Rank: rank,
			OnEvent: func(e job.Event) { seen = append(seen, e.Kind) },
		})
		expect(t, "error", err, nil)
		expect(t, "result", got, want)
		expect(t, "events", seen, []job.EventKind{job.EventFold})
	}
}

func TestTuneTakesAndGivesCheckpoints(t *testing.T) {
	for _, rank := range wholeAndRank {
		host, _ := connect(t, fakeEvaluator{tune: func(task TuneTask) (*job.TuneResult, error) {
			expect(t, "rank", task.Rank, rank)
			expect(t, "search", task.Job.Search, map[string][]any{"eta": {"0.01..0.3:log"}})
			parts, err := receiveAll(task.Job.Data, task.Job.Valid[0])
			expect(t, "partitions", parts, []received{{0, "partition 0", []int64{1, 2}}, {1, "partition 0", []int64{3}}})
			task.OnCheckpoint(9, append(task.Resume, " and more"...))
			return &job.TuneResult{Model: []byte("best"), Best: job.BestTrial{Number: 4}}, err
		}})
		var kept string
		training := job.Job{Data: dataOf(1, 2), Valid: []job.Data{dataOf(3)}}
		got, err := host.Tune(t.Context(), TuneTask{
			Job: job.TuneJob{Job: training, Search: map[string][]any{"eta": job.LogRange(0.01, 0.3)}}, Rank: rank, Resume: []byte("some"),
			OnCheckpoint: func(round int, data []byte) { kept = fmt.Sprint(round, " ", string(data)) },
		})
		expect(t, "error", err, nil)
		expect(t, "result", fmt.Sprint(got.Best.Number, " ", string(got.Model)), "4 best")
		expect(t, "checkpoint", kept, "9 some and more")
	}
}

func TestABestModelThatCannotBeSavedStillComesBack(t *testing.T) {
	host, _ := connect(t, fakeEvaluator{tune: func(TuneTask) (*job.TuneResult, error) {
		return &job.TuneResult{Model: []byte("best")}, &job.Error{Kind: job.ErrorFailed, Message: "the disk is full"}
	}})
	got, err := host.Tune(t.Context(), TuneTask{})
	expect(t, "message", errorOfKind(t, err, job.ErrorFailed).Message, "the disk is full")
	expect(t, "model", string(got.Model), "best")
}

func TestAPluginThatOnlyTrainsRefusesTheOtherJobs(t *testing.T) {
	host, _ := connect(t, fakeRunner{train: func(context.Context, *job.Rank, Task) (*job.Result, error) {
		t.Error("it trained")
		return &job.Result{}, nil
	}})
	_, evalErr := host.Evaluate(t.Context(), EvalTask{})
	_, cvErr := host.CV(t.Context(), CVTask{})
	_, tuneErr := host.Tune(t.Context(), TuneTask{Rank: wholeAndRank[1]})
	for _, err := range []error{evalErr, cvErr, tuneErr} {
		if message := errorOfKind(t, err, job.ErrorFailed).Message; !strings.Contains(message, "cannot run this kind of job") {
			t.Errorf("got %q", message)
		}
	}
}
