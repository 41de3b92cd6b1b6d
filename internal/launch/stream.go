package launch

import (
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// gRPC refuses messages over 4 MiB.
const chunkSize = 1 << 20

// duplex describes a method that streams google.protobuf.BytesValue both ways, as all here do.
func duplex(name string, handle func(grpc.ServerStream) error) grpc.StreamDesc {
	return grpc.StreamDesc{
		StreamName: name, ServerStreams: true, ClientStreams: true,
		Handler: func(_ any, stream grpc.ServerStream) error { return handle(stream) },
	}
}

var anyDuplex = &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}

// byteStream is either end of such a method.
type byteStream struct {
	messages interface {
		SendMsg(any) error
		RecvMsg(any) error
	}
	// explain words the error that ends reading. stop must interrupt reads and writes.
	explain func(error) error
	stop    func()
	unread  []byte
}

func (s *byteStream) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		var chunk wrapperspb.BytesValue
		if err := s.messages.RecvMsg(&chunk); err != nil {
			if s.explain != nil {
				err = s.explain(err)
			}
			return 0, err
		}
		s.unread = chunk.Value
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *byteStream) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, chunkSize) {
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
	return &byteStream{messages: call, stop: sync.OnceFunc(func() { close(closed) })}, closed
}

// lastWords keeps what a child writes to its standard error, for when it dies.
type lastWords struct {
	mu   sync.Mutex
	text []byte
}

func (w *lastWords) Write(p []byte) (int, error) {
	const most = 256 << 10
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, p...)
	w.text = w.text[max(0, len(w.text)-most):]
	return len(p), nil
}

// String returns the lines that tell most, without any stack trace.
func (w *lastWords) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := string(w.text)
	for _, trace := range []string{"\ngoroutine ", "\nStack trace:", "\nPC="} {
		text, _, _ = strings.Cut(text, trace)
	}
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	return strings.Join(lines[max(0, len(lines)-3):], "; ")
}
