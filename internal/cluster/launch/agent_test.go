package launch

import (
	"context"
	"crypto/tls"
	"log/slog"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/xgbrun/xgbrun/internal/transport/secure"
)

const testSecret = "sixteen characters or more"

// startAgent returns an agent on loopback, its address, and a connection to it from a prober that has no secret.
func startAgent(t *testing.T, secret string) (*AgentServer, string, *grpc.ClientConn) {
	t.Helper()
	listener, err := ListenAgent("127.0.0.1:0", secret)
	if err != nil {
		t.Fatal(err)
	}
	agent, err := NewAgent(AgentConfig{Secret: secret, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = agent.Serve(listener) }()
	t.Cleanup(agent.Stop)

	transport := insecure.NewCredentials()
	if secret != "" {
		transport = credentials.NewTLS(&tls.Config{InsecureSkipVerify: true})
	}
	prober, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(transport), grpc.WithNoProxy())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = prober.Close() })
	return agent, listener.Addr().String(), prober
}

func TestHealthFollowsDraining(t *testing.T) {
	for name, secret := range map[string]string{"plain": "", "TLS": testSecret} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(secure.Variable, secret)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			agent, address, prober := startAgent(t, secret)
			health := grpc_health_v1.NewHealthClient(prober)
			expect := func(when string, want grpc_health_v1.HealthCheckResponse_ServingStatus) {
				t.Helper()
				if got, err := health.Check(ctx, nil); err != nil || got.GetStatus() != want {
					t.Fatalf("%s: got %v, %v; want %v", when, got, err, want)
				}
			}

			expect("idle", grpc_health_v1.HealthCheckResponse_SERVING)
			job, err := dialAgent(ctx, address, Options{Lease: "job", Heartbeat: time.Hour})
			if err != nil {
				t.Fatal(err)
			}
			expect("busy", grpc_health_v1.HealthCheckResponse_SERVING)

			changes, err := health.Watch(ctx, nil)
			if err != nil {
				t.Fatal(err)
			}
			drained := make(chan struct{})
			go func() {
				agent.Drain()
				close(drained)
			}()
			for serving := true; serving; {
				change, err := changes.Recv()
				if err != nil {
					t.Fatal(err)
				}
				serving = change.GetStatus() == grpc_health_v1.HealthCheckResponse_SERVING
			}
			expect("draining", grpc_health_v1.HealthCheckResponse_NOT_SERVING)

			job.Close()
			select {
			case <-drained:
			case <-ctx.Done():
				t.Fatal("the agent outlived its last job")
			}
		})
	}
}

func TestAProberCannotUseTheAgent(t *testing.T) {
	_, _, prober := startAgent(t, testSecret)
	ctx := metadata.AppendToOutgoingContext(t.Context(), leaseKey, "job", heartbeatKey, "1h")
	for _, method := range []string{"Hold", "Run"} {
		call, err := prober.NewStream(ctx, anyDuplex, "/"+agentService+"/"+method)
		if err == nil {
			_, err = newByteStream(call, func(err error) error { return err }, nil).Read(make([]byte, 1))
		}
		if status.Code(err) != codes.Unauthenticated {
			t.Errorf("%s: got %v, want Unauthenticated", method, err)
		}
	}
}
