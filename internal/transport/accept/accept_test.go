package accept

import (
	"context"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
)

// failing gives its errors one after another, and then a connection.
type failing struct {
	net.Listener
	errs []error
}

func (l *failing) Accept() (net.Conn, error) {
	if len(l.errs) == 0 {
		return &net.TCPConn{}, nil
	}
	err := l.errs[0]
	l.errs = l.errs[1:]
	return nil, err
}

func TestOnlyClosingOrAnEndedContextStopsTheRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended, end := context.WithCancel(t.Context())
		end()
		for name, c := range map[string]struct {
			ctx  context.Context
			errs []error
			open bool
		}{
			"out of descriptors": {t.Context(), []error{syscall.EMFILE, syscall.EMFILE}, true},
			"closed meanwhile":   {t.Context(), []error{syscall.EMFILE, net.ErrClosed}, false},
			"no longer wanted":   {ended, []error{syscall.EMFILE}, false},
		} {
			if conn, open := Next(c.ctx, &failing{errs: c.errs}); open != c.open || (conn != nil) != c.open {
				t.Errorf("%s: got %v and %t", name, conn, open)
			}
		}
	})
}
