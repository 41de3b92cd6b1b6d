package console

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// bar shows the rounds of one attempt.
type bar struct {
	progress *mpb.Progress
	rounds   *mpb.Bar
	status   atomic.Pointer[string]
	// The time left is estimated from the rounds since the first one seen.
	first, total int
	since        time.Time
}

func newBar(out io.Writer, first, total int) *bar {
	b := &bar{progress: mpb.New(mpb.WithOutput(out), mpb.WithWidth(24)), first: first, total: total, since: time.Now()}
	b.status.Store(new(""))
	b.rounds = b.progress.AddBar(0, // A bar without a total stays until it is closed.
		mpb.PrependDecorators(decor.CountersNoUnit("round %d/%d")),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *b.status.Load() })))
	b.rounds.SetTotal(int64(total), false)
	return b
}

func (b *bar) advance(round int, metrics string) {
	if round > b.first && round < b.total {
		left := time.Since(b.since) / time.Duration(round-b.first) * time.Duration(b.total-round)
		metrics = fmt.Sprintf("%v left  %s", left.Round(time.Second), metrics)
	}
	b.status.Store(&metrics)
	b.rounds.SetCurrent(int64(round))
}

func (b *bar) close() {
	b.rounds.Abort(false)
	b.progress.Wait()
}
