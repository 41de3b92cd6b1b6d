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

func (c client) RunRank(ctx context.Context, rank job.Rank, task Task) (*job.Result, error) {
	return train(ctx, c.rpc.RunRank, task, &rank)
}

func (c client) Submit(ctx context.Context, task Task) (*job.Result, error) {
	return train(ctx, c.rpc.Submit, task, nil)
}

func train(ctx context.Context, method method, task Task, rank *job.Rank) (*job.Result, error) {
	result := &job.Result{}
	e := newExchange(task.Job, rank, result, task.OnEvent)
	e.addTraining(task.Job, task.Resume, task.Hooks)
	err := e.run(ctx, method, takeTraining(&result.Model, task.OnCheckpoint))
	if err != nil && result.Model == nil {
		return nil, err
	}
	return result, err
}

func (c client) Tune(ctx context.Context, task TuneTask) (*job.TuneResult, error) {
	result := &job.TuneResult{}
	e := newExchange(task.Job, task.Rank, result, task.OnEvent)
	e.addTraining(task.Job.Job, task.Resume, task.Hooks)
	err := e.run(ctx, c.rpc.Tune, takeTraining(&result.Model, task.OnCheckpoint))
	if err != nil && result.Model == nil {
		return nil, err
	}
	return result, err
}

// takeTraining handles the outputs of a job that makes a model. onCheckpoint may be nil.
func takeTraining(model *[]byte, onCheckpoint func(round int, data []byte)) func(*pb.Output, []byte) error {
	return func(output *pb.Output, data []byte) error {
		switch {
		case output.Kind == pb.Kind_KIND_MODEL:
			*model = data
		case output.Kind == pb.Kind_KIND_CHECKPOINT && onCheckpoint != nil:
			onCheckpoint(int(output.Round), data)
		}
		return nil
	}
}

func (c client) CV(ctx context.Context, task CVTask) (*job.CVResult, error) {
	result := &job.CVResult{}
	e := newExchange(task.Job, task.Rank, result, task.OnEvent)
	e.addTraining(task.Job.Job, nil, task.Hooks)
	if err := e.run(ctx, c.rpc.CV, ignoreOutput); err != nil {
		return nil, err
	}
	return result, nil
}

func (c client) Evaluate(ctx context.Context, task EvalTask) (*job.EvalResult, error) {
	result := &job.EvalResult{}
	e := newExchange(task.Job, task.Rank, result, task.OnEvent)
	e.addBytes(pb.Kind_KIND_MODEL, task.Job.ModelBytes)
	e.addBytes(pb.Kind_KIND_AGAINST, task.Job.AgainstBytes)
	e.addSets([]job.Data{task.Job.Data})
	if err := e.run(ctx, c.rpc.Evaluate, ignoreOutput); err != nil {
		return nil, err
	}
	return result, nil
}

func ignoreOutput(*pb.Output, []byte) error { return nil }

func (c client) Predict(ctx context.Context, task PredictTask) (*job.PredictResult, error) {
	result := &job.PredictResult{}
	e := newExchange(task.Job, nil, result, task.OnEvent)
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

// exchange is the host's end of a call that runs a job.
type exchange struct {
	job     any
	start   *pb.Start
	writers []func(context.Context, io.Writer) error // one for each of start.Inputs
	result  any
	onEvent func(job.Event)
	// questions, which is nil without hooks, has room for the one that may be open.
	hooks     job.Hooks
	questions chan []byte
}

// newExchange prepares a call whose result is decoded into result. rank is nil for a whole job.
func newExchange(j any, rank *job.Rank, result any, onEvent func(job.Event)) *exchange {
	return &exchange{job: j, start: &pb.Start{Rank: encodeRank(rank)}, result: result, onEvent: onEvent}
}

// addTraining adds the inputs of a job that trains. resume may be nil.
func (e *exchange) addTraining(j job.Job, resume []byte, hooks job.Hooks) {
	if description := describeHooks(hooks); description != nil {
		e.addBytes(pb.Kind_KIND_HOOKS, description)
		e.hooks = hooks
		e.questions = make(chan []byte, 1)
	}
	e.addBytes(pb.Kind_KIND_MODEL, j.InitModelBytes)
	e.addBytes(pb.Kind_KIND_CHECKPOINT, resume)
	e.addSets(append([]job.Data{j.Data}, j.Valid...))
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

// send sends the start, each input, and then any answers. It returns an error if an input cannot be read, but not if the
// stream breaks: receive reports that, with the cause.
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
	if e.questions != nil {
		send := func(answer []byte) error { return sendChunks(writeBytes(answer), sendChunk) }
		answerer{hooks: e.hooks, questions: e.questions, send: send}.serve(ctx)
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
			if m.Output.Kind == pb.Kind_KIND_QUESTION {
				e.questions <- data
			} else if err := onOutput(m.Output, data); err != nil {
				return err
			}
			data = nil
		}
	}
}
