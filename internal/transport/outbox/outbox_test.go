package outbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// reader takes a message only after a delay, and none before open is closed.
type reader struct {
	*Outbox
	open  chan struct{}
	delay time.Duration
	got   []string
}

func newReader(delay time.Duration) *reader {
	r := &reader{open: make(chan struct{}), delay: delay}
	r.Outbox = New(func(dropped int) error { return r.message(fmt.Sprint("gap:", dropped))() })
	return r
}

func (r *reader) message(text string) func() error {
	return func() error {
		_, err := r.Write([]byte(text))
		return err
	}
}

func (r *reader) Write(p []byte) (int, error) {
	<-r.open
	time.Sleep(r.delay)
	r.got = append(r.got, string(p))
	return len(p), nil
}

func (r *reader) expect(t *testing.T, want string) {
	t.Helper()
	if err := r.Flush(t.Context(), 10*time.Second); err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(r.got, " "); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// third is a size of which three fit in an Outbox.
const third = Limit/3 - overhead

func TestAReaderThatReturnsGetsTheNewestAndLearnsOfTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReader(0)
		for i := range 8 {
			r.Post(third, r.message(fmt.Sprint(i)))
			if i == 1 {
				r.PostSnapshot(Limit, r.message("snapshot"))
			}
			synctest.Wait()
		}
		close(r.open)
		r.expect(t, "0 gap:4 snapshot 5 6 7")
	})
}

func TestALargeSnapshotReplacesThoseThatAreUnsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReader(0)
		for i := range 4 {
			r.PostSnapshot(2*Limit, r.message(fmt.Sprint("snapshot", i)))
			r.Post(1, r.message(fmt.Sprint(i)))
			synctest.Wait()
		}
		close(r.open)
		r.expect(t, "snapshot0 0 1 2 snapshot3 3")
	})
}

func TestAWriterThatWaitsForRoomLosesNothingToASlowReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReader(9 * time.Second)
		close(r.open)
		for i := range 8 {
			r.WaitForRoom(t.Context(), 10*time.Second)
			r.Post(third, r.message(fmt.Sprint(i)))
		}
		r.expect(t, "0 1 2 3 4 5 6 7")
	})
}

func TestEachPieceOfALongMessageIsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReader(9 * time.Second)
		close(r.open)
		r.Post(1, func() error { return r.WriteInPieces(r, make([]byte, 5*pieceSize)) })
		if err := r.Flush(t.Context(), 10*time.Second); err != nil || len(r.got) != 5 {
			t.Errorf("got %d pieces, and the error %v", len(r.got), err)
		}
	})
}

func TestAStalledReaderIsWaitedForOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReader(time.Second)
		start := time.Now()
		for i := range 6 {
			r.WaitForRoom(t.Context(), 10*time.Second)
			r.Post(third, r.message(fmt.Sprint(i)))
			synctest.Wait()
		}
		if err := r.Flush(t.Context(), 10*time.Second); !errors.Is(err, ErrStalled) || time.Since(start) != 10*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		close(r.open)
		time.Sleep(1500 * time.Millisecond) // Once it has taken something, it is waited for again.
		r.expect(t, "0 gap:2 3 4 5")
	})
}

func TestAFlushWithoutPatienceEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReader(0)
		defer close(r.open)
		r.Post(1, r.message("unread"))
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if err := r.Flush(ctx, 0); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestNothingIsSentAfterAFailure(t *testing.T) {
	r := newReader(0)
	close(r.open)
	broken := errors.New("broken")
	r.Post(1, func() error { return broken })
	r.Post(1, r.message("late"))
	if err := r.Flush(t.Context(), 0); !errors.Is(err, broken) || len(r.got) > 0 {
		t.Errorf("got %v, and the error %v", r.got, err)
	}
}
