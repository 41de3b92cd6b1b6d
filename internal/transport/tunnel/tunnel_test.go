package tunnel

import (
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/tracker"
)

const secret = "the ring's secret"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func listen() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }

// startTunnels returns some tunnels that serve their peers, and the addresses at which they do.
func startTunnels(t *testing.T, size int) (tunnels []*Tunnel, addresses []string) {
	for range size {
		tunnel := New(t.Context(), Config{Network: network.TCP{}, Secret: secret, Patience: time.Minute, Listening: func(...int) {}})
		listener := listen()
		if err := tunnel.Serve(listener); err != nil {
			t.Fatal(err)
		}
		tunnels = append(tunnels, tunnel)
		addresses = append(addresses, listener.Addr().String())
	}
	return tunnels, addresses
}

// sumInRing has a real library behind each tunnel join a new ring, and add up values that fill several buffers.
func sumInRing(t *testing.T, tunnels []*Tunnel, addresses []string) {
	size := len(tunnels)
	listener := listen()
	meeting := must(tracker.Serve(must(network.TCP{}.Secure(listener, secret)), tracker.Config{Workers: size}))
	defer meeting.Close()
	var ranks sync.WaitGroup
	for rank, tunnel := range tunnels {
		ring := Ring{Tracker: listener.Addr().String(), Rank: rank, Size: size, Peers: map[int]string{}}
		for peer := rank + 1; peer <= max(rank+1, size-1); peer++ {
			ring.Peers[peer%size] = addresses[peer%size]
		}
		entrance := must(tunnel.Open(ring))
		ranks.Go(func() {
			thread := must(cgo.NewThread(cgo.ThreadOptions{Threads: 1}))
			defer thread.Close()
			group := cgo.Group{TrackerHost: Loopback, TrackerPort: entrance, TaskID: fmt.Sprint(rank), Loopback: true}
			if err := thread.Join(group); err != nil {
				t.Errorf("rank %d of %d: %v", rank, size, err)
				return
			}
			values, want := make([]float64, bufferSize), make([]float64, bufferSize)
			for i := range values {
				values[i] = float64(i * (rank + 1))
				want[i] = float64(i * size * (size + 1) / 2)
			}
			if err := thread.Sum(values); err != nil || !slices.Equal(values, want) {
				t.Errorf("rank %d of %d has a wrong sum, and the error %v", rank, size, err)
			}
		})
	}
	ranks.Wait()
	if t.Failed() {
		t.FailNow()
	}
	if err := meeting.Wait(t.Context()); err != nil {
		t.Errorf("the ranks did not leave in good order: %v", err)
	}
}

func TestLibrariesFormOneRingAfterAnotherThroughTheirTunnels(t *testing.T) {
	for _, size := range []int{2, 3, 4, 9} {
		tunnels, addresses := startTunnels(t, size)
		sumInRing(t, tunnels, addresses)
		sumInRing(t, tunnels, addresses)
	}
}
