package network

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/xgbrun/xgbrun/internal/transport/secure"
	"github.com/xgbrun/xgbrun/internal/transport/shield"
	"github.com/xgbrun/xgbrun/job"
)

// Network is how the workers of a job reach each other. TCP is the real one; the simulation has one in memory.
type Network interface {
	// Listen is as the function of that name.
	Listen(ctx context.Context, host string, ports job.PortRange, warn func(string)) (net.Listener, error)
	// Secure returns a listener whose connections work only for peers that have the secret.
	Secure(listener net.Listener, secret string) (net.Listener, error)
	// DialSecure connects to a Secure listener, within timeout.
	DialSecure(ctx context.Context, address, secret string, timeout time.Duration) (net.Conn, error)
	// Dial makes a connection without protection.
	Dial(ctx context.Context, address string) (net.Conn, error)
	// Probe checks that a connection to an address can be made.
	Probe(ctx context.Context, address string) error
	// Shield closes ports that this process or a descendant listens on to all other hosts.
	Shield(ports ...int) error
}

// TCP is the Network of real machines. It secures connections with TLS.
type TCP struct{}

// Listen implements Network.
func (TCP) Listen(ctx context.Context, host string, ports job.PortRange, warn func(string)) (net.Listener, error) {
	return Listen(ctx, host, ports, warn)
}

// Secure implements Network.
func (TCP) Secure(listener net.Listener, secret string) (net.Listener, error) {
	config, err := secure.Config(secret)
	if err != nil {
		return nil, err
	}
	return secure.NewListener(listener, config), nil
}

// DialSecure implements Network.
func (n TCP) DialSecure(ctx context.Context, address, secret string, timeout time.Duration) (net.Conn, error) {
	config, err := secure.Config(secret)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	raw, err := n.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	conn := secure.Client(raw, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = raw.Close()
		return nil, err
	}
	return conn, nil
}

// Dial implements Network.
func (TCP) Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// Shield implements Network.
func (TCP) Shield(ports ...int) error { return shield.Ports(ports...) }

// Probe implements Network.
func (n TCP) Probe(ctx context.Context, address string) error {
	conn, err := n.Dial(ctx, address)
	if err != nil {
		return err
	}
	// Closing with a reset leaves nothing lingering on the peer's port, which libxgboost may be about to take.
	if err := errors.Join(conn.(*net.TCPConn).SetLinger(0), conn.Close()); err != nil {
		return GiveUp(err)
	}
	return nil
}
