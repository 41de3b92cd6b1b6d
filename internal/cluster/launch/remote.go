package launch

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/internal/transport/secure"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
)

// releaseWait bounds the wait for a host to confirm that its workers are gone.
const releaseWait = 500 * time.Millisecond

// remote is the driver's end of an agent.
type remote struct {
	conn *grpc.ClientConn
	// ctx carries the lease.
	ctx context.Context
	// hold is the call of Hold.
	hold *wire.Conn
	// draining is set when the agent has said so.
	draining atomic.Bool
	// explain turns a failure of the connection into an error for the user.
	explain func(error) error
}

func dialAgent(ctx context.Context, address string, options Options) (Host, error) {
	if strings.Contains(address, "@") {
		return nil, fault.Input("HOST:PORT means an agent, which takes no user; for ssh on another port, set Port in your ssh config")
	}
	transport := insecure.NewCredentials()
	secret := os.Getenv(secure.Variable)
	if _, host := RouteTo(address); secret == "" && !network.IsLoopback(host) {
		return nil, fault.Input("the agent at %s can only be reached with its secret; set %s", address, secure.Variable)
	}
	if secret != "" {
		config, err := secure.Config(secret)
		if err != nil {
			return nil, err
		}
		transport = credentials.NewTLS(config)
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if errors.Is(err, context.Canceled) {
		return nil, fault.Lost("it did not answer in time")
	}
	if err != nil {
		return nil, fault.Lost("%v", err)
	}
	var held atomic.Bool
	host, err := claim(ctx, socket, transport, options, func(err error) error {
		text := status.Convert(err).Message()
		switch {
		case held.Load(): // The secret was right, so this is a loss.
		case strings.Contains(text, secure.ErrOtherSecret.Error()), strings.Contains(text, "does not look like a TLS handshake"):
			return fault.Failed("the agent does not have this driver's %s", secure.Variable)
		case secret == "" && ctx.Err() == nil:
			return fault.Failed("the agent hung up; if it has a secret, set %s to the same", secure.Variable)
		}
		return fault.Lost("the connection to the agent broke")
	})
	held.Store(true)
	return host, err
}

// claim takes over a connection to an agent, and holds that agent.
func claim(
	ctx context.Context, socket net.Conn, transport credentials.TransportCredentials, options Options, explain func(error) error,
) (Host, error) {
	// gRPC gets this one connection. If it breaks, gRPC must not make another.
	sockets := make(chan net.Conn, 1)
	sockets <- socket
	conn, err := grpc.NewClient("passthrough:///agent", grpc.WithTransportCredentials(transport),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			select {
			case socket := <-sockets:
				return socket, nil
			default:
				return nil, net.ErrClosed
			}
		}))
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	r := &remote{conn: conn, explain: explain}
	r.ctx = metadata.AppendToOutgoingContext(context.Background(), leaseKey, options.Lease, heartbeatKey, options.Heartbeat.String())
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	err = r.startHold(ctx, options.Heartbeat)
	if err == nil {
		return r, nil
	}
	_ = conn.Close()
	_ = socket.Close()
	if ctx.Err() != nil {
		return nil, fault.Lost("it did not answer in time")
	}
	return nil, err
}

// startHold calls Hold, and waits until the agent accepts the job.
func (r *remote) startHold(ctx context.Context, heartbeat time.Duration) error {
	call, err := r.conn.NewStream(r.ctx, anyDuplex, "/"+agentService+"/Hold")
	if err != nil {
		return r.translate(err)
	}
	r.hold = wire.New(newByteStream(call, r.translate, func() { _ = r.conn.Close() }))
	if _, err := wire.Expect[wire.Ack](ctx, r.hold); err != nil {
		r.hold.Close()
		return err
	}
	r.hold.Watch(heartbeat, nil)
	go func() {
		_, err := wire.Expect[drainNotice](r.hold.Context(), r.hold)
		r.draining.Store(err == nil)
	}()
	return nil
}

func (r *remote) Confirm() { r.hold.Post(confirmation{}) }

func (r *remote) Err() error {
	if cause := context.Cause(r.hold.Context()); cause != nil {
		return fault.Lost("%v", cause)
	}
	if r.draining.Load() {
		return ErrDraining
	}
	return nil
}

// translate turns the status of a call into a loss or a failure.
func (r *remote) translate(err error) error {
	s := status.Convert(err)
	switch s.Code() {
	case codes.Aborted:
		return fault.Lost("%s", s.Message())
	case codes.ResourceExhausted:
		return refusal(ErrBusy, s.Message())
	case codes.FailedPrecondition:
		return refusal(ErrDraining, s.Message())
	case codes.Unauthenticated, codes.InvalidArgument:
		return fault.Failed("%s", s.Message())
	case codes.Unimplemented:
		return fault.Failed("what listens there is not an xgbrun agent")
	default:
		return r.explain(err)
	}
}

func (r *remote) Start(context.Context) (io.ReadWriteCloser, error) {
	ctx, cancel := context.WithCancel(r.ctx)
	call, err := r.conn.NewStream(ctx, anyDuplex, "/"+agentService+"/Run")
	if err != nil {
		cancel()
		return nil, r.translate(err)
	}
	explain := func(err error) error {
		// If the whole host went quiet, it was this end that closed the connection.
		if cause := context.Cause(r.hold.Context()); errors.Is(cause, wire.ErrSilent) {
			return cause
		}
		return r.translate(err)
	}
	return newByteStream(call, explain, cancel), nil
}

// Close waits for the agent to let go, so that the next job finds it free.
func (r *remote) Close() {
	defer time.AfterFunc(releaseWait, r.hold.Close).Stop()
	r.hold.Post(wire.Ack{})
	<-r.hold.Context().Done()
	r.hold.Close()
}
