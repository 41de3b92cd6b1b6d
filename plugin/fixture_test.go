package plugin

import (
	"context"
	"errors"
	"net"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/plugin/internal/pb"
)

// fakeRunner answers with the functions that a test gives it. Submit calls train without a rank.
type fakeRunner struct {
	describe     func() (Slot, error)
	startTracker func(TrackerOptions) (Env, error)
	train        func(context.Context, *job.Rank, Task) (*job.Result, error)
	predict      func(PredictTask) (*job.PredictResult, error)
}

func (f fakeRunner) Describe(context.Context) (Slot, error) { return f.describe() }

func (f fakeRunner) StartTracker(_ context.Context, options TrackerOptions) (Env, error) {
	return f.startTracker(options)
}

func (f fakeRunner) RunRank(ctx context.Context, rank job.Rank, task Task) (*job.Result, error) {
	return f.train(ctx, &rank, task)
}

func (f fakeRunner) Submit(ctx context.Context, task Task) (*job.Result, error) {
	return f.train(ctx, nil, task)
}

func (f fakeRunner) Predict(_ context.Context, task PredictTask) (*job.PredictResult, error) {
	return f.predict(task)
}

// connect serves a runner over a connection in memory. Stopping the server stands for the death of the plugin.
func connect(t *testing.T, runner Runner) (client, *grpc.Server) {
	t.Helper()
	listener := bufconn.Listen(1 << 16)
	service := grpc.NewServer()
	pb.RegisterRunnerServer(service, server{runner: runner, stopping: context.Background()})
	go func() { _ = service.Serve(listener) }()
	dial := func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
	conn, err := grpc.NewClient("passthrough:memory",
		grpc.WithContextDialer(dial), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = conn.Close()
		service.Stop()
	})
	return client{pb.NewRunnerClient(conn)}, service
}

var numberSchema = arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int64}}, nil)

func numbers(values ...int64) arrow.RecordBatch {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, numberSchema)
	builder.Field(0).(*array.Int64Builder).AppendValues(values, nil)
	return builder.NewRecordBatch()
}

func valuesOf(batch arrow.RecordBatch) []int64 {
	return append([]int64{}, batch.Column(0).(*array.Int64).Int64Values()...)
}

// received is a partition as the runner got it.
type received struct {
	Set    int
	Name   string
	Values []int64
}

// receiveAll reads the partitions of the sets in turn, as a job does.
func receiveAll(sets ...job.Data) ([]received, error) {
	var all []received
	for number, set := range sets {
		for _, reader := range set.Readers {
			part := received{Set: number, Name: reader.(*upload).PartitionName()}
			for reader.Next() {
				part.Values = append(part.Values, valuesOf(reader.RecordBatch())...)
			}
			if err := reader.Err(); err != nil {
				return all, err
			}
			all = append(all, part)
		}
	}
	return all, nil
}

func errorOfKind(t *testing.T, err error, kind job.ErrorKind) *job.Error {
	t.Helper()
	typed, ok := errors.AsType[*job.Error](err)
	if !ok || typed.Kind != kind {
		t.Fatalf("got %#v, want an error of the kind %q", err, kind)
	}
	return typed
}
