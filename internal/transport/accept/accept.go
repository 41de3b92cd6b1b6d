// Package accept takes connections from a listener, through errors that pass.
package accept

import (
	"context"
	"errors"
	"net"
	"time"
)

const retryPause = 50 * time.Millisecond

// Next waits for a connection. It returns false if the listener is closed, or fails after ctx has ended.
// Any other error most likely means that the process is out of descriptors, until some connection ends.
func Next(ctx context.Context, listener net.Listener) (conn net.Conn, open bool) {
	for {
		conn, err := listener.Accept()
		if err == nil {
			return conn, true
		}
		if errors.Is(err, net.ErrClosed) || ctx.Err() != nil {
			return nil, false
		}
		time.Sleep(retryPause)
	}
}
