package worker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/coordinator"
	"github.com/xgbrun/xgbrun/internal/cores"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/network"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/secure"
	"github.com/xgbrun/xgbrun/internal/version"
	"github.com/xgbrun/xgbrun/internal/wire"
)

// join greets the driver and checks in with the coordinator, which it starts if this is the first worker.
func (w *worker) join() error {
	join, err := w.greet()
	if err != nil {
		return err
	}
	replies := make(chan any, inboxSize)
	go w.hearDriver(replies)
	message := <-replies
	var stream net.Conn
	switch message := message.(type) {
	case protocol.Lead:
		stream, err = w.lead(message, join.Advertise, replies)
	case protocol.Meet:
		join.Index = message.Index
		stream, err = w.meet(message)
	default:
		err = unexpected(message)
	}
	if err != nil {
		return err
	}
	w.coordinator = wire.New(stream)
	w.coordinator.Watch(w.order.Cluster.HeartbeatTimeout, w.idle())
	go w.hearCoordinator(join.Index)
	return w.coordinator.Send(join)
}

func (w *worker) greet() (join protocol.Join, err error) {
	// OpenMP reads these once, as it is loaded, and they would cap the threads that we set.
	_, _ = os.Unsetenv("OMP_THREAD_LIMIT"), os.Unsetenv("OMP_DYNAMIC")
	hello := protocol.Hello{Version: version.Version, Node: w.slot.Node, Own: w.slot.Own, Driver: w.slot.Driver}
	if library, err := cgo.Load(); err != nil {
		join.LibraryErr = err.Error()
	} else {
		join.Library, hello.Libraries = library.Version, loadedLibraries()
	}
	hello.Library, hello.LibraryErr = join.Library, join.LibraryErr
	if hello.Node == "" {
		if hello.Node, err = os.Hostname(); err != nil {
			return join, err
		}
	}
	if err := w.driver.Send(hello); err != nil {
		return join, err
	}
	if w.order, err = wire.Expect[protocol.Order](w.ctx, w.driver); err != nil {
		return join, err
	}
	w.driver.Watch(w.order.Cluster.HeartbeatTimeout, nil)

	host := &w.order.Host
	if name := w.order.Cluster.Interface; name != "" && host.Bind == "" {
		if host.Bind, err = network.InterfaceAddress(name); err != nil {
			return join, fault.Failed("%v", err)
		}
	}
	join.Provides, join.Seat = w.config.provides(), w.order.Seat
	join.PID, join.HostIndex, join.Advertise = os.Getpid(), w.order.HostIndex, host.Advertise
	if bind, err := netip.ParseAddr(host.Bind); err == nil && !bind.IsUnspecified() {
		join.Advertise = cmp.Or(join.Advertise, host.Bind)
	}
	if join.Allotment, err = cores.Own(); err == nil && host.Cores > 0 {
		join.Allotment.Quotas[fmt.Sprintf("host %d", w.order.HostIndex)] = float64(host.Cores)
	}
	return join, err
}

func (w *worker) lead(lead protocol.Lead, advertise string, replies <-chan any) (net.Conn, error) {
	listen := func() (net.Listener, error) {
		return network.Listen(w.ctx, w.order.Host.Bind, w.order.Cluster.Ports, w.warn)
	}
	if w.slot.Listens {
		listen = w.slot.Listener
	}
	listener, err := listen()
	if err != nil {
		return nil, err
	}
	bind, port := network.Split(listener.Addr())
	listening := protocol.Listening{Host: advertise, Local: bind.String(), Port: port}
	if bind.IsUnspecified() {
		listening.Local = "127.0.0.1"
	}
	w.coordinatorHost = listening.Local
	if err := w.driver.Send(listening); err != nil {
		return nil, err
	}
	ours, theirs := net.Pipe()
	go coordinator.Run(w.ctx, coordinator.Config{
		Order: w.order, Lead: lead, Listener: listener, Self: theirs, Driver: w.driver, Replies: replies,
		Store: w.config.Store, Metrics: w.config.combiners(),
	})
	return ours, nil
}

func (w *worker) meet(meet protocol.Meet) (net.Conn, error) {
	config, err := secure.Config(w.order.Secret)
	if err != nil {
		return nil, err
	}
	stream, err := network.Retry(w.ctx, w.order.Cluster.JoinTimeout, func(ctx context.Context) (net.Conn, error) {
		var reasons []string
		for _, host := range meet.Hosts {
			dialer := tls.Dialer{Config: config, NetDialer: &net.Dialer{Timeout: max(w.order.Cluster.HeartbeatTimeout, 5*time.Second)}}
			stream, err := dialer.DialContext(ctx, "tcp", network.Join(host, meet.Port))
			if err == nil {
				return stream, nil
			}
			if w.order.Seat != nil && errors.Is(err, secure.ErrOtherSecret) {
				return nil, network.GiveUp(errors.New("what listens there is another job, or has another " + secure.Variable))
			}
			reasons = append(reasons, err.Error())
		}
		return nil, errors.New(strings.Join(reasons, "; "))
	})
	if err != nil && w.order.Seat != nil { // It may just not have been started.
		return nil, fault.Lost("it found no rank 0 at %s: %v", network.Join(meet.Hosts[0], meet.Port), err)
	}
	if err != nil {
		return nil, w.unreachable(meet.Name, network.Join(meet.Hosts[0], meet.Port), err)
	}
	host, _ := network.Split(stream.RemoteAddr())
	w.coordinatorHost = host.String()
	return stream, nil
}

// unreachable is a loss only in a group that has met before. Otherwise the network is set up wrongly, and waiting will not help.
func (w *worker) unreachable(name, address string, cause error) error {
	if w.order.Restarted {
		return fault.Lost("it cannot reach %s, at %s: %v", name, address, cause)
	}
	return fault.Failed("it cannot reach %s, at %s: %v; check the firewall and --ports, or choose the address with --interface or advertise=", name, address, cause)
}
