package cgo

import (
	"net"
	"os"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/xgbrun/xgbrun/tracker"
)

// listeningHosts returns the address of each IPv4 socket of this process that listens, by its port.
func listeningHosts() map[int]string {
	hosts := map[int]string{}
	for _, entry := range must(os.ReadDir("/proc/self/fd")) {
		fd := must(strconv.Atoi(entry.Name()))
		listens, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
		name, _ := unix.Getsockname(fd)
		if address, ok := name.(*unix.SockaddrInet4); ok && listens == 1 {
			hosts[address.Port] = net.IP(address.Addr[:]).String()
		}
	}
	return hosts
}

func TestOnlyARankThatAsksForItListensOnLoopback(t *testing.T) {
	meeting := must(tracker.Serve(must(net.Listen("tcp", "127.0.0.1:0")), tracker.Config{Workers: 3}))
	t.Cleanup(meeting.Close)
	joined := make(chan error)
	join := func(id int, loopback bool) {
		group := Group{TrackerHost: meeting.Env().URI, TrackerPort: meeting.Env().Port, TaskID: strconv.Itoa(id), Loopback: loopback}
		thread := newThread(t)
		go func() { joined <- thread.Join(group) }()
	}
	for id, want := range []string{"127.0.0.1", "0.0.0.0"} {
		before := listeningHosts()
		join(id, want == "127.0.0.1")
		for meeting.Arrived() == id {
			time.Sleep(time.Millisecond)
		}
		var got []string
		for port, host := range listeningHosts() {
			if before[port] == "" {
				got = append(got, host)
			}
		}
		if len(got) != 2 || got[0] != want || got[1] != want {
			t.Errorf("the ports for peers and errors are on %v, want %s", got, want)
		}
	}
	join(2, true)
	for range 3 {
		succeed(<-joined)
	}
}
