package coordinator

import (
	"context"
	"math"
	"runtime/debug"
	"slices"
	"time"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// The time between checkpoints is this multiple of what the last one took, and at least checkpointGap.
const (
	checkpointRatio = 125
	checkpointGap   = 200 * time.Millisecond
)

// boost leads the rounds. Every rank confirms each, because libxgboost can report
// success on one whose peer died.
func (t *training) boost() (done protocol.Done, err error) {
	stopping := t.stopping()
	over := func() bool { return stopping.Rounds == t.task.Job.Rounds || stopping.Stopped() }
	record := func(metrics job.Metrics) {
		t.state.History = append(t.state.History, metrics)
		stopping.Observe(metrics[t.sets[len(t.sets)-1].Name][stopping.Metric])
	}
	if resume := t.task.Resume; resume != nil {
		t.state.Model = resume.Model
		for i := 0; i < resume.Round() && !over(); i++ {
			record(resume.History[i])
		}
	}

	var due time.Time
	for !over() {
		metrics, err := t.round()
		if err != nil {
			return done, err
		}
		record(metrics)
		t.phase("boost")
		event := job.Event{Kind: job.EventRound, Round: stopping.Rounds, Metrics: metrics}
		if over() {
			done.Events, done.Final = []job.Event{event}, &t.state
			if err := t.confirmModel(true); err != nil {
				return done, err
			}
			break
		}
		t.emit(event)
		if start := time.Now(); start.After(due) {
			if err := t.checkpoint(); err != nil {
				return done, err
			}
			due = time.Now().Add(max(checkpointRatio*time.Since(start), checkpointGap))
			t.phase("checkpoint")
		}
	}

	done.History = t.state.History
	done.Summary = job.Summary{Rounds: stopping.Rounds, BestRound: stopping.Best, Metrics: done.History[stopping.Best-1]}
	done.Model, err = t.recipe.Finish(t.state.Model, stopping)
	t.phase("report")
	return done, err
}

func (t *training) round() (job.Metrics, error) {
	rounds, err := askAll[protocol.Round](t.group, t.working, protocol.Boost{})
	if err != nil {
		return nil, err
	}
	metrics := job.Metrics{}
	for v, set := range t.sets[1:] {
		values := map[string]float64{}
		for i, round := range rounds {
			if !slices.EqualFunc(round.Metrics[v], rounds[0].Metrics[v], sameMetric) {
				return nil, t.diverged(i, "metrics")
			}
		}
		for _, m := range rounds[0].Metrics[v] {
			values[m.Name] = m.Value
		}
		if t.areas != nil {
			var scores []float32
			for _, round := range rounds {
				scores = append(scores, round.Scores[v]...)
			}
			areas := t.areas[v].Compute(scores, t.recipe.Areas())
			for _, name := range t.recipe.Areas() {
				values[name] = areas[name]
			}
		}
		if err := t.combineCustom(values, rounds, v); err != nil {
			return nil, err
		}
		metrics[set.Name] = values
	}
	return metrics, nil
}

func sameMetric(a, b cgo.Metric) bool {
	return a == b || (math.IsNaN(a.Value) && math.IsNaN(b.Value))
}

// diverged is a loss: it is what a collective that failed silently leaves behind.
func (t *training) diverged(i int, what string) error {
	return fault.Lost("%v and %v have different %s", t.working[0], t.working[i], what)
}

// confirmModel fetches the model, and accepts it only if all ranks have the same.
func (t *training) confirmModel(last bool) error {
	saved, err := ask[protocol.Saved](t.group, t.working, func(i int) any { return protocol.Save{Send: i == 0, Last: last} })
	if err != nil {
		return err
	}
	for i := range saved {
		if t.working[i].Usage = &saved[i].Usage; saved[i].Hash != saved[0].Hash {
			return t.diverged(i, "models")
		}
	}
	var known bool
	if t.state.Model, known = t.twins.Narrow(saved[0].Model); !known {
		return fault.Failed("this version of libxgboost stores its trees in a form that xgbrun does not know")
	}
	return nil
}

func (t *training) checkpoint() error {
	if err := t.confirmModel(false); err != nil {
		return err
	}
	// Each step on the model's way leaves copies of it, and rounds make too little garbage to get them collected.
	debug.FreeOSMemory()
	defer debug.FreeOSMemory()
	if err := t.Driver.Send(t.state); err != nil {
		return err
	}
	select {
	case reply := <-t.Replies:
		if verdict, over := reply.(protocol.Verdict); over {
			t.verdict = &verdict
			return verdict.Err
		}
		return nil
	case <-t.ctx.Done():
		return context.Cause(t.ctx)
	}
}
