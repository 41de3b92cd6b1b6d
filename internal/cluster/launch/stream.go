package launch

import (
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/xgbrun/xgbrun/internal/transport/chunks"
)

// duplex describes a method that streams google.protobuf.BytesValue both ways, as all here do.
func duplex(name string, handle func(grpc.ServerStream) error) grpc.StreamDesc {
	return grpc.StreamDesc{
		StreamName: name, ServerStreams: true, ClientStreams: true,
		Handler: func(_ any, stream grpc.ServerStream) error { return handle(stream) },
	}
}

var anyDuplex = &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}

// messageStream is what both ends of a gRPC stream can do.
type messageStream interface {
	SendMsg(any) error
	RecvMsg(any) error
}

// byteStream is either end of such a method.
type byteStream struct {
	chunks.Reader
	messages messageStream
	stop     func()
}

// newByteStream takes over a call. explain rewrites the error that ends reading. stop must interrupt reads and writes.
func newByteStream(messages messageStream, explain func(error) error, stop func()) *byteStream {
	next := func() ([]byte, error) {
		var chunk wrapperspb.BytesValue
		if err := messages.RecvMsg(&chunk); err != nil {
			return nil, explain(err)
		}
		return chunk.Value, nil
	}
	return &byteStream{Reader: chunks.Reader{Next: next}, messages: messages, stop: stop}
}

func (s *byteStream) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, chunks.Size) {
		if err := s.messages.SendMsg(wrapperspb.Bytes(chunk)); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (s *byteStream) Close() error {
	s.stop()
	return nil
}

// accept returns the stream of a call, and a channel that closes with it. The
// handler must return then, which is what interrupts it.
func accept(call grpc.ServerStream) (*byteStream, <-chan struct{}) {
	closed := make(chan struct{})
	unchanged := func(err error) error { return err }
	return newByteStream(call, unchanged, sync.OnceFunc(func() { close(closed) })), closed
}

// stderrTail keeps what a child writes to its standard error, for when it dies.
type stderrTail struct {
	mu   sync.Mutex
	text []byte
}

func (w *stderrTail) Write(p []byte) (int, error) {
	const most = 256 << 10
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, p...)
	w.text = w.text[max(0, len(w.text)-most):]
	return len(p), nil
}

// String returns the last three lines before any stack trace.
func (w *stderrTail) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := string(w.text)
	for _, trace := range []string{"\ngoroutine ", "\nStack trace:", "\nPC="} {
		text, _, _ = strings.Cut(text, trace)
	}
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	return strings.Join(lines[max(0, len(lines)-3):], "; ")
}
