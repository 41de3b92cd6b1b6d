package secure

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// room is the number of handshakes that a listener holds here.
const room = 4

func listen(t *testing.T) net.Listener {
	l := newListener(must(net.Listen("tcp", "127.0.0.1:0")), config(t, "one"), room)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func dialFrom(t *testing.T, source string, l net.Listener) net.Conn {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(source)}}
	conn := must(dialer.Dial("tcp", l.Addr().String()))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// meet makes the handshake on raw, and returns both ends.
func meet(t *testing.T, raw net.Conn, l net.Listener) (client, server *Conn) {
	client = Client(raw, config(t, "one"))
	if err := client.Handshake(); err != nil {
		t.Fatal(err)
	}
	server = must(l.Accept()).(*Conn)
	t.Cleanup(func() { _ = server.Close() })
	if server.RemoteAddr().String() != raw.LocalAddr().String() {
		t.Fatalf("the listener accepted %v", server.RemoteAddr())
	}
	return client, server
}

func TestStrangersMakeRoomForEachOtherAndNotAtAPeersCost(t *testing.T) {
	l := listen(t)
	slowPeer := dialFrom(t, "127.0.0.1", l)
	var silent []net.Conn
	for range 50 {
		silent = append(silent, dialFrom(t, "127.0.0.2", l))
	}
	for i, conn := range silent[:len(silent)-room+1] {
		if _, err := conn.Read(make([]byte, 1)); err == nil {
			t.Errorf("stranger %d got an answer", i)
		}
	}
	must(dialFrom(t, "127.0.0.2", l).Write([]byte("GET / HTTP/1.1\r\n\r\n")))
	meet(t, slowPeer, l)
}

func TestClosingAListenerDropsItsHandshakes(t *testing.T) {
	l := listen(t)
	silent := dialFrom(t, "127.0.0.2", l)
	meet(t, dialFrom(t, "127.0.0.1", l), l)
	_ = l.Close()
	if _, err := l.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Accept gave %v", err)
	}
	_ = silent.SetDeadline(time.Now().Add(handshakeTimeout / 2))
	if _, err := silent.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the stranger's read gave %v", err)
	}
}

func TestBatchesKeepAllBytesInOrder(t *testing.T) {
	l := listen(t)
	client, server := meet(t, dialFrom(t, "127.0.0.1", l), l)
	client.Batch(50_000) // That is no whole number of records.
	server.Batch(50_000)
	sent := make([]byte, 3<<20)
	must(rand.Read(sent))
	go func() {
		must(client.Write(sent))
		_ = client.CloseWrite()
	}()
	if got := must(io.ReadAll(server)); !bytes.Equal(got, sent) {
		t.Errorf("%d bytes arrived, which are not the %d that were sent", len(got), len(sent))
	}
}

func TestAPartOfARecordCountsAsReceived(t *testing.T) {
	l := listen(t)
	raw := dialFrom(t, "127.0.0.1", l)
	_, server := meet(t, raw, l)
	server.Batch(50_000)
	before := server.Received()
	startOfRecord := []byte{23, 3, 3, 0x40, 0, 1, 2, 3}
	must(raw.Write(startOfRecord))
	_ = raw.Close()
	if n, err := server.Read(make([]byte, 100)); n != 0 || err == nil || server.Received() != before+int64(len(startOfRecord)) {
		t.Errorf("read %d bytes and %v, and counted %d", n, err, server.Received()-before)
	}
}
