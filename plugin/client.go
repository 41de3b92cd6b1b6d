package plugin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"google.golang.org/grpc"

	"github.com/xgbrun/xgbrun/internal/data/frames"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/plugin/internal/pb"
)

type client struct{ rpc pb.RunnerClient }

func (c client) Describe(ctx context.Context) (Slot, error) {
	s, err := c.rpc.Describe(ctx, &pb.DescribeRequest{})
	return Slot{Version: s.GetVersion(), Library: s.GetLibrary(), Node: s.GetNode(), Cores: int(s.GetCores())}, fromStatus(ctx, err)
}

func (c client) StartTracker(ctx context.Context, options TrackerOptions) (Env, error) {
	env, err := c.rpc.StartTracker(ctx, &pb.TrackerOptions{Listen: options.Listen, Advertise: options.Advertise})
	return Env{Tracker: env.GetTracker(), Secret: env.GetSecret()}, fromStatus(ctx, err)
}

func (c client) RunRank(ctx context.Context, r job.Rank, task Task) (*job.Result, error) {
	return train(ctx, c.rpc.RunRank, task, &pb.Rank{
		Index: int32(r.Index), WorldSize: int32(r.WorldSize), Env: &pb.Env{Tracker: r.Tracker, Secret: r.Secret},
		Node: r.Node, Advertise: r.Advertise, Cores: int32(r.Cores),
	})
}

func (c client) Submit(ctx context.Context, task Task) (*job.Result, error) {
	return train(ctx, c.rpc.Submit, task, nil)
}

func train(ctx context.Context, method method, task Task, rank *pb.Rank) (*job.Result, error) {
	result := &job.Result{}
	e := &exchange{job: task.Job, start: &pb.Start{Rank: rank}, result: result, onEvent: task.OnEvent}
	e.addBytes(pb.Kind_KIND_MODEL, task.Job.InitModelBytes)
	e.addBytes(pb.Kind_KIND_CHECKPOINT, task.Resume)
	e.addSets(append([]job.Data{task.Job.Data}, task.Job.Valid...))
	err := e.run(ctx, method, func(output *pb.Output, data []byte) error {
		switch {
		case output.Kind == pb.Kind_KIND_MODEL:
			result.Model = data
		case output.Kind == pb.Kind_KIND_CHECKPOINT && task.OnCheckpoint != nil:
			task.OnCheckpoint(int(output.Round), data)
		}
		return nil
	})
	if err != nil && result.Model == nil {
		return nil, err
	}
	return result, err
}

func (c client) Predict(ctx context.Context, task PredictTask) (*job.PredictResult, error) {
	result := &job.PredictResult{}
	e := &exchange{job: task.Job, start: &pb.Start{}, result: result, onEvent: task.OnEvent}
	e.addBytes(pb.Kind_KIND_MODEL, task.Job.ModelBytes)
	e.addSets([]job.Data{task.Job.Data})
	err := e.run(ctx, c.rpc.Predict, func(output *pb.Output, data []byte) (err error) {
		if output.Kind == pb.Kind_KIND_PARTITION {
			var batch arrow.RecordBatch
			batch, err = frames.Whole(bytes.NewReader(data))
			result.Batches = append(result.Batches, batch)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

type method func(context.Context, ...grpc.CallOption) (grpc.BidiStreamingClient[pb.Request, pb.Update], error)

// exchange is the host's end of RunRank, Submit or Predict.
type exchange struct {
	job     any
	start   *pb.Start
	writers []func(context.Context, io.Writer) error // one for each of start.Inputs
	result  any
	onEvent func(job.Event)
}

func (e *exchange) add(input *pb.Input, write func(context.Context, io.Writer) error) {
	e.start.Inputs = append(e.start.Inputs, input)
	e.writers = append(e.writers, write)
}

func (e *exchange) addBytes(kind pb.Kind, data []byte) {
	if data != nil {
		e.add(&pb.Input{Kind: kind}, func(_ context.Context, w io.Writer) error { return writeBytes(data)(w) })
	}
}

func (e *exchange) addSets(sets []job.Data) {
	for s, set := range sets {
		for _, p := range set.Frame {
			info := p.Info()
			input := &pb.Input{Kind: pb.Kind_KIND_PARTITION, Set: int32(s), Name: validUTF8(info.Name)}
			e.add(input, func(ctx context.Context, w io.Writer) error {
				return frames.Encode(w, info.Schema, p.Read(ctx, frames.Columns(info.Schema), 0, info.Rows()))
			})
		}
		for _, reader := range set.Readers {
			e.add(&pb.Input{Kind: pb.Kind_KIND_PARTITION, Set: int32(s)}, func(_ context.Context, w io.Writer) error {
				return frames.Encode(w, reader.Schema(), batchesOf(reader))
			})
		}
	}
}

// batchesOf yields a reader's batches, and then its error if it has one.
func batchesOf(reader array.RecordReader) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for reader.Next() {
			if !yield(reader.RecordBatch(), nil) {
				return
			}
		}
		if err := reader.Err(); err != nil {
			yield(nil, err)
		}
	}
}

// run makes the call: it sends the inputs, and meanwhile receives the updates. It returns only when it has stopped
// reading the inputs.
func (e *exchange) run(ctx context.Context, method method, onOutput func(*pb.Output, []byte) error) error {
	text, err := json.Marshal(e.job)
	if err != nil {
		return fault.Input("cannot send the job: %v", err)
	}
	e.start.Job = string(text)
	callCtx, cancel := context.WithCancelCause(ctx)
	var sending sync.WaitGroup
	defer sending.Wait()
	defer cancel(nil)
	stream, err := method(callCtx)
	if err != nil {
		return fromStatus(ctx, err)
	}
	sending.Go(func() {
		if err := e.send(callCtx, stream); err != nil {
			cancel(err)
		}
	})
	err = e.receive(stream, onOutput)
	if typed, ok := errors.AsType[*job.Error](err); ok {
		return typed
	}
	if sendErr := context.Cause(callCtx); err != nil && sendErr != nil && ctx.Err() == nil {
		return &job.Error{Kind: job.ErrorInput, Message: "cannot send the data: " + sendErr.Error(), Err: sendErr}
	}
	return fromStatus(ctx, err)
}

// send sends the start and then each input. It returns an error if an input cannot be read, but not if the stream
// breaks: receive reports that, with the cause.
func (e *exchange) send(ctx context.Context, stream grpc.BidiStreamingClient[pb.Request, pb.Update]) error {
	broken := stream.Send(&pb.Request{Message: &pb.Request_Start{Start: e.start}}) != nil
	if broken {
		return nil
	}
	sendChunk := func(chunk *pb.Chunk) error {
		err := stream.Send(&pb.Request{Message: &pb.Request_Chunk{Chunk: chunk}})
		broken = err != nil
		return err
	}
	for _, write := range e.writers {
		err := sendChunks(func(w io.Writer) error { return write(ctx, w) }, sendChunk)
		if broken {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return stream.CloseSend()
}

// receive handles updates until the result or an error arrives. It calls onOutput for each other output, once it is whole.
func (e *exchange) receive(stream grpc.BidiStreamingClient[pb.Request, pb.Update], onOutput func(*pb.Output, []byte) error) error {
	var data []byte // the chunks so far of the current output
	for {
		update, err := stream.Recv()
		if err != nil {
			return err
		}
		switch m := update.Message.(type) {
		case *pb.Update_Error:
			return decodeError(m.Error)
		case *pb.Update_Event:
			var event job.Event
			if err := json.Unmarshal([]byte(m.Event), &event); err != nil {
				return err
			}
			if e.onEvent != nil {
				e.onEvent(event)
			}
		case *pb.Update_Output:
			data = append(data, m.Output.Chunk.GetData()...)
			if !m.Output.Chunk.GetLast() {
				continue
			}
			if m.Output.Kind == pb.Kind_KIND_RESULT {
				return json.Unmarshal(data, e.result)
			}
			if err := onOutput(m.Output, data); err != nil {
				return err
			}
			data = nil
		}
	}
}
