package protocol

import (
	"context"
	"encoding/gob"
	"sync"

	"github.com/xgbrun/xgbrun/job"
)

// This file has the questions that a worker or the coordinator puts to the job.Hooks of its driver.

func init() {
	for _, message := range []any{AskGradients{}, AskSums{}, AskValue{}, AskWhole{}, AskDecision{}, Answer{}} {
		gob.Register(message)
	}
}

// Hooks says which of job.Hooks the drivers have.
type Hooks struct {
	// Objective says that the job's CustomObjective is a hook.
	Objective bool
	// Metric, if it has a name, is the last of the job's CustomMetrics.
	Metric   HookMetric
	Callback bool
}

// HookMetric describes a job.MetricHook.
type HookMetric struct {
	Name string
	// With neither Maximize nor Minimize, the name decides.
	Maximize, Minimize bool
	Margins, Whole     bool
}

// HookMetricOf returns the description of a hook.
func HookMetricOf(hook *job.MetricHook) HookMetric {
	m := HookMetric{Name: hook.Name, Margins: hook.Margins, Whole: hook.Whole != nil}
	if hook.Maximize != nil {
		m.Maximize = *hook.Maximize
		m.Minimize = !*hook.Maximize
	}
	return m
}

// Question is one of the five types below. The driver replies to each with an Answer.
type Question interface{ isQuestion() }

func (AskGradients) isQuestion() {}
func (AskSums) isQuestion()      {}
func (AskValue) isQuestion()     {}
func (AskWhole) isQuestion()     {}
func (AskDecision) isQuestion()  {}

// AskGradients comes from any worker, and gets Grad and Hess.
type AskGradients struct {
	Round int
	Rows  ScoredRows
}

// AskSums comes from any worker, and gets Sums.
type AskSums struct{ Rows ScoredRows }

// AskValue comes from the coordinator, and gets one of Values.
type AskValue struct{ Totals []float64 }

// AskWhole comes from the coordinator, and gets Values.
type AskWhole struct{ Rows ScoredRows }

// AskDecision comes from the coordinator once the driver has the rounds, and gets Stop and Params. It is as job.Round.
type AskDecision struct {
	Number, InitialRounds int
	Last                  bool
	Metrics               []job.SetMetrics
}

// Answer has the fields that its Question names, or else Err.
type Answer struct {
	Err        *job.Error
	Grad, Hess Floats
	Sums       []float64
	Values     []job.MetricValue
	Stop       bool
	// Params has main names rather than aliases.
	Params map[string]string
}

// ScoredRows is a job.ScoredRows that is quick to send.
type ScoredRows struct {
	Scores                Floats
	Outputs               int
	Labels                []Floats
	Lower, Upper, Weights Floats
	Queries               []uint32
}

// Append adds the rows that follow. The zero value has none.
func (r *ScoredRows) Append(more ScoredRows) {
	if len(more.Scores) == 0 {
		return
	}
	if r.Labels == nil {
		r.Labels = make([]Floats, len(more.Labels))
	}
	for i, column := range more.Labels {
		r.Labels[i] = append(r.Labels[i], column...)
	}
	r.Outputs = more.Outputs
	r.Scores = append(r.Scores, more.Scores...)
	r.Lower = append(r.Lower, more.Lower...)
	r.Upper = append(r.Upper, more.Upper...)
	r.Weights = append(r.Weights, more.Weights...)
	r.Queries = append(r.Queries, more.Queries...)
}

// ForHook returns the rows as a hook gets them.
func (r ScoredRows) ForHook() job.ScoredRows {
	rows := job.ScoredRows{Scores: r.Scores, Outputs: r.Outputs, Lower: r.Lower, Upper: r.Upper, Weights: r.Weights, Queries: r.Queries}
	for _, column := range r.Labels {
		rows.Labels = append(rows.Labels, column)
	}
	return rows
}

// Asker pairs the questions of one process with their answers, by letting only one be open at a time.
type Asker struct {
	turn    sync.Mutex
	answers chan Answer
}

// NewAsker returns one without an open question.
func NewAsker() *Asker { return &Asker{answers: make(chan Answer, 1)} }

// Ask sends a question and waits for its answer. Once ctx has ended, no further question may be asked.
func (a *Asker) Ask(ctx context.Context, send func(message any), question Question) (Answer, error) {
	a.turn.Lock()
	defer a.turn.Unlock()
	send(question)
	select {
	case answer := <-a.answers:
		if answer.Err != nil {
			return answer, answer.Err
		}
		return answer, nil
	case <-ctx.Done():
		return Answer{}, context.Cause(ctx)
	}
}

// Handle takes a message of the driver's, and reports whether it was an Answer.
func (a *Asker) Handle(message any) bool {
	answer, isAnswer := message.(Answer)
	if isAnswer {
		a.answers <- answer
	}
	return isAnswer
}
