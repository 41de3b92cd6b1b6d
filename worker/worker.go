// Package worker is the life of one rank.
//
// A worker is always a process of its own, because a libxgboost collective cannot
// be cancelled and may abort the process. It does what the coordinator asks, and
// ends when its driver kills it or is gone.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/frames"
	"github.com/xgbrun/xgbrun/internal/launch"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/wire"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// Config is what a program gives its workers.
type Config struct {
	// Store reads a job's paths and writes predictions to files: files.Store{}, as a
	// rule. Without one, jobs take only frames, and the program links no Parquet reader.
	Store partition.Store
	// Functions, Objectives and Metrics are Go code that jobs ask for by name.
	Functions  map[string]Function
	Objectives map[string]Objective
	Metrics    map[string]Metric
}

// Main turns the process into a worker if a driver started it as one, and then
// never returns. Otherwise it returns at once, and the jobs that the program
// drives run the program itself as their workers. Call it first in main:
//
//	worker.Main(worker.Config{Store: files.Store{}})
func Main(config Config) {
	launch.Serve(func(stream io.ReadWriteCloser, slot launch.Slot) {
		if config.Store == nil {
			config.Store = noStore{}
		}
		w := &worker{slot: slot, config: config, driver: wire.New(stream), inbox: make(chan any, inboxSize)}
		w.ctx, w.rows = w.driver.Context(), frames.NewClient(w.driver.Send)
		if err := w.live(); err != nil {
			w.report(err)
		}
	})
}

type worker struct {
	// ctx ends with the stream to the driver, just before the process does.
	ctx    context.Context
	slot   launch.Slot
	config Config
	order  protocol.Order

	driver, coordinator *wire.Conn
	// inbox has the coordinator's requests, and rows reads the driver's frames.
	inbox chan any
	rows  *frames.Client
	// coordinatorHost is the address at which the coordinator was reached.
	coordinatorHost string
	frames          []partition.Frame
	// reserved holds the port for the ring, until the library takes it.
	reserved net.Listener

	meter meter

	// What idle goes by.
	waiting  atomic.Bool
	requests atomic.Int64
	thread   atomic.Pointer[cgo.Thread]
}

func (w *worker) live() error {
	if err := w.join(); err != nil {
		return err
	}
	request, err := w.next()
	for err == nil {
		var answer any
		switch request := request.(type) {
		case protocol.Skim:
			answer = w.skim(request)
		case protocol.Open:
			answer = w.open(request.Surveys)
		case protocol.Census:
			answer, err = w.census(request)
		case protocol.Plan:
			err = w.train(request)
		case protocol.Score:
			answer, err = w.score(request)
		case protocol.Listen:
			answer, err = w.reservePort()
		case protocol.Probe:
			answer, err = protocol.Ready{}, w.probe(request.Peers)
		case protocol.Run:
			answer, err = protocol.Exited{}, w.execute(request)
		case protocol.Invoke:
			answer, err = w.invoke(request, nil)
		default:
			err = unexpected(request)
		}
		if err == nil {
			request, err = exchange[any](w, answer)
		}
	}
	return err
}

func unexpected(request any) error { return fmt.Errorf("internal error: unexpected %T", request) }

// next waits for the coordinator's next request.
func (w *worker) next() (any, error) {
	w.waiting.Store(true)
	defer w.waiting.Store(false)
	defer w.requests.Add(1)
	defer func(start time.Time) { w.meter.waited += time.Since(start) }(time.Now())
	select {
	case request := <-w.inbox:
		return request, nil
	case <-w.ctx.Done():
		return nil, context.Cause(w.ctx)
	}
}

// exchange answers the current request and waits for the next, which must be a T.
func exchange[T any](w *worker, answer any) (request T, err error) {
	if err := w.coordinator.Send(answer); err != nil {
		return request, err
	}
	message, err := w.next()
	if err != nil {
		return request, err
	}
	return wire.As[T](message)
}

// idle returns a function that tells whether the worker has only waited since
// it was last called: for the coordinator, or in a call of the library that used
// no CPU, not even to move bytes. Reading files never counts as idle, however slow.
func (w *worker) idle() func() bool {
	var lastRequests int64
	var lastCPU time.Duration
	return func() bool {
		requests, calling, cpu := w.requests.Load(), false, lastCPU
		if thread := w.thread.Load(); thread != nil {
			calling, cpu = thread.Activity()
		}
		still := requests == lastRequests && cpu == lastCPU
		lastRequests, lastCPU = requests, cpu
		return still && (calling || w.waiting.Load())
	}
}

// report sends a failure to whoever can weigh it against the others'.
func (w *worker) report(err error) {
	failure := protocol.Failure{Err: fault.From(err)}
	if library, ok := errors.AsType[*cgo.Error](err); ok && library.Collective {
		failure = protocol.Failure{Err: fault.Lost("it lost touch with another rank: %v", err), Consequence: true}
	}
	// If the coordinator is out of reach, join has told the driver.
	_ = cmp.Or(w.coordinator, w.driver).Send(failure)
}

func (w *worker) warn(text string) {
	_ = cmp.Or(w.coordinator, w.driver).Send(job.Event{Kind: job.EventWarning, Message: text})
}

// limitThreads keeps Go's own work within the allotment. The spare one is for heartbeats and the coordinator.
func limitThreads(threads int) { runtime.GOMAXPROCS(threads + 1) }

func (w *worker) scratchDir() string {
	if w.slot.Confined {
		return os.TempDir()
	}
	return w.order.Cluster.Scratch
}
