// Package network finds addresses and ports on real networks.
package network

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"syscall"
	"time"

	"github.com/xgbrun/xgbrun/job"
)

// Join makes an address of a host and a port.
func Join(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// Split returns the IP address and port of a TCP address, and zeros for any other.
func Split(address net.Addr) (netip.Addr, int) {
	parsed, _ := netip.ParseAddrPort(address.String())
	return parsed.Addr(), int(parsed.Port())
}

// IsLoopback reports whether a host can only be this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || (err == nil && address.IsLoopback())
}

// portRest is a little over the time for which Linux keeps a port after its connections have closed.
const portRest = 70 * time.Second

// Listen listens on a free port in a range, or on any if the range is zero. An empty host means all addresses.
// If there is none, it warns and waits: the attempt before may have used the same range.
func Listen(ctx context.Context, host string, ports job.PortRange, warn func(string)) (net.Listener, error) {
	warned := false
	return Retry(ctx, portRest, func(ctx context.Context) (net.Listener, error) {
		listener, err := listenOnce(ctx, host, ports)
		if !errors.Is(err, syscall.EADDRINUSE) {
			if err != nil {
				err = GiveUp(err)
			}
			return listener, err
		}
		err = fmt.Errorf("no port from %d to %d is free; widen --ports", ports.First, ports.Last)
		if !warned {
			warn(fmt.Sprintf("%v; waiting up to %v, since a port rests for a minute after use", err, portRest))
			warned = true
		}
		return nil, err
	})
}

func listenOnce(ctx context.Context, host string, ports job.PortRange) (net.Listener, error) {
	n := ports.Last - ports.First + 1
	start := rand.IntN(n) // Jobs that start together should not race for the same ports.
	// libxgboost cannot take over a port that closed connections still linger on, so neither must we.
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 0) })
	}}
	for i := range n {
		listener, err := config.Listen(ctx, "tcp", Join(host, ports.First+(start+i)%n))
		if !errors.Is(err, syscall.EADDRINUSE) {
			return listener, err
		}
	}
	return nil, syscall.EADDRINUSE
}

// InterfaceAddress returns the address of a network interface, an IPv4 one if it has any.
func InterfaceAddress(name string) (string, error) {
	device, err := net.InterfaceByName(name)
	if err != nil {
		return "", fmt.Errorf("there is no network interface %q", name)
	}
	addresses, err := device.Addrs()
	if err != nil {
		return "", err
	}
	var best netip.Addr
	for _, address := range addresses {
		prefix, err := netip.ParsePrefix(address.String())
		if ip := prefix.Addr(); err == nil && !ip.IsLinkLocalUnicast() && (!best.IsValid() || (ip.Is4() && best.Is6())) {
			best = ip
		}
	}
	if !best.IsValid() {
		return "", fmt.Errorf("the network interface %q has no address", name)
	}
	return best.String(), nil
}

// Retry calls try until it succeeds or patience runs out. It returns the last
// error that says more than that time was up.
func Retry[T any](ctx context.Context, patience time.Duration, try func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var last error
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		result, err := try(ctx)
		if err == nil {
			return result, nil
		}
		if final, ok := errors.AsType[Permanent](err); ok {
			return result, final.error
		}
		// A try that ran out of time says less than the one before. A dial notices the deadline before the context does.
		if deadline, _ := ctx.Deadline(); last == nil || (ctx.Err() == nil && time.Now().Before(deadline)) {
			last = err
		}
		select {
		case <-ctx.Done():
			return result, last
		case <-time.After(pause):
		}
	}
}

// Permanent marks an error that Retry returns at once.
type Permanent struct{ error }

// GiveUp marks err as Permanent.
func GiveUp(err error) error { return Permanent{err} }

// Resolve returns the address of a host, in the family of like.
func Resolve(ctx context.Context, host string, like netip.Addr) (netip.Addr, error) {
	family := "ip4"
	if like.Is6() {
		family = "ip6"
	}
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, family, host)
	if err != nil {
		return netip.Addr{}, err
	}
	return addresses[0].Unmap(), nil
}
