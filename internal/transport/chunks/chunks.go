// Package chunks carries a stream of bytes over anything that sends whole messages.
package chunks

import (
	"bufio"
	"io"
	"slices"
)

// Size is the most bytes in one chunk. It is well below the 4 MiB that gRPC allows in a message.
const Size = 1 << 20

// Write passes what write writes to send, in chunks of 1 to Size bytes. send must not keep them.
func Write(write func(io.Writer) error, send func([]byte) error) error {
	var failed error
	out := bufio.NewWriterSize(writerFunc(func(p []byte) (int, error) {
		for piece := range slices.Chunk(p, Size) {
			failed = send(piece)
			if failed != nil {
				return 0, failed
			}
		}
		return len(p), nil
	}), Size/4)
	err := write(out)
	if failed != nil { // Arrow does not always wrap it.
		return failed
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// Reader joins the chunks that Next returns, up to its first error. That is io.EOF at the end of the stream.
type Reader struct {
	Next func() ([]byte, error)

	unread []byte
	err    error
}

func (r *Reader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.unread, r.err = r.Next()
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// Cause returns the error of Next in place of a decoder's err, if Next has failed. Arrow does not always wrap it.
func (r *Reader) Cause(err error) error {
	if err != nil && r.err != nil && r.err != io.EOF { //nolint:errorlint // Next returns it as it is.
		return r.err
	}
	return err
}
