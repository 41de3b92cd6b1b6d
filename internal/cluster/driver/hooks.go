package driver

import (
	"context"
	"fmt"
	"slices"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

// answer has the caller's hooks answer a question. An error goes back to the worker, and fails the job from there.
// That way all ranks of a scheduler end alike, and none takes it for a loss.
func (d *driver) answer(ctx context.Context, question protocol.Question) protocol.Answer {
	answer, hook, err := d.callHook(ctx, question)
	if err == nil {
		return answer
	}
	d.hookErr = err
	failure := fault.Failed("%s failed: %v", hook, err)
	if fault.IsInput(err) {
		failure = fault.Input("%s: %v", hook, err)
	}
	return protocol.Answer{Err: failure}
}

// callHook also returns what messages call the hook.
func (d *driver) callHook(ctx context.Context, question protocol.Question) (answer protocol.Answer, hook string, err error) {
	switch question := question.(type) {
	case protocol.AskDecision:
		answer, err = d.decide(ctx, question)
		return answer, "the callback", err
	case protocol.AskGradients:
		answer.Grad, answer.Hess, err = d.Hooks.Objective.Gradients(ctx, question.Round, question.Rows.ForHook())
		if want := len(question.Rows.Scores); err == nil && (len(answer.Grad) != want || len(answer.Hess) != want) {
			err = fmt.Errorf("it gave %d gradients and %d hessians for %d margins", len(answer.Grad), len(answer.Hess), want)
		}
		return answer, fmt.Sprintf("the objective %q", d.Hooks.Objective.Name), err
	}

	metric := d.Hooks.Metric
	switch question := question.(type) {
	case protocol.AskSums:
		answer.Sums, err = metric.Sums(ctx, question.Rows.ForHook())
	case protocol.AskValue:
		answer.Values = []job.MetricValue{{Name: metric.Name}}
		answer.Values[0].Value, err = metric.Value(ctx, question.Totals)
	case protocol.AskWhole:
		answer.Values, err = metric.Whole(ctx, question.Rows.ForHook())
		unnamed := slices.ContainsFunc(answer.Values, func(v job.MetricValue) bool { return v.Name == "" })
		if err == nil && (len(answer.Values) == 0 || unnamed) {
			err = fault.Input("it must give at least one value, and a name for each")
		}
	}
	return answer, fmt.Sprintf("the metric %q", metric.Name), err
}

func (d *driver) decide(ctx context.Context, question protocol.AskDecision) (protocol.Answer, error) {
	round := job.Round{
		Number: question.Number, InitialRounds: question.InitialRounds, Last: question.Last, Metrics: question.Metrics,
		Model: func() ([]byte, error) { return d.Model.After(question.Number) },
	}
	decision, err := d.Hooks.Callback(ctx, round)
	if err != nil {
		return protocol.Answer{}, err
	}
	changes, err := params.ParseChanges(decision.Params)
	return protocol.Answer{Stop: decision.Stop, Params: changes}, err
}
