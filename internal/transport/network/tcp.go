package network

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/xgbrun/xgbrun/internal/transport/secure"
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
	// Probe checks that a connection to an address can be made.
	Probe(ctx context.Context, address string) error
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
	return tls.NewListener(listener, config), nil
}

// DialSecure implements Network.
func (TCP) DialSecure(ctx context.Context, address, secret string, timeout time.Duration) (net.Conn, error) {
	config, err := secure.Config(secret)
	if err != nil {
		return nil, err
	}
	dialer := tls.Dialer{Config: config, NetDialer: &net.Dialer{Timeout: timeout}}
	return dialer.DialContext(ctx, "tcp", address)
}

// Probe implements Network.
func (TCP) Probe(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	// Closing with a reset leaves nothing lingering on the peer's port, which libxgboost is about to take.
	if err := errors.Join(conn.(*net.TCPConn).SetLinger(0), conn.Close()); err != nil {
		return GiveUp(err)
	}
	return nil
}
