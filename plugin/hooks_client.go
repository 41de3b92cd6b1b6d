package plugin

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/plugin/internal/pb"
)

// describeHooks returns the input that tells the plugin which hooks there are, or nil if there are none.
func describeHooks(hooks job.Hooks) []byte {
	description := &pb.Hooks{Callback: hooks.Callback != nil}
	if hooks.Objective != nil {
		description.Objective = validUTF8(hooks.Objective.Name)
	}
	if m := hooks.Metric; m != nil {
		description.Metric = &pb.MetricHook{Name: validUTF8(m.Name), Maximize: m.Maximize, Margins: m.Margins, Whole: m.Whole != nil}
	}
	encoded, _ := proto.Marshal(description) // Valid text always encodes.
	if len(encoded) == 0 {
		return nil
	}
	return encoded
}

// answerer is the host's end of the questions of one call.
type answerer struct {
	hooks     job.Hooks
	questions <-chan []byte
	send      func(answer []byte) error
}

// serve answers questions until ctx ends or the stream breaks.
func (a answerer) serve(ctx context.Context) {
	for {
		question, err := a.next(ctx)
		if err != nil {
			return
		}
		answer, err := a.answer(ctx, question)
		if err != nil {
			answer = &pb.Answer{Error: validUTF8(err.Error())}
		}
		if a.reply(answer) != nil {
			return
		}
	}
}

func (a answerer) next(ctx context.Context) (*pb.Question, error) {
	select {
	case data := <-a.questions:
		question := &pb.Question{}
		_ = proto.Unmarshal(data, question) // One that is not understood is answered with an error.
		return question, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (a answerer) reply(answer *pb.Answer) error {
	data, err := proto.Marshal(answer)
	if err != nil {
		data, _ = proto.Marshal(&pb.Answer{Error: fmt.Sprintf("cannot send its result: %v", err)})
	}
	return a.send(data)
}

func (a answerer) answer(ctx context.Context, question *pb.Question) (*pb.Answer, error) {
	switch about := question.About.(type) {
	case *pb.Question_Gradients:
		grad, hess, err := a.hooks.Objective.Gradients(ctx, int(about.Gradients.Round), decodeRows(about.Gradients.Rows))
		return &pb.Answer{Grad: encodeFloats(grad), Hess: encodeFloats(hess)}, err
	case *pb.Question_Sums:
		sums, err := a.hooks.Metric.Sums(ctx, decodeRows(about.Sums))
		return &pb.Answer{Sums: sums}, err
	case *pb.Question_Value:
		value, err := a.hooks.Metric.Value(ctx, about.Value.Totals)
		return &pb.Answer{Value: value}, err
	case *pb.Question_Whole:
		values, err := a.hooks.Metric.Whole(ctx, decodeRows(about.Whole))
		return &pb.Answer{Values: encodeValues(values)}, err
	case *pb.Question_Round:
		return a.decide(ctx, decodeRound(about.Round))
	}
	return nil, errors.New("the host does not understand the question")
}

func (a answerer) decide(ctx context.Context, round job.Round) (*pb.Answer, error) {
	round.Model = func() ([]byte, error) {
		if err := a.reply(&pb.Answer{WantsModel: true}); err != nil {
			return nil, err
		}
		question, err := a.next(ctx)
		if len(question.GetModel()) == 0 {
			return nil, err
		}
		return question.GetModel(), nil
	}
	decision, err := a.hooks.Callback(ctx, round)
	if err != nil {
		return nil, err
	}
	changes, err := params.ParseChanges(decision.Params)
	return &pb.Answer{Stop: decision.Stop, Params: changes}, err
}
