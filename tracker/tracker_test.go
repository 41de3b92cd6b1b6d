package tracker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/job"
)

const loopback = "127.0.0.1"

func TestGroupFormsInAnyOrderOverIPv4AndIPv6(t *testing.T) {
	const size = 32
	random := rand.New(rand.NewPCG(2, 2))
	for _, host := range []string{loopback, "::1", loopback, "::1"} {
		var placed, want []job.Placement
		tracker := serve(t, host, Config{Workers: size, Placed: func(_ Member, p job.Placement) { placed = append(placed, p) }})
		task := func(rank int) string { return fmt.Sprintf("%d@node-%d", rank%8*4+rank/8, rank/8) }
		workers := make([]worker, size)
		for _, rank := range random.Perm(size) {
			workers[rank] = join(t, tracker, task(rank), 7000+rank, size)
		}
		for rank, w := range workers {
			w.expectNext((rank+1)%size, host, 7000+(rank+1)%size)
			send(t, tracker, request(task(rank), rank, `{"cmd":2}`)).expectEnd()
			want = append(want, job.Placement{
				Rank: rank, LocalRank: rank % 8, NodeRank: rank / 8, WorldSize: size, Host: fmt.Sprint("node-", rank/8),
			})
		}
		if err := tracker.Wait(t.Context()); err != nil {
			t.Error(err)
		}
		if diff := cmp.Diff(want, placed); diff != "" {
			t.Errorf("placements over %s (-want +got):\n%s", host, diff)
		}
	}
}

func TestStraysNeitherDelayTheGroupNorTakeARank(t *testing.T) {
	log := make(chan string, 100)
	tracker := serve(t, loopback, Config{Workers: 2, Secret: "hush", Log: func(line string) { log <- line }})
	whole := startRequest("hush:0", 7000)
	var stalled []worker
	for _, n := range []int{0, 2, 4, 10, len(whole) - 1} {
		stalled = append(stalled, send(t, tracker, whole[:n]))
	}
	for _, stray := range []struct {
		data []byte
		why  string
	}{
		{[]byte("GET / HTTP/1.1\r\n\r\n"), "does not speak"},
		{[]byte(hello + "\xff\xff\xff\x7f"), "2147483647 bytes"},
		{[]byte(hello + "\xff\xff\xff\xff"), "4294967295 bytes"},
		{append([]byte(hello), frame("not JSON")...), "does not speak"},
		{startRequest("0", 7000), "secret"},
		{startRequest("hash:0", 7000), "secret"},
		{startRequest("hush:0", 65536), "not a port"},
		{request("hush:0", 0, `{"cmd":2}`), "does not hold rank 0"},
		{request("hush:0", 0, `{"cmd":3,"msg":"stop"}`), "does not hold rank 0"},
	} {
		send(t, tracker, stray.data).expectEnd()
		if line := <-log; !strings.Contains(line, stray.why) || strings.Contains(line, "hush") {
			t.Errorf("%q is logged as %q, want %q and no secret", stray.data, line, stray.why)
		}
	}
	if n := tracker.Arrived(); n != 0 {
		t.Fatalf("%d strays have a seat", n)
	}
	first, second := join(t, tracker, "hush:0", 7000, 2), join(t, tracker, "hush:1", 7001, 2)
	first.expectNext(1, loopback, 7001)
	second.expectNext(0, loopback, 7000)
	if len(log) > 0 {
		t.Errorf("the group formed only after this: %s", <-log)
	}
	tracker.Close()
	for _, w := range stalled {
		w.expectEnd()
	}
}

func TestAWorkerThatLeftEarlyCanComeBack(t *testing.T) {
	log := make(chan string, 10)
	tracker := serve(t, loopback, Config{Workers: 2, Log: func(line string) { log <- line }})
	_ = join(t, tracker, "0", 7000, 2).Close()
	if line := <-log; !strings.Contains(line, `task "0" left`) {
		t.Fatalf("logged %q", line)
	}
	other := join(t, tracker, "1", 7001, 2)
	join(t, tracker, "0", 7002, 2).expectNext(1, loopback, 7001)
	other.expectNext(0, loopback, 7002)
}

func TestAWorkersPrintIsLoggedAndItsErrorEndsTheGroup(t *testing.T) {
	log := make(chan string, 10)
	tracker := serve(t, loopback, Config{Workers: 1, Log: func(line string) { log <- line }})
	join(t, tracker, "0", 7000, 1).expectNext(0, loopback, 7000)
	send(t, tracker, request("0", 0, `{"cmd":4,"msg":"halfway"}`))
	if line := <-log; line != "[0] halfway" {
		t.Errorf("logged %q", line)
	}
	send(t, tracker, request("0", 0, `{"cmd":3,"msg":"out of memory","code":0}`))
	if err := tracker.Wait(t.Context()); fmt.Sprint(err) != "rank 0 failed: out of memory" {
		t.Errorf("got %v", err)
	}
}

// pipes is a listener without sockets, so that a test can run on a fake clock.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }

func (pipes) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv6loopback, Port: 9091} }

func (p pipes) connect(t *testing.T) worker {
	ours, theirs := net.Pipe()
	p <- theirs
	w := worker{ours, t}
	w.read(4)
	return w
}

func (p pipes) join(t *testing.T, task string) worker {
	w := p.connect(t)
	if _, err := w.Write(startRequest(task, 7000)); err != nil {
		t.Fatal(err)
	}
	w.answer()
	return w
}

func servePipes(t *testing.T, config Config) (*Tracker, pipes) {
	listener := make(pipes)
	tracker, err := Serve(listener, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tracker.Close)
	return tracker, listener
}

func TestTimeOutNamesTheMissingWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		members := []Member{{ID: "0", Node: "a"}, {ID: "1", Node: "b"}, {ID: "2", Node: "c"}}
		tracker, listener := servePipes(t, Config{Timeout: time.Hour, Members: members})
		punctual := listener.join(t, "1")
		want := "only 1 of 3 workers arrived within 1h0m0s; missing: task 0 on a, 2 on c"
		if err := tracker.Wait(t.Context()); fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
		punctual.expectEnd()
	})
}

func TestOnlyArrivalIsTimed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker, listener := servePipes(t, Config{Timeout: time.Hour, Members: []Member{{ID: "0", Address: "a"}, {ID: "1", Address: "b"}}})
		first, start := listener.join(t, "0"), time.Now()
		listener.connect(t).expectEnd()
		if waited := time.Since(start); waited != 30*time.Second {
			t.Errorf("a silent connection was dropped after %v", waited)
		}
		listener.join(t, "1").expectNext(0, "a", 7000)
		first.expectNext(1, "b", 7000)

		ctx, cancel := context.WithTimeout(t.Context(), 24*time.Hour)
		defer cancel()
		if err := tracker.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a group that was still at work ended with %v", err)
		}
		tracker.Close()
		if err := tracker.Wait(t.Context()); !errors.Is(err, errClosed) {
			t.Errorf("after Close, got %v", err)
		}
	})
}

func TestEnvFitsCommunicatorContext(t *testing.T) {
	for advertise, want := range map[string]string{
		"":     `{"dmlc_tracker_uri":"::1","dmlc_tracker_port":9091}`,
		"head": `{"dmlc_tracker_uri":"head","dmlc_tracker_port":9091}`,
	} {
		tracker, _ := servePipes(t, Config{Workers: 1, Advertise: advertise})
		if got, err := json.Marshal(tracker.Env()); err != nil || string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestBadConfigsAreRefusedAndTheListenerClosed(t *testing.T) {
	for _, c := range []struct {
		config Config
		want   string
	}{
		{Config{}, "at least one worker"},
		{Config{Members: slices.Repeat([]Member{{ID: "0"}}, 2)}, "distinct IDs"},
		{Config{Workers: 2, Members: []Member{{ID: "0"}}}, "number of workers"},
		{Config{Members: []Member{{Address: strings.Repeat("a", 65)}}}, "64 bytes"},
	} {
		listener := make(pipes)
		if _, err := Serve(listener, c.config); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Fatalf("got %v, want %q", err, c.want)
		}
		select {
		case <-listener:
		default:
			t.Errorf("%s: the listener stays open", c.want)
		}
	}
}

// BenchmarkPlaceThousandWorkers times a whole rendezvous over TCP, both sides of it.
func BenchmarkPlaceThousandWorkers(b *testing.B) {
	const size = 1000
	order := rand.New(rand.NewPCG(3, 3)).Perm(size)
	for b.Loop() {
		tracker, workers := serve(b, loopback, Config{Workers: size}), make([]worker, size)
		for _, rank := range order {
			workers[rank] = send(b, tracker, startRequest(strconv.Itoa(rank)+"@node-"+strconv.Itoa(rank/8), 7000+rank))
		}
		for rank, w := range workers {
			w.answer()
			w.expectNext((rank+1)%size, loopback, 7000+(rank+1)%size)
			_ = w.Close()
		}
		tracker.Close()
	}
}
