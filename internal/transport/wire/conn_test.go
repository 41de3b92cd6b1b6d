package wire

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/xgbrun/xgbrun/job"
)

// These tests run on synctest's clock, which also fails them for a goroutine that is left behind.

const timeout = 10 * time.Second

// The messages of these tests.
type (
	Hello   struct{}
	Meet    struct{ Index, Port int }
	Chunk   struct{ Data []byte }
	Failure struct{ Err *job.Error }
)

func (f Failure) Reason() error { return f.Err }

func init() {
	for _, message := range []any{Hello{}, Meet{}, Chunk{}, Failure{}} {
		gob.Register(message)
	}
}

// stream has room for writes that nobody has read yet, as a socket does.
type stream struct {
	in, out chan byte
	closed  chan struct{}
}

func (s stream) Read(p []byte) (int, error) {
	select {
	case p[0] = <-s.in:
		return 1, nil
	case <-s.closed:
		return 0, net.ErrClosed
	}
}

func (s stream) Write(p []byte) (int, error) {
	for _, b := range p {
		s.out <- b
	}
	return len(p), nil
}

func (s stream) Close() error { close(s.closed); return nil }

func line() chan byte { return make(chan byte, 1<<16) }

func connect(t *testing.T, in, out chan byte) *Conn {
	c := New(stream{in, out, make(chan struct{})})
	t.Cleanup(c.Close)
	return c
}

func pair(t *testing.T) (a, b *Conn) {
	there, back := line(), line()
	return connect(t, back, there), connect(t, there, back)
}

func send(t *testing.T, c *Conn, message any) {
	t.Helper()
	if err := c.Send(message); err != nil {
		t.Error(err)
	}
}

func TestAQuietPeerIsWaitedForAndAFrozenOneIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := pair(t)
		thaw := make(chan struct{})
		defer close(thaw)
		var frozen atomic.Bool
		a.Watch(timeout, nil)
		b.Watch(timeout, func() bool {
			if frozen.Load() {
				<-thaw
			}
			return false
		})
		time.AfterFunc(50*timeout+time.Millisecond, func() { send(t, b, Ack{}) })
		if _, err := Expect[Ack](t.Context(), a); err != nil {
			t.Fatal(err)
		}
		frozen.Store(true)
		start := time.Now()
		_, err := a.Receive(t.Context())
		if took := time.Since(start); !errors.Is(err, ErrSilent) || took > timeout || took < timeout*8/10 {
			t.Errorf("got %v after %v", err, took)
		}
	})
}

func TestAMessageThatOutlastsTheTimeoutIsNotSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent, arriving := line(), line()
		a, b := connect(t, arriving, line()), connect(t, line(), sent)
		a.Watch(timeout, nil)
		send(t, b, Chunk{Data: []byte("slow")})
		for len(sent) > 0 {
			time.Sleep(timeout / 2)
			arriving <- <-sent
		}
		if got, err := Expect[Chunk](t.Context(), a); err != nil || string(got.Data) != "slow" {
			t.Errorf("got %q, %v", got.Data, err)
		}
	})
}

func TestABusyReceiverDoesNotBlameItsPeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := pair(t)
		a.Watch(timeout, nil)
		b.Watch(timeout, nil)
		for i := range 5 {
			send(t, b, Meet{Index: i})
		}
		time.Sleep(20 * timeout)
		for i := range 5 {
			if got, err := Expect[Meet](t.Context(), a); err != nil || got.Index != i {
				t.Fatalf("message %d is %+v, %v", i, got, err)
			}
		}
	})
}

func TestIdleTakesAWholeTimeoutWithoutProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := pair(t)
		var idle atomic.Bool
		a.Watch(timeout, nil)
		b.Watch(timeout, idle.Load)
		time.Sleep(time.Millisecond) // so as to look between heartbeats
		for i, step := range []struct {
			idle  bool
			beats time.Duration
			want  bool
		}{{true, Beats - 1, false}, {false, 1, false}, {true, Beats - 1, false}, {true, 1, true}, {false, 1, false}} {
			idle.Store(step.idle)
			if time.Sleep(step.beats * timeout / Beats); a.Idle() != step.want {
				t.Errorf("after step %d, Idle is %t", i, a.Idle())
			}
		}
	})
}

func TestConcurrentSendersKeepTheirOrderAndPrecedeTheEnd(t *testing.T) {
	near, far := net.Pipe()
	a, b := New(near), New(far)
	defer a.Close()
	go func() {
		defer b.Close()
		var senders sync.WaitGroup
		for sender := range 4 {
			senders.Go(func() {
				for i := range 100 {
					send(t, b, Meet{Index: sender, Port: i})
				}
			})
		}
		senders.Wait()
	}()
	var next [4]int
	for range 400 {
		got, err := Expect[Meet](t.Context(), a)
		if err != nil || got.Port != next[got.Index] {
			t.Fatalf("got %+v, %v after %v", got, err, next)
		}
		next[got.Index]++
	}
	if _, err := a.Receive(t.Context()); !errors.Is(err, io.EOF) {
		t.Errorf("the end is %v", err)
	}
}

func TestExpectReportsWhatCameInstead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := pair(t)
		want := job.Error{Kind: job.ErrorLost, Message: "killed", Rank: 2, Host: "node-b"}
		send(t, b, Failure{Err: &want})
		send(t, b, Hello{})
		_, err := Expect[Ack](t.Context(), a)
		if got, ok := errors.AsType[*job.Error](err); !ok || *got != want {
			t.Errorf("a failure arrived as %#v", err)
		}
		_, err = Expect[Ack](t.Context(), a)
		if err == nil || !strings.Contains(err.Error(), "got a wire.Hello where a wire.Ack was due") {
			t.Errorf("another message gave %v", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if _, err := Expect[Ack](ctx, a); !errors.Is(err, context.DeadlineExceeded) || a.Context().Err() != nil {
			t.Errorf("no message gave %v", err)
		}
	})
}

type unregistered struct{ Value int }

// nested is a registered message that may hold one that is not.
type nested struct {
	Padding []byte
	Inner   any
}

func TestAMessageThatCannotBeEncodedIsAnErrorAtBothEnds(t *testing.T) {
	gob.Register(nested{})
	for name, message := range map[string]any{
		"a type that is not registered": unregistered{},
		"one inside another message":    nested{Inner: unregistered{}},
		"one after many bytes":          nested{Padding: make([]byte, 20_000), Inner: unregistered{}},
	} {
		for _, first := range []bool{true, false} {
			synctest.Test(t, func(t *testing.T) {
				a, b := pair(t)
				if !first {
					send(t, a, Hello{})
					if _, err := Expect[Hello](t.Context(), b); err != nil {
						t.Fatal(err)
					}
				}
				sent := a.Send(message)
				_, received := b.Receive(t.Context())
				for _, err := range []error{sent, received} {
					if !errors.Is(err, ErrEncoding) || !strings.Contains(err.Error(), "wire.unregistered") {
						t.Errorf("%s: got %v", name, err)
					}
				}
			})
		}
	}
}

func TestABrokenStreamIsNoEncodingError(t *testing.T) {
	near, far := net.Pipe()
	a := New(near)
	defer a.Close()
	_ = far.Close()
	if err := a.Send(Hello{}); err == nil || errors.Is(err, ErrEncoding) {
		t.Errorf("got %v", err)
	}
}
