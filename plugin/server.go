package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/grpc"

	"github.com/xgbrun/xgbrun/internal/data/frames"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/transport/chunks"
	"github.com/xgbrun/xgbrun/internal/transport/outbox"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/plugin/internal/pb"
)

type server struct {
	pb.UnimplementedRunnerServer
	runner Runner
	// stopping ends when the plugin is told to stop.
	stopping context.Context
}

func (s server) Describe(ctx context.Context, _ *pb.DescribeRequest) (*pb.Slot, error) {
	slot, err := s.runner.Describe(ctx)
	return &pb.Slot{Version: slot.Version, Library: slot.Library, Node: slot.Node, Cores: int32(slot.Cores)}, toStatus(err)
}

func (s server) StartTracker(ctx context.Context, options *pb.TrackerOptions) (*pb.Env, error) {
	env, err := s.runner.StartTracker(ctx, TrackerOptions{Listen: options.Listen, Advertise: options.Advertise})
	return &pb.Env{Tracker: env.Tracker, Secret: env.Secret}, toStatus(err)
}

// call is the plugin's end of a call that runs a job.
type call struct {
	grpc.BidiStreamingServer[pb.Request, pb.Update]
	// ctx is the job's. It ends when the call does, or when stopping does.
	ctx, stopping context.Context
	// updates holds the events and checkpoints that the host has not read yet.
	updates *outbox.Outbox
}

func (s server) newCall(stream grpc.BidiStreamingServer[pb.Request, pb.Update]) (c call, end func()) {
	ctx, cancel := context.WithCancelCause(stream.Context())
	stopWatching := context.AfterFunc(s.stopping, func() { cancel(context.Cause(s.stopping)) })
	c = call{BidiStreamingServer: stream, ctx: ctx, stopping: s.stopping}
	c.updates = outbox.New(func(dropped int) error {
		message := fmt.Sprintf("%d events were dropped here, because the plugin's host did not read them in time", dropped)
		text, _ := json.Marshal(job.Event{Kind: job.EventWarning, Message: message}) // Text always encodes.
		return c.sendEvent(text)
	})
	return c, func() {
		stopWatching()
		cancel(nil)
	}
}

func (s server) RunRank(stream grpc.BidiStreamingServer[pb.Request, pb.Update]) error {
	c, end := s.newCall(stream)
	defer end()
	return c.train(func(rank *job.Rank, task Task) (*job.Result, error) {
		if rank == nil {
			return nil, fault.Input("RunRank needs a rank")
		}
		return s.runner.RunRank(c.ctx, *rank, task)
	})
}

func (s server) Submit(stream grpc.BidiStreamingServer[pb.Request, pb.Update]) error {
	c, end := s.newCall(stream)
	defer end()
	return c.train(func(rank *job.Rank, task Task) (*job.Result, error) {
		if rank != nil {
			return nil, fault.Input("Submit takes no rank")
		}
		return s.runner.Submit(c.ctx, task)
	})
}

func (c call) train(run func(*job.Rank, Task) (*job.Result, error)) error {
	task := Task{OnEvent: c.postEvent, OnCheckpoint: c.postCheckpoint}
	start, err := c.receiveStart(&task.Job)
	if err != nil {
		return c.fail(err)
	}
	if task.Hooks, err = c.receiveTraining(start, &task.Job, &task.Resume); err != nil {
		return c.fail(err)
	}
	result, err := run(decodeRank(start.Rank), task)
	if result == nil {
		return c.finish(nil, nil, err)
	}
	return c.finish(result.Model, result, err)
}

// finish sends what is left of a job that has ended. A model is sent even with an error, such as one in saving it.
func (c call) finish(model []byte, result any, jobErr error) error {
	if err := c.flush(); err != nil {
		return err
	}
	if model != nil {
		if err := c.sendBytes(pb.Kind_KIND_MODEL, 0, model); err != nil {
			return err
		}
	}
	if jobErr != nil {
		return c.fail(jobErr)
	}
	return c.sendResult(result)
}

func (s server) Predict(stream grpc.BidiStreamingServer[pb.Request, pb.Update]) error {
	c, end := s.newCall(stream)
	defer end()
	task := PredictTask{OnEvent: c.postEvent}
	start, err := c.receiveStart(&task.Job)
	if err != nil {
		return c.fail(err)
	}
	blobs := map[pb.Kind]*[]byte{pb.Kind_KIND_MODEL: &task.Job.ModelBytes}
	if err := c.receiveInputs(start.Inputs, blobs, []*job.Data{&task.Job.Data}); err != nil {
		return c.fail(err)
	}
	result, err := s.runner.Predict(c.ctx, task)
	if err := c.flush(); err != nil {
		return err
	}
	if err != nil {
		return c.fail(err)
	}
	for _, batch := range result.Batches {
		err := c.sendOutput(pb.Kind_KIND_PARTITION, 0, func(w io.Writer) error {
			return frames.Encode(w, batch.Schema(), func(yield func(arrow.RecordBatch, error) bool) { yield(batch, nil) })
		})
		if err != nil {
			return c.fail(err)
		}
	}
	return c.sendResult(result)
}

func (c call) postEvent(event job.Event) {
	if text, err := json.Marshal(event); err == nil {
		c.updates.Post(len(text), func() error { return c.sendEvent(text) })
	}
}

func (c call) postCheckpoint(round int, data []byte) {
	c.updates.PostSnapshot(len(data), func() error { return c.sendBytes(pb.Kind_KIND_CHECKPOINT, round, data) })
}

// flush waits until the host has all events and checkpoints. The job is over by then, and giving up would only lose its
// result, so it waits as long as the host keeps the call open.
func (c call) flush() error { return c.updates.Flush(c.Context(), 0) }

func (c call) sendEvent(text []byte) error {
	return c.Send(&pb.Update{Message: &pb.Update_Event{Event: string(text)}})
}

func (c call) sendOutput(kind pb.Kind, round int, write func(io.Writer) error) error {
	return sendChunks(write, func(chunk *pb.Chunk) error {
		return c.Send(&pb.Update{Message: &pb.Update_Output{Output: &pb.Output{Kind: kind, Round: int32(round), Chunk: chunk}}})
	})
}

func (c call) sendBytes(kind pb.Kind, round int, data []byte) error {
	return c.sendOutput(kind, round, writeBytes(data))
}

func (c call) sendResult(result any) error {
	return c.sendOutput(pb.Kind_KIND_RESULT, 0, func(w io.Writer) error { return json.NewEncoder(w).Encode(result) })
}

// fail sends an error in full, and returns it as the call's status.
func (c call) fail(err error) error {
	if c.stopping.Err() != nil && fault.From(err).Kind == job.ErrorCancelled { // The host has not cancelled, so it should retry.
		err = fault.Lost("the plugin was stopped: %v", context.Cause(c.stopping))
	}
	// If this cannot be sent, the status still has the kind and the text.
	_ = c.Send(&pb.Update{Message: &pb.Update_Error{Error: encodeError(fault.From(err))}})
	return toStatus(err)
}

// sendChunks sends what write writes, and then an empty chunk that is marked as the last.
func sendChunks(write func(io.Writer) error, send func(*pb.Chunk) error) error {
	// Each chunk is a copy, since gRPC may look at a message after Send has returned.
	if err := chunks.Write(write, func(data []byte) error { return send(&pb.Chunk{Data: slices.Clone(data)}) }); err != nil {
		return err
	}
	return send(&pb.Chunk{Last: true})
}

func writeBytes(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}
