package plugin

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/plugin/internal/pb"
)

// asEvaluator serves a call with the runner, if that is an Evaluator. Otherwise it answers as a plugin does that lacks the method.
func (s server) asEvaluator(stream grpc.BidiStreamingServer[pb.Request, pb.Update], serve func(call, Evaluator) error) error {
	evaluator, ok := s.runner.(Evaluator)
	if !ok {
		return status.Error(codes.Unimplemented, "its Runner is no Evaluator")
	}
	c, end := s.newCall(stream)
	defer end()
	return serve(c, evaluator)
}

func (s server) Evaluate(stream grpc.BidiStreamingServer[pb.Request, pb.Update]) error {
	return s.asEvaluator(stream, call.evaluate)
}

func (s server) CV(stream grpc.BidiStreamingServer[pb.Request, pb.Update]) error {
	return s.asEvaluator(stream, call.cv)
}

func (s server) Tune(stream grpc.BidiStreamingServer[pb.Request, pb.Update]) error {
	return s.asEvaluator(stream, call.tune)
}

func (c call) evaluate(evaluator Evaluator) error {
	task := EvalTask{OnEvent: c.postEvent}
	start, err := c.receiveStart(&task.Job)
	if err != nil {
		return c.fail(err)
	}
	blobs := map[pb.Kind]*[]byte{pb.Kind_KIND_MODEL: &task.Job.ModelBytes, pb.Kind_KIND_AGAINST: &task.Job.AgainstBytes}
	if err := c.receiveInputs(start.Inputs, blobs, []*job.Data{&task.Job.Data}); err != nil {
		return c.fail(err)
	}
	task.Rank = decodeRank(start.Rank)
	result, err := evaluator.Evaluate(c.ctx, task)
	return c.finish(nil, result, err)
}

func (c call) cv(evaluator Evaluator) error {
	task := CVTask{OnEvent: c.postEvent}
	start, err := c.receiveStart(&task.Job)
	if err != nil {
		return c.fail(err)
	}
	if task.Hooks, err = c.receiveTraining(start, &task.Job.Job, nil); err != nil {
		return c.fail(err)
	}
	task.Rank = decodeRank(start.Rank)
	result, err := evaluator.CV(c.ctx, task)
	return c.finish(nil, result, err)
}

func (c call) tune(evaluator Evaluator) error {
	task := TuneTask{OnEvent: c.postEvent, OnCheckpoint: c.postCheckpoint}
	start, err := c.receiveStart(&task.Job)
	if err != nil {
		return c.fail(err)
	}
	if task.Hooks, err = c.receiveTraining(start, &task.Job.Job, &task.Resume); err != nil {
		return c.fail(err)
	}
	task.Rank = decodeRank(start.Rank)
	result, err := evaluator.Tune(c.ctx, task)
	if result == nil {
		return c.finish(nil, nil, err)
	}
	return c.finish(result.Model, result, err)
}
