package worker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"reflect"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/internal/cluster/driver"
	"github.com/xgbrun/xgbrun/internal/cluster/keeper"
	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/data/frames"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// These tests run the real worker, with the real library, in the test's own process.
// No test forms a ring, because a collective that goes wrong can end the process.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

// expectError checks an error's kind, and that its text has the part want.
func expectError(t *testing.T, err error, kind job.ErrorKind, want string) {
	t.Helper()
	typed, ok := errors.AsType[*job.Error](err)
	if !ok || typed.Kind != kind || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want the %s error: %s", err, kind, want)
	}
}

// sampleTable makes a batch of columns, each written as `name: values`. The values are in JSON, and are text if the first is.
// A column whose name starts with "query" holds integers, and other numbers are floats.
func sampleTable(columns ...string) arrow.RecordBatch {
	var fields []arrow.Field
	var arrays []arrow.Array
	for _, column := range columns {
		name, values, _ := strings.Cut(column, ": ")
		kind := arrow.PrimitiveTypes.Float64
		if strings.HasPrefix(values, `"`) {
			kind = arrow.BinaryTypes.String
		} else if strings.HasPrefix(name, "query") {
			kind = arrow.PrimitiveTypes.Int64
		}
		parsed, _, err := array.FromJSON(memory.DefaultAllocator, kind, strings.NewReader("["+values+"]"))
		fields = append(fields, arrow.Field{Name: name, Type: kind, Nullable: true})
		arrays = append(arrays, must(parsed, err))
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, -1)
}

// noisyTable has 300 rows of numbers with missing values and of categories, and a label y of 0 or 1 that depends on all.
func noisyTable() arrow.RecordBatch {
	random := rand.New(rand.NewPCG(1, 2))
	var as, bs, cities, labels []string
	for range 300 {
		a, b, city := random.Float64(), random.Float64(), random.IntN(5)
		label := 0
		if a+b+float64(city%2)+random.Float64() > 2 {
			label = 1
		}
		cellOfB := fmt.Sprint(b)
		if random.IntN(10) == 0 {
			cellOfB = "null"
		}
		as = append(as, fmt.Sprint(a))
		bs = append(bs, cellOfB)
		cities = append(cities, fmt.Sprintf(`"city %d"`, city))
		labels = append(labels, fmt.Sprint(label))
	}
	column := func(name string, cells []string) string { return name + ": " + strings.Join(cells, ",") }
	return sampleTable(column("a", as), column("b", bs), column("city", cities), column("y", labels))
}

// taskOf returns a job as a driver sends it. Unless it says otherwise, it has the label y and trains 3 rounds.
func taskOf(j job.Job) protocol.Train {
	parsed := must(params.Parse(j.Params))
	j.Params = nil
	j.Rounds = cmp.Or(j.Rounds, 3)
	j.Sketch = cmp.Or(j.Sketch, job.SketchGlobal)
	if j.Labels == nil && j.LabelLower == "" {
		j.Labels = []string{"y"}
	}
	return protocol.Train{Job: j, Params: parsed}
}

var oneValidSet = []job.Data{{Name: "valid"}}

// setup is the workers of a job.
type setup struct {
	config  Config
	slot    launch.Slot
	cluster job.Cluster
}

// outcome is all that a driver has heard of a job.
type outcome struct {
	protocol.Done
	Model   []byte
	History []job.Metrics
	events  []job.Event
	output  bytes.Buffer
}

// messages returns those of the events of one kind.
func (o *outcome) messages(kind job.EventKind) (messages []string) {
	for _, event := range o.events {
		if event.Kind == kind {
			messages = append(messages, event.Message)
		}
	}
	return messages
}

// try runs a task with the real driver and coordinator. Each batch is a set.
func (s setup) try(t *testing.T, task protocol.Task, sets ...arrow.RecordBatch) (*outcome, error) {
	var inputs []frames.Input
	for _, set := range sets {
		inputs = append(inputs, frames.Input{Frame: partition.FrameOf(set)})
	}
	return s.tryInputs(t, task, inputs...)
}

func (s setup) tryInputs(t *testing.T, task protocol.Task, inputs ...frames.Input) (*outcome, error) {
	defer restoreCollector()
	s.cluster.Threads = 1
	s.cluster.MaxRestarts = new(0)
	s.cluster.HeartbeatTimeout = time.Minute
	s.cluster.Scratch = t.TempDir()
	s.slot.Node = "node-a"
	s.slot.Folder = t.TempDir()

	o := &outcome{}
	outputs := driver.Outputs{
		Chunk: func(data []byte) error {
			_, err := o.output.Write(data)
			return err
		},
	}
	if train, trains := task.(protocol.Train); trains {
		outputs.Model = keeper.New(t.Context(), time.Minute, func(job.Event) {})
		defer outputs.Model.Close()
		succeed(t, outputs.Model.Open(train.Resume))
		outputs.Deliver = func(protocol.Done) (err error) {
			o.Model, o.History, err = outputs.Model.Finish()
			return err
		}
	}
	if _, searches := task.(protocol.CV); searches {
		outputs.Model = keeper.New(t.Context(), time.Minute, func(job.Event) {})
		defer outputs.Model.Close()
		outputs.Model.KeepSearch()
		succeed(t, outputs.Model.Open(nil))
	}
	var err error
	o.Done, err = driver.Run(t.Context(), driver.Config{
		Mode: driver.AllWorkers{}, Cluster: must(driver.AllWorkers{}.Complete(s.cluster)),
		Connect: func(context.Context, context.Context, job.Host, launch.Options) (launch.Host, error) {
			return &goroutineHost{setup: s}, nil
		},
		Sets:    func(context.Context) ([]frames.Input, error) { return inputs, nil },
		Task:    func() (protocol.Task, int, error) { return task, 0, nil },
		Emit:    func(event job.Event) { o.events = append(o.events, event) },
		Outputs: outputs,
	})
	return o, err
}

func (s setup) run(t *testing.T, task protocol.Task, sets ...arrow.RecordBatch) *outcome {
	t.Helper()
	o, err := s.try(t, task, sets...)
	succeed(t, err)
	return o
}

// restoreCollector undoes the settings that a worker makes for its whole process.
func restoreCollector() {
	debug.SetGCPercent(100)
	debug.SetMemoryLimit(math.MaxInt64)
}

// goroutineHost starts each worker as a goroutine.
type goroutineHost struct {
	setup
	running sync.WaitGroup
}

func (h *goroutineHost) Start(context.Context) (io.ReadWriteCloser, error) {
	ours, theirs := net.Pipe()
	h.running.Go(func() {
		w := newWorker(h.config, theirs, h.slot)
		w.session.Run(w.handlers())
		stopLibrary(w)
	})
	return ours, nil
}

func (h *goroutineHost) Close() { h.running.Wait() }

// openedWorker returns a worker that has opened a frame, for a test that calls its handlers itself.
// It has joined no coordinator, so its events and failures go to the stream that is returned.
func openedWorker(t *testing.T, frame partition.Frame) (*worker, net.Conn) {
	ours, theirs := net.Pipe()
	w := newWorker(Config{}, theirs, launch.Slot{})
	w.frames = []partition.Frame{frame}
	t.Cleanup(func() {
		ours.Close()
		stopLibrary(w)
		restoreCollector()
	})
	return w, ours
}

func (*goroutineHost) Confirm() {}

func (*goroutineHost) Err() error { return nil }

// stopLibrary frees what a worker's process would free by ending.
func stopLibrary(w *worker) {
	if thread := w.library.Swap(nil); thread != nil {
		thread.Close()
	}
}
