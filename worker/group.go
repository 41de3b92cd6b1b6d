package worker

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// Function is what xgbrun.Call runs on every worker. The driver gets what it
// returns. If it fails on one worker, all are killed: ctx gives no time to clean up.
type Function func(ctx context.Context, g *Group, argument []byte) ([]byte, error)

// Group is a Function's view of the job.
//
// Allreduce, Broadcast, and the Booster's Update and Eval are collectives: every
// worker must make the same calls in the same order, one at a time.
type Group struct {
	// Worker is this worker's placement, threads and number of rows.
	job.Worker
	// Matrix holds this worker's share of the job's Data, with the categories and
	// bins that all have agreed on. Valid has one for each validation set. Booster
	// is ready to train on them, with the job's parameters. All are nil if the job names no label.
	Matrix  *cgo.Matrix
	Valid   []*cgo.Matrix
	Booster *cgo.Booster

	worker  *worker
	library *cgo.Thread
	request protocol.InvokeRequest
}

// invoke runs a function, with the matrices and the booster if there are any.
func (w *worker) invoke(request protocol.InvokeRequest) (reply protocol.InvokeReply, err error) {
	g := &Group{Worker: request.Worker, worker: w, request: request}
	if w.fit != nil {
		g.library = w.library.Load()
		g.Booster = w.fit.booster
		g.Matrix = w.fit.train.Matrix
		for _, valid := range w.fit.valid {
			g.Valid = append(g.Valid, valid.Matrix)
		}
	} else {
		limitThreads(g.Threads)
		if _, err := w.markMissing([]string{request.Group}); err != nil {
			return reply, err
		}
		if g.library, err = w.startLibrary(g.Threads); err != nil {
			return reply, err
		}
	}
	if err := w.joinRing(g.library, request.Ticket); err != nil {
		return reply, err
	}
	err = runCustom("function", request.Function, func() (err error) {
		reply.Value, err = w.config.Functions[request.Function](w.session.Context(), g, request.Argument)
		return err
	})
	return reply, err
}

// Share yields this worker's rows of the job's Data, in their order there, with
// the named columns or else all. It may be called again. A batch is valid until
// the next one is asked for; retain it to keep it longer.
func (g *Group) Share(columns ...string) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		var selection dmatrix.Selection
		var err error
		if g.Rows > 0 {
			if selection, err = g.worker.selectRows(0, g.request.Rows, g.request.Group); err != nil {
				yield(nil, err)
				return
			}
		}
		selection.Read(g.worker.session.Context(), columns...)(yield)
	}
}

// Logf sends the driver a line, as a job.EventOutput. What a worker prints is not shown.
func (g *Group) Logf(format string, args ...any) {
	g.worker.session.Emit(job.Event{Kind: job.EventOutput, Worker: &g.Worker, Stream: "stderr", Message: fmt.Sprintf(format, args...)})
}

// Reduction is a way to combine the values of all workers.
type Reduction = cgo.Reduction

// The reductions.
const (
	Sum = cgo.Sum
	Min = cgo.Min
	Max = cgo.Max
)

// Allreduce replaces each value by its reduction over all workers, whose slices must be equally long.
func Allreduce[T cgo.Number](g *Group, values []T, reduction Reduction) error {
	if err := g.checkInStep(typeCode[T](), int64(reduction), int64(len(values))); err != nil {
		return err
	}
	return cgo.Allreduce(g.library, values, reduction)
}

// Broadcast returns the values of the worker whose rank is root. Those of the others are ignored.
func Broadcast[T cgo.Number](g *Group, values []T, root int) ([]T, error) {
	if err := g.checkInStep(-typeCode[T](), int64(root), 0); err != nil {
		return nil, err
	}
	if root < 0 || root >= g.WorldSize {
		return nil, fmt.Errorf("there is no rank %d to broadcast from", root)
	}
	length := []int64{int64(len(values))}
	if err := cgo.Broadcast(g.library, length, root); err != nil {
		return nil, err
	}
	if g.Rank != root {
		values = make([]T, length[0])
	}
	return values, cgo.Broadcast(g.library, values, root)
}

// typeCode returns a positive number that differs between the types of values.
func typeCode[T cgo.Number]() int64 { return int64(reflect.TypeFor[T]().Kind()) }

// checkInStep checks that all workers are at the same collective. Otherwise the library would exchange garbage.
// kind is the typeCode, negated for a broadcast, and option is the reduction or the root.
func (g *Group) checkInStep(kind, option, length int64) error {
	// The maximum of a negated value gives its minimum, so one collective finds both bounds.
	bounds := []int64{kind, option, length, -kind, -option, -length}
	if err := cgo.Allreduce(g.library, bounds, Max); err != nil {
		return err
	}
	if bounds[0] != -bounds[3] || bounds[1] != -bounds[4] || bounds[2] != -bounds[5] {
		return errors.New("the workers are out of step: " +
			"all must call Allreduce or Broadcast with the same type, length, reduction and root")
	}
	return nil
}
