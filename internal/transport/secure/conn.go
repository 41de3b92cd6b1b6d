package secure

import (
	"bufio"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
)

// Conn is a TLS connection that can be made cheaper for bulk data. One goroutine may read it while another writes.
type Conn struct {
	*tls.Conn
	records *recordStream
}

// Client returns the dialling end of a connection, before its handshake.
func Client(raw net.Conn, config *tls.Config) *Conn {
	records := &recordStream{Conn: raw}
	return &Conn{Conn: tls.Client(records, config), records: records}
}

func server(raw net.Conn, config *tls.Config) *Conn {
	records := &recordStream{Conn: raw}
	return &Conn{Conn: tls.Server(records, config), records: records}
}

// Batch makes each Read and Write move up to size bytes in one system call, where TLS would make one call for
// each record of 16 KiB. Call it before either. From then on, only CloseWrite ends the stream in good order.
func (c *Conn) Batch(size int) { c.records.incoming = bufio.NewReaderSize(c.records.Conn, size) }

func (c *Conn) batches() bool { return c.records.incoming != nil }

// Received returns the bytes that have arrived, counting those of a record that is not yet complete.
func (c *Conn) Received() int64 { return c.records.received.Load() }

// Read implements net.Conn.
func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil || !c.batches() {
		return n, err
	}
	c.records.onlyBuffered = true
	defer func() { c.records.onlyBuffered = false }()
	for n < len(p) {
		more, err := c.Conn.Read(p[n:])
		n += more
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if err != nil {
			return n, err
		}
	}
	return n, nil
}

// Write implements net.Conn.
func (c *Conn) Write(p []byte) (int, error) {
	if !c.batches() {
		return c.Conn.Write(p)
	}
	c.records.hold()
	n, err := c.Conn.Write(p)
	if err := c.records.flush(); err != nil {
		return 0, err
	}
	return n, err
}

// Close implements net.Conn.
func (c *Conn) Close() error {
	if c.batches() { // TLS cannot see that a flush is in progress, and its last record would wait behind it.
		return c.records.Close()
	}
	return c.Conn.Close()
}

// recordStream is the connection underneath TLS.
type recordStream struct {
	net.Conn
	received atomic.Int64

	// incoming is nil without batches. While onlyBuffered is set, Read does not wait for more than it holds.
	incoming     *bufio.Reader
	onlyBuffered bool

	// TLS may also write in the course of a Read, so these need a lock.
	mu       sync.Mutex
	holding  bool
	outgoing []byte
}

func (s *recordStream) Read(p []byte) (n int, err error) {
	switch {
	case s.incoming == nil:
		n, err = s.Conn.Read(p)
	case s.onlyBuffered && s.incoming.Buffered() == 0:
		return 0, os.ErrDeadlineExceeded // After a timeout, TLS goes on where it was.
	default:
		n, err = s.incoming.Read(p)
	}
	s.received.Add(int64(n))
	return n, err
}

func (s *recordStream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.holding {
		return s.Conn.Write(p)
	}
	s.outgoing = append(s.outgoing, p...)
	return len(p), nil
}

// hold keeps what is written until flush.
func (s *recordStream) hold() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holding = true
}

func (s *recordStream) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.Conn.Write(s.outgoing)
	s.holding = false
	s.outgoing = s.outgoing[:0]
	return err
}
