package stall

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// expectAlarms runs reads under a timeout, and compares what is raised, each with its second, with want.
func expectAlarms(t *testing.T, timeout time.Duration, reads func(context.Context), want ...string) {
	t.Helper()
	var mu sync.Mutex
	var got []string
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		note := func(text string) {
			mu.Lock()
			defer mu.Unlock()
			got = append(got, fmt.Sprint(int(time.Since(start).Seconds()), " ", text))
		}
		reads(With(t.Context(), &Alarm{Timeout: timeout, Warn: note, Lose: func(err error) {
			note(fmt.Sprint(fault.From(err).Kind, ": ", err))
		}}))
		time.Sleep(2 * timeout)
	})
	if !slices.Equal(got, want) {
		t.Errorf("\n got %q\nwant %q", got, want)
	}
}

func wait(ctx context.Context, path string, d time.Duration, err error) {
	_ = During(ctx, "reading", path, func(context.Context) error {
		time.Sleep(d)
		return err
	})
}

const warning = "a: reading it has made no progress for 5s; after 50s, that counts as a loss (--read-timeout)"

func TestManyReadsThatStallGiveOneWarningAndOneLoss(t *testing.T) {
	expectAlarms(t, 50*time.Second, func(ctx context.Context) {
		go func() {
			time.Sleep(time.Second)
			wait(ctx, "b", time.Minute, nil)
		}()
		wait(ctx, "a", 2*time.Minute, nil)
	}, "5 "+warning, "50 lost: a: reading it has made no progress for 50s (--read-timeout)")
}

func TestTheWarningComesAfterHalfAMinuteAtMost(t *testing.T) {
	expectAlarms(t, time.Hour, func(ctx context.Context) { wait(ctx, "a", time.Minute, nil) },
		"33 a: reading it has made no progress for 30s; after 1h0m0s, that counts as a loss (--read-timeout)")
}

func TestAFileThatIsOpenButNotReadDoesNotStall(t *testing.T) {
	expectAlarms(t, 50*time.Second, func(ctx context.Context) {
		_, w := Start(ctx, "reading", "a")
		defer w.Stop()
		w.Enter()
		w.Leave(nil)
		time.Sleep(time.Hour)
	})
}

func TestAStallNamesThePathThatACallHasReached(t *testing.T) {
	expectAlarms(t, 50*time.Second, func(ctx context.Context) {
		_ = During(ctx, "reading", "folder", func(ctx context.Context) error {
			for range 25 {
				time.Sleep(4*time.Second - time.Millisecond)
				Moved(ctx)
			}
			MovedTo(ctx, "a")
			time.Sleep(10 * time.Second)
			return nil
		})
	}, "105 "+warning)
}

func TestAStoreThatGivesUpOnAStallMakesALoss(t *testing.T) {
	gaveUp := fault.Failed("a: no data has moved")
	expectAlarms(t, 50*time.Second, func(ctx context.Context) {
		wait(ctx, "a", time.Second, gaveUp)
		wait(ctx, "a", 9*time.Second, io.EOF)
		wait(ctx, "a", 10*time.Second, fault.Input("access is denied"))
		wait(ctx, "a", 10*time.Second, gaveUp)
	}, "6 "+warning, "15 "+warning, "25 "+warning, "30 lost: a: no data has moved")
}

func BenchmarkACall(b *testing.B) {
	_, w := Start(With(b.Context(), &Alarm{Timeout: time.Hour}), "reading", "a")
	defer w.Stop()
	for b.Loop() {
		w.Enter()
		w.Leave(nil)
	}
}
