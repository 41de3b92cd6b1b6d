package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/plugin/internal/pb"
)

// hostHooks returns hooks that pass each call on to the host, which has described its own in an input. That may be nil.
func (c call) hostHooks(description []byte) (hooks job.Hooks, err error) {
	var host pb.Hooks
	if err := proto.Unmarshal(description, &host); err != nil {
		return hooks, fault.Input("cannot read the hooks: %v", err)
	}
	if host.Objective != "" {
		hooks.Objective = &job.ObjectiveHook{Name: host.Objective, Gradients: c.askGradients}
	}
	if m := host.Metric; m != nil {
		hooks.Metric = &job.MetricHook{Name: m.Name, Maximize: m.Maximize, Margins: m.Margins}
		if m.Whole {
			hooks.Metric.Whole = c.askWhole
		} else {
			hooks.Metric.Sums = c.askSums
			hooks.Metric.Value = c.askValue
		}
	}
	if host.Callback {
		hooks.Callback = c.askDecision
	}
	return hooks, nil
}

func (c call) askGradients(ctx context.Context, round int, rows job.ScoredRows) (grad, hess []float32, err error) {
	margins := &pb.Margins{Round: int32(round), Rows: encodeRows(rows)}
	answer, err := c.ask(ctx, &pb.Question{About: &pb.Question_Gradients{Gradients: margins}})
	return decodeFloats(answer.GetGrad()), decodeFloats(answer.GetHess()), err
}

func (c call) askSums(ctx context.Context, rows job.ScoredRows) ([]float64, error) {
	answer, err := c.ask(ctx, &pb.Question{About: &pb.Question_Sums{Sums: encodeRows(rows)}})
	return answer.GetSums(), err
}

func (c call) askValue(ctx context.Context, totals []float64) (float64, error) {
	answer, err := c.ask(ctx, &pb.Question{About: &pb.Question_Value{Value: &pb.Totals{Totals: totals}}})
	return answer.GetValue(), err
}

func (c call) askWhole(ctx context.Context, rows job.ScoredRows) ([]job.MetricValue, error) {
	answer, err := c.ask(ctx, &pb.Question{About: &pb.Question_Whole{Whole: encodeRows(rows)}})
	return decodeValues(answer.GetValues()), err
}

func (c call) askDecision(ctx context.Context, round job.Round) (job.Decision, error) {
	answer, err := c.ask(ctx, &pb.Question{About: &pb.Question_Round{Round: encodeRound(round)}})
	for err == nil && answer.WantsModel {
		var model []byte
		if model, err = round.Model(); err == nil {
			answer, err = c.ask(ctx, &pb.Question{About: &pb.Question_Model{Model: model}})
		}
	}
	decision := job.Decision{Stop: answer.GetStop(), Params: job.Params{}}
	for name, value := range answer.GetParams() {
		decision.Params[name] = value
	}
	return decision, err
}

// ask sends the host a question, and waits for its answer. The job has read all its inputs by then, so the answer is next.
// ctx ends only with the job, so no other question follows one that it has cut short.
func (c call) ask(ctx context.Context, question *pb.Question) (*pb.Answer, error) {
	if size := proto.Size(question); size > math.MaxInt32/2 { // Gradients and hessians come back, for each score.
		return nil, fmt.Errorf("it would be sent %d MiB at once, and the limit is 1 GiB", size>>20)
	}
	encoded, err := proto.Marshal(question)
	if err != nil {
		return nil, err
	}
	if err := c.updates.Flush(ctx, 0); err != nil { // A full outbox could drop the question.
		return nil, err
	}
	c.updates.Post(0, func() error { return c.sendBytes(pb.Kind_KIND_QUESTION, 0, encoded) })

	answer := &pb.Answer{}
	received := make(chan error, 1)
	go func() {
		data, err := io.ReadAll(c.nextInput())
		if err == nil {
			err = proto.Unmarshal(data, answer)
		}
		received <- err
	}()
	select {
	case err = <-received:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if err == nil && answer.Error != "" {
		err = errors.New(answer.Error)
	}
	return answer, err
}
