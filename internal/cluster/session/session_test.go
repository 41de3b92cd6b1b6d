package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/cores"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/internal/transport/secure"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/job"
)

var errRing = errors.New("the allreduce failed")

// newSession returns a session that has not joined, and its driver's end of the stream.
func newSession(t *testing.T, config Config) (*Session, *wire.Conn) {
	config.IsRingFailure = func(err error) bool { return errors.Is(err, errRing) }
	ours, theirs := net.Pipe()
	driver := wire.New(theirs)
	t.Cleanup(driver.Close)
	return New(ours, config), driver
}

func receive[T any](t *testing.T, conn *wire.Conn) T {
	t.Helper()
	message, err := wire.Expect[T](t.Context(), conn)
	if err != nil {
		t.Fatal(err)
	}
	return message
}

func expectEqual(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestAWorkerThatLacksAHandlerDoesNotJoin(t *testing.T) {
	s, driver := newSession(t, Config{})
	s.Run(protocol.NewServer())
	message := receive[protocol.Failure](t, driver).Err.Message
	if !strings.HasPrefix(message, `internal error: the worker has no handler for the calls ["`) || strings.Contains(message, `"probe"`) {
		t.Errorf("got: %s", message)
	}
}

func TestOnlyAFailedCollectiveIsASecondaryFailure(t *testing.T) {
	s, driver := newSession(t, Config{})
	s.Fail(fault.Input("a label is null"))
	expectEqual(t, receive[protocol.Failure](t, driver), protocol.Failure{Err: fault.Input("a label is null")})
	s.Fail(errRing)
	expectEqual(t, receive[protocol.Failure](t, driver),
		protocol.Failure{Err: fault.Lost("it lost touch with another rank: the allreduce failed"), Secondary: true})
}

func TestAVerdictReachesTheDriverAsTheEndOfItsTask(t *testing.T) {
	s, driver := newSession(t, Config{})
	s.passVerdict(protocol.Verdict{Summary: job.Summary{Rounds: 3}})
	expectEqual(t, receive[protocol.Done](t, driver).Summary.Rounds, 3)
	s.passVerdict(protocol.Verdict{Err: fault.Failed("the disk is full")})
	expectEqual(t, receive[protocol.Failure](t, driver), protocol.Failure{Err: fault.Failed("the disk is full"), Attributed: true})
}

func TestAWorkerIsIdleOnlyWhileItWaitsAndNothingMoves(t *testing.T) {
	var calling bool
	var cpu time.Duration
	s, _ := newSession(t, Config{Activity: func() (bool, time.Duration) { return calling, cpu }})
	idle := s.idleCheck()
	for _, step := range []struct {
		name   string
		happen func()
		want   bool
	}{
		{"reads files", func() {}, false},
		{"waits for a request", func() { s.waiting.Store(true) }, true},
		{"has had a request since", func() { s.received.Add(1) }, false},
		{"still waits", func() {}, true},
		{"works on a request", func() { s.waiting.Store(false) }, false},
		{"is stuck in the library", func() { calling = true }, true},
		{"computes in the library", func() { cpu++ }, false},
		{"is stuck there again", func() {}, true},
	} {
		step.happen()
		if idle() != step.want {
			t.Errorf("a worker that %s: idle is %v", step.name, !step.want)
		}
	}
}

func TestAWorkerAdvertisesTheAddressThatItIsBoundTo(t *testing.T) {
	for _, c := range []struct {
		host job.Host
		want string
	}{
		{job.Host{}, ""},
		{job.Host{Bind: "0.0.0.0"}, ""},
		{job.Host{Bind: "192.0.2.1"}, "192.0.2.1"},
		{job.Host{Bind: "192.0.2.1", Advertise: "node-a"}, "node-a"},
	} {
		s, _ := newSession(t, Config{Allotment: func() (cores.Allotment, error) { return cores.Allotment{}, nil }})
		s.order.Host = c.host
		if join, err := s.describeSelf(); err != nil || join.Advertise != c.want {
			t.Errorf("%+v: got %q and %v, want %q", c.host, join.Advertise, err, c.want)
		}
	}
}

func TestTheCoresOfAHostAreOneMoreQuota(t *testing.T) {
	own := func() (cores.Allotment, error) { return cores.Allotment{Quotas: map[string]float64{"cgroup": 8}}, nil }
	s, _ := newSession(t, Config{Allotment: own})
	s.order = protocol.Order{Host: job.Host{Cores: 3}, HostIndex: 2}
	join, err := s.describeSelf()
	if err != nil {
		t.Fatal(err)
	}
	expectEqual(t, join.Allotment.Quotas, map[string]float64{"cgroup": 8, "host 2": 3})
}

// loopback listens only there, whatever address is asked for, and on any port.
type loopback struct{ network.TCP }

func (loopback) Listen(context.Context, string, job.PortRange, func(string)) (net.Listener, error) {
	return net.Listen("tcp", "127.0.0.1:0")
}

func TestATicketFreesTheReservedPortForTheLibrary(t *testing.T) {
	s, _ := newSession(t, Config{Network: loopback{}})
	s.coordinatorHost = "192.0.2.1"
	take := func(ticket protocol.Ticket) (entry RingEntry, reservedPort int) {
		reply, err := s.reservePort(protocol.ReservePortRequest{})
		if err != nil {
			t.Fatal(err)
		}
		if entry, err = s.TakeTicket(ticket); err != nil {
			t.Fatal(err)
		}
		if err := s.ring.reserved.Close(); !errors.Is(err, net.ErrClosed) {
			t.Error("the port is still reserved")
		}
		return entry, reply.Port
	}

	entry, _ := take(protocol.Ticket{TrackerPort: 9091, TaskID: "secret:1"})
	expectEqual(t, entry, RingEntry{TrackerHost: "192.0.2.1", TrackerPort: 9091, TaskID: "secret:1"})
	s.order.Cluster.Ports = job.PortRange{First: 1, Last: 65535}
	entry, port := take(protocol.Ticket{TrackerHost: "192.0.2.9"})
	expectEqual(t, entry, RingEntry{TrackerHost: "192.0.2.9", Port: port})
}

func TestWhatAnUnreachableCoordinatorMeansDependsOnWhoStartedTheWorkers(t *testing.T) {
	starterOf := func(order protocol.Order) starter { return (&Session{order: order}).starter() }
	first, restarted := starterOf(protocol.Order{}), starterOf(protocol.Order{Restarted: true})
	scheduled := starterOf(protocol.Order{Seat: &protocol.Seat{}})

	meet := protocol.Meet{Name: "rank 0 on node-a", Hosts: []string{"node-a"}, Port: 9091}
	expectEqual(t, first.cannotMeet(meet, io.EOF), fault.Failed("it cannot reach rank 0 on node-a, at node-a:9091: EOF; "+
		"check the firewall and --ports, or choose the address with --interface or advertise="))
	expectEqual(t, restarted.cannotMeet(meet, io.EOF), fault.Lost("it cannot reach rank 0 on node-a, at node-a:9091: EOF"))
	expectEqual(t, scheduled.cannotMeet(meet, io.EOF), fault.Lost("it found no rank 0 at node-a:9091: EOF"))

	placed := protocol.Placed{Placement: job.Placement{Rank: 2}, First: "node-a"}
	expectEqual(t, first.lostCoordinator(placed, io.EOF),
		protocol.Failure{Err: fault.Lost("its connection to rank 0, at node-a, is lost: EOF"), Secondary: true})
	expectEqual(t, scheduled.lostCoordinator(placed, io.EOF),
		protocol.Failure{Err: fault.At(fault.Lost("it is gone, frozen or cut off from rank 2: EOF"), 0, "node-a"), Attributed: true})

	otherSecret := fmt.Errorf("handshake: %w", secure.ErrOtherSecret)
	if first.hopeless(otherSecret) != nil || scheduled.hopeless(io.EOF) != nil || scheduled.hopeless(otherSecret) == nil {
		t.Error("only a rank under a scheduler gives up early, and only on another secret")
	}
}

func TestAWorkerWhoseDriverIsGoneIsLostWhateverItsError(t *testing.T) {
	s, driver := newSession(t, Config{})
	ours, theirs := net.Pipe()
	s.coordinator = wire.New(ours)
	coordinator := wire.New(theirs)
	t.Cleanup(coordinator.Close)
	driver.Close()
	<-s.Context().Done()
	s.Fail(context.Cause(s.Context()))
	expectEqual(t, receive[protocol.Failure](t, coordinator), protocol.Failure{Err: fault.Lost("its driver is gone")})
}
