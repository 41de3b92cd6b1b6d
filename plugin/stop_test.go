package plugin

import (
	"bytes"
	"context"
	"errors"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/test/bufconn"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/transport/outbox"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/plugin/internal/pb"
)

func TestAHostThatLooksAwayGetsTheNewestCheckpoint(t *testing.T) {
	const rounds = 6
	large := make([]byte, outbox.Limit)
	trained := make(chan struct{})
	host, _ := connect(t, fakeRunner{train: func(_ context.Context, _ *job.Rank, task Task) (*job.Result, error) {
		defer close(trained)
		for round := 1; round <= rounds; round++ {
			task.OnEvent(job.Event{Kind: job.EventRound, Round: round})
			task.OnCheckpoint(round, large)
		}
		return nil, fault.Lost("a worker")
	}})
	var events int
	var checkpoints []int
	_, err := host.Submit(t.Context(), Task{
		OnEvent: func(job.Event) {
			<-trained
			events++
		},
		OnCheckpoint: func(round int, data []byte) {
			expect(t, "size", len(data), len(large))
			checkpoints = append(checkpoints, round)
		},
	})
	_ = errorOfKind(t, err, job.ErrorLost)
	if events != rounds || len(checkpoints) == 0 || len(checkpoints) > 2 || checkpoints[len(checkpoints)-1] != rounds {
		t.Errorf("got %d events, and the checkpoints %v", events, checkpoints)
	}
}

func TestAPluginThatIsStoppedSendsItsLastCheckpointAndThenEnds(t *testing.T) {
	last := bytes.Repeat([]byte("trees"), 1<<20)
	stopping, stop := context.WithCancelCause(t.Context())
	defer stop(nil)
	service := newStoppingServer(stopping, nil)
	grpc_health_v1.RegisterHealthServer(service, health.NewServer())
	pb.RegisterRunnerServer(service, server{stopping: stopping, runner: fakeRunner{
		train: func(ctx context.Context, _ *job.Rank, task Task) (*job.Result, error) {
			stop(errors.New("a signal"))
			<-ctx.Done()
			task.OnCheckpoint(7, last)
			return nil, fault.Cancelled(ctx)
		},
	}})
	listener := bufconn.Listen(1 << 16)
	ended := make(chan error)
	go func() { ended <- service.Serve(listener) }()
	dial := func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
	conn, err := grpc.NewClient("passthrough:memory",
		grpc.WithContextDialer(dial), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close() //nolint:errcheck // The server is gone by then.
	// Like go-plugin's own streams, this one never ends by itself.
	watch, err := grpc_health_v1.NewHealthClient(conn).Watch(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	if err == nil {
		_, err = watch.Recv()
	}
	if err != nil {
		t.Fatal(err)
	}

	var kept []byte
	_, err = client{pb.NewRunnerClient(conn)}.Submit(t.Context(), Task{OnCheckpoint: func(_ int, data []byte) { kept = data }})
	expect(t, "message", errorOfKind(t, err, job.ErrorLost).Message, "the plugin was stopped: a signal")
	if err := <-ended; err != nil || !bytes.Equal(kept, last) {
		t.Errorf("the server ended with %v, and the host has %d bytes of the checkpoint", err, len(kept))
	}
}
