package tunnel

import (
	"context"
	"io"
	"net"
	"sync"
)

// A direction's buffer grows between these sizes as it fills. Many carry next to nothing, but
// one level of a tree takes from 100 KiB to many MiB, and system calls are most of its cost.
const (
	firstBufferSize = 1 << 10
	bufferSize      = 256 << 10
)

// side is one of the two connections of a relay.
type side struct {
	conn net.Conn
	// opening, if set, passes on the first bytes that conn sends.
	opening func(to io.Writer, from io.Reader) error
}

// relay copies in both directions, until both have ended or ctx does.
//
// A direction that ends, in good order or not, closes only that half of the other connection. So no bytes that
// are on their way are lost. Whoever goes on writing to a broken connection ends the second direction.
func relay(ctx context.Context, a, b side) {
	stop := context.AfterFunc(ctx, func() {
		_ = a.conn.Close()
		_ = b.conn.Close()
	})
	defer stop()
	var directions sync.WaitGroup
	directions.Go(func() { a.sendTo(b.conn) })
	b.sendTo(a.conn)
	directions.Wait()
}

func (s side) sendTo(to net.Conn) {
	defer closeWrite(to)
	if s.opening != nil && s.opening(to, s.conn) != nil {
		return
	}
	buffer := make([]byte, firstBufferSize)
	for {
		n, readErr := s.conn.Read(buffer)
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
		if readErr != nil {
			return
		}
		if n == len(buffer) && n < bufferSize {
			buffer = make([]byte, 2*n)
		}
	}
}

func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); !ok || half.CloseWrite() != nil {
		_ = conn.Close()
	}
}
