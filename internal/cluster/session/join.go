package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/xgbrun/xgbrun/internal/coordinator"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/internal/version"
)

// join greets the driver and checks in with the coordinator, which it starts if this is the first worker.
func (s *Session) join() error {
	if err := s.greetDriver(); err != nil {
		return err
	}
	join, err := s.describeSelf()
	if err != nil {
		return err
	}
	instruction, err := s.driver.Receive(s.Context())
	if err != nil {
		return err
	}
	fromDriver := make(chan any, inboxSize)
	go s.listenToDriver(fromDriver)

	var stream net.Conn
	switch instruction := instruction.(type) {
	case protocol.Lead:
		stream, err = s.startCoordinator(instruction, join.Advertise, fromDriver)
	case protocol.Meet:
		join.Index = instruction.Index
		stream, err = s.dialCoordinator(instruction)
	default:
		err = fmt.Errorf("internal error: the driver sent a %T in place of Lead or Meet", instruction)
	}
	if err != nil {
		return err
	}
	s.coordinator = wire.New(stream)
	context.AfterFunc(s.Context(), s.coordinator.Close)
	s.coordinator.Watch(s.order.Cluster.HeartbeatTimeout, s.idleCheck())
	go s.listenToCoordinator(join.Index)
	return s.coordinator.Send(join)
}

func (s *Session) greetDriver() (err error) {
	hello := s.config.Hello
	hello.Version = protocol.Version()
	hello.Release = version.Version
	if hello.Node == "" {
		if hello.Node, err = os.Hostname(); err != nil {
			return err
		}
	}
	s.ring.node = hello.Node
	if err := s.driver.Send(hello); err != nil {
		return err
	}
	if s.order, err = wire.Expect[protocol.Order](s.Context(), s.driver); err != nil {
		return err
	}
	s.driver.Watch(s.order.Cluster.HeartbeatTimeout, nil)

	host := &s.order.Host
	if name := s.order.Cluster.Interface; name != "" && host.Bind == "" {
		host.Bind, err = network.InterfaceAddress(name)
	}
	return err
}

// describeSelf returns the worker's Join, but for its Index.
func (s *Session) describeSelf() (protocol.Join, error) {
	host := s.order.Host
	allotment, err := s.config.Allotment()
	if err != nil {
		return protocol.Join{}, err
	}
	if host.Cores > 0 { // The worker list's cores=N is one more quota, which the host's workers share.
		allotment.Quotas[fmt.Sprintf("host %d", s.order.HostIndex)] = float64(host.Cores)
	}
	join := protocol.Join{
		PID: s.config.PID, Library: s.config.Hello.Library, LibraryErr: s.config.Hello.LibraryErr, Provides: s.config.Provides,
		Allotment: allotment, HostIndex: s.order.HostIndex, Advertise: host.Advertise, Seat: s.order.Seat,
	}
	if bind, err := netip.ParseAddr(host.Bind); err == nil && !bind.IsUnspecified() {
		join.Advertise = cmp.Or(join.Advertise, host.Bind)
	}
	return join, nil
}

// startCoordinator runs the coordinator in this process, and returns this worker's stream to it.
func (s *Session) startCoordinator(lead protocol.Lead, advertise string, fromDriver <-chan any) (net.Conn, error) {
	listener, err := s.listenForWorkers()
	if err != nil {
		return nil, err
	}
	bind, port := network.Split(listener.Addr())
	listening := protocol.Listening{Host: advertise, Local: bind.String(), Port: port}
	if bind.IsUnspecified() {
		listening.Local = "127.0.0.1"
	}
	s.coordinatorHost = listening.Local
	if err := s.driver.Send(listening); err != nil {
		return nil, err
	}
	ours, theirs := net.Pipe()
	go coordinator.Run(s.Context(), coordinator.Config{
		Order: s.order, Lead: lead, Services: s.config.Services,
		Network: s.config.Network, Listener: listener, Self: theirs,
		Driver: s.driver, FromDriver: fromDriver, Asker: s.asker,
	})
	return ours, nil
}

func (s *Session) listenForWorkers() (net.Listener, error) {
	if s.config.Inherited != nil {
		return s.config.Inherited()
	}
	return s.config.Network.Listen(s.Context(), s.order.Host.Bind, s.order.Cluster.Ports, s.Warn)
}

// dialCoordinator tries each address of the first worker, again and again until the join timeout.
func (s *Session) dialCoordinator(meet protocol.Meet) (net.Conn, error) {
	timeout := max(s.order.Cluster.HeartbeatTimeout, 5*time.Second)
	stream, err := network.Retry(s.Context(), s.order.Cluster.JoinTimeout, func(ctx context.Context) (net.Conn, error) {
		var reasons []string
		for _, host := range meet.Hosts {
			stream, err := s.config.Network.DialSecure(ctx, network.Join(host, meet.Port), s.order.Secret, timeout)
			if err == nil {
				return stream, nil
			}
			if final := s.starter().hopeless(err); final != nil {
				return nil, network.GiveUp(final)
			}
			reasons = append(reasons, err.Error())
		}
		return nil, errors.New(strings.Join(reasons, "; "))
	})
	if err != nil {
		return nil, s.starter().cannotMeet(meet, err)
	}
	host, _ := network.Split(stream.RemoteAddr())
	s.coordinatorHost = host.String()
	return stream, nil
}
