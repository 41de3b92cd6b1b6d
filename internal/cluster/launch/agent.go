package launch

import (
	"context"
	"crypto/tls"
	"encoding/gob"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/internal/transport/secure"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
)

// An agent has two methods. Hold claims the agent for one job for as long as the
// call lasts, and Run starts a worker under that claim.
const (
	agentService = "xgbrun.internal.Agent"
	leaseKey     = "xgbrun-lease"
	heartbeatKey = "xgbrun-heartbeat"
)

// Hold carries these, between the wire.Ack that grants the lease and the one that returns it.
type (
	// confirmation is the driver's Host.Confirm.
	confirmation struct{}
	// drainNotice tells the driver that the agent is shutting down.
	drainNotice struct{}
)

func init() {
	gob.Register(confirmation{})
	gob.Register(drainNotice{})
}

// AgentConfig configures an agent.
type AgentConfig struct {
	// Slot is handed to every worker.
	Slot Slot
	// Secret turns on TLS, and admits only drivers that have it.
	Secret string
	Log    *slog.Logger
}

// AgentServer starts workers for one driver at a time.
type AgentServer struct {
	config AgentConfig
	binary string
	server *grpc.Server
	health *health.Server
	// released, if set, is called whenever a job lets go.
	released func()
	leases   Leases
}

// ListenAgent opens an agent's port. Beyond loopback, that takes a secret.
func ListenAgent(address, secret string) (net.Listener, error) {
	host, _, err := net.SplitHostPort(address)
	switch {
	case err != nil:
		return nil, fault.Input("--listen takes HOST:PORT: %v", err)
	case secret == "" && !network.IsLoopback(host):
		return nil, fault.Input("an agent listens beyond loopback only with a secret; "+
			"set %s to the same value here and for the driver, such as the output of `openssl rand -hex 32`", secure.Variable)
	case secret != "" && len(secret) < secure.MinLength:
		return nil, fault.Input("%s must have at least %d characters; `openssl rand -hex 32` makes a good one",
			secure.Variable, secure.MinLength)
	}
	return net.Listen("tcp", address)
}

// NewAgent returns an agent whose workers run this executable.
func NewAgent(config AgentConfig) (*AgentServer, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	options := []grpc.ServerOption{grpc.ConnectionTimeout(30 * time.Second)}
	if config.Secret != "" {
		secured, err := secure.Config(config.Secret)
		if err != nil {
			return nil, err
		}
		secured.ClientAuth = tls.RequestClientCert // Health checks have no secret. See identify.
		options = append(options, grpc.Creds(credentials.NewTLS(secured)))
	}
	a := &AgentServer{config: config, binary: binary, server: grpc.NewServer(options...), health: health.NewServer()}
	grpc_health_v1.RegisterHealthServer(a.server, a.health)
	a.server.RegisterService(&grpc.ServiceDesc{
		ServiceName: agentService, Streams: []grpc.StreamDesc{duplex("Hold", a.hold), duplex("Run", a.run)},
	}, nil)
	return a, nil
}

// Serve serves until Drain or Stop is done.
func (a *AgentServer) Serve(listener net.Listener) error { return a.server.Serve(listener) }

// Drain refuses new jobs, lets the one in progress finish, and stops.
func (a *AgentServer) Drain() {
	a.health.Shutdown()
	a.leases.Drain()
	// Let the last answers out, but do not wait for those who watch the health check.
	defer time.AfterFunc(time.Second, a.server.Stop).Stop()
	a.server.GracefulStop()
}

// Stop ends the job in progress too.
func (a *AgentServer) Stop() {
	a.server.Stop()
	a.Drain()
}

// identify returns a call's lease and the two ends of its connection, if it may use the agent.
func (a *AgentServer) identify(ctx context.Context) (id string, from *peer.Peer, err error) {
	from, _ = peer.FromContext(ctx)
	secured, ok := from.AuthInfo.(credentials.TLSInfo)
	if a.config.Secret != "" && (!ok || len(secured.State.PeerCertificates) == 0) {
		return "", nil, status.Error(codes.Unauthenticated, "the agent needs its secret")
	}
	id = header(ctx, leaseKey)
	if id == "" {
		return "", nil, status.Error(codes.InvalidArgument, "the call has no lease")
	}
	return id, from, nil
}

func header(ctx context.Context, key string) string {
	if values := metadata.ValueFromIncomingContext(ctx, key); len(values) == 1 {
		return values[0]
	}
	return ""
}

// hold serves Hold: it keeps the agent for one driver until the call ends.
func (a *AgentServer) hold(call grpc.ServerStream) error {
	id, from, err := a.identify(call.Context())
	if err != nil {
		return err
	}
	timeout, err := time.ParseDuration(header(call.Context(), heartbeatKey))
	if err != nil || timeout < wire.Beats*time.Millisecond {
		return status.Error(codes.InvalidArgument, "the call has no heartbeat timeout")
	}
	driver := from.Addr.String()
	l, err := a.leases.Claim(call.Context(), id, driver)
	if err != nil {
		a.config.Log.Info("refused a job", "driver", driver, "reason", err.Error())
		if errors.Is(err, ErrDraining) {
			return status.Error(codes.FailedPrecondition, err.Error())
		}
		return status.Error(codes.ResourceExhausted, err.Error())
	}
	a.config.Log.Info("job started", "driver", driver)
	defer a.release(l)

	stream, _ := accept(call)
	conn := wire.New(stream)
	conn.Watch(timeout, nil)
	if err := conn.Send(wire.Ack{}); err != nil {
		return err
	}
	go func() {
		select {
		case <-l.draining:
			conn.Post(drainNotice{})
		case <-l.ctx.Done():
		}
	}()
	// The lease ends when the driver sends anything else, falls silent, or loses its connection.
	defer context.AfterFunc(conn.Context(), l.end)()
	for {
		message, _ := conn.Receive(l.ctx)
		if _, confirms := message.(confirmation); !confirms {
			return nil
		}
		l.Confirm()
	}
}

func (a *AgentServer) release(l *Lease) {
	l.Release()
	a.config.Log.Info("job ended", "driver", l.driver)
	if a.released != nil {
		a.released()
	}
}

// run serves Run: it starts a worker, and relays bytes between it and the driver.
func (a *AgentServer) run(call grpc.ServerStream) error {
	id, from, err := a.identify(call.Context())
	if err != nil {
		return err
	}
	l := a.leases.addWorker(id)
	if l == nil {
		return status.Error(codes.Aborted, "the agent no longer holds this job")
	}
	defer l.workers.Done()

	slot := a.config.Slot
	if own, _ := network.Split(from.LocalAddr); own.IsValid() {
		driver, _ := network.Split(from.Addr)
		slot.Own = own.String()
		slot.Driver = driver.String()
	}
	ctx, cancel := context.WithCancel(call.Context())
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	worker, err := local{binary: a.binary, slot: slot}.Start(ctx)
	if err != nil {
		return status.Error(codes.Aborted, err.Error())
	}
	defer worker.Close()

	driver, _ := accept(call)
	ended := make(chan error, 1)
	go func() { _, _ = io.Copy(worker, driver) }()
	go func() {
		_, err := io.Copy(driver, worker)
		ended <- err
	}()
	select {
	case err := <-ended:
		return status.Error(codes.Aborted, err.Error())
	case <-ctx.Done():
		return status.Error(codes.Aborted, "the agent ended the job")
	}
}
