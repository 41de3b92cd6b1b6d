package tunnel

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/transport/network"
)

// connect returns the two ends of a TCP connection.
func connect(t *testing.T) (near, far *net.TCPConn) {
	listener := listen()
	defer listener.Close()
	near = must(net.Dial("tcp", listener.Addr().String())).(*net.TCPConn)
	far = must(listener.Accept()).(*net.TCPConn)
	t.Cleanup(func() {
		_ = near.Close()
		_ = far.Close()
	})
	return near, far
}

// linked is two stand-ins for libraries, with two tunnels and TLS between them.
type linked struct {
	left, right *net.TCPConn
	// cutRight ends the right tunnel.
	cutRight   context.CancelFunc
	leftTunnel *Tunnel
}

func link(t *testing.T) linked {
	listener := must(network.TCP{}.Secure(listen(), secret))
	defer listener.Close()
	dialled := must(network.TCP{}.DialSecure(t.Context(), listener.Addr().String(), secret, time.Minute))
	accepted := must(listener.Accept())
	start := func(ctx context.Context, peer net.Conn) (*net.TCPConn, *Tunnel) {
		library, entrance := connect(t)
		tunnel := New(ctx, Config{})
		go func() {
			defer func() { _ = entrance.Close() }()
			defer peer.Close()
			tunnel.link(&view{ctx: ctx}, side{conn: entrance}, side{conn: peer})
		}()
		return library, tunnel
	}
	var l linked
	var rightCtx context.Context
	rightCtx, l.cutRight = context.WithCancel(t.Context())
	l.left, l.leftTunnel = start(t.Context(), dialled)
	l.right, _ = start(rightCtx, accepted)
	return l
}

func TestALibraryThatClosesOneHalfStillReadsTheOther(t *testing.T) {
	l := link(t)
	must(l.left.Write([]byte("question")))
	if err := l.left.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if got := string(must(io.ReadAll(l.right))); got != "question" {
		t.Errorf("the right library read %q", got)
	}
	must(l.right.Write([]byte("answer")))
	_ = l.right.Close()
	if got := string(must(io.ReadAll(l.left))); got != "answer" {
		t.Errorf("the left library read %q", got)
	}
}

func TestABrokenTunnelFailsReadsAndWrites(t *testing.T) {
	l := link(t)
	l.cutRight()
	for _, library := range []net.Conn{l.left, l.right} {
		if _, err := library.Read(make([]byte, 1)); err == nil {
			t.Error("a read succeeded")
		}
		// As with TCP, the first writes may still succeed. If none failed, this would never end.
		for {
			if _, err := library.Write(make([]byte, 1000)); err != nil {
				break
			}
		}
	}
}

func TestBytesFromAPeerCountAsProgress(t *testing.T) {
	l := link(t)
	pass := func() int64 {
		must(l.right.Write([]byte{1}))
		must(l.left.Read(make([]byte, 1)))
		return l.leftTunnel.Received()
	}
	if before, after := pass(), pass(); after <= before || l.leftTunnel.Received() != after {
		t.Errorf("the count went from %d to %d, and then to %d", before, after, l.leftTunnel.Received())
	}
}
