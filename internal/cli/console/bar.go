package console

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// bar shows the rounds of one attempt, between two texts.
type bar struct {
	progress      *mpb.Progress
	rounds        *mpb.Bar
	label, status atomic.Pointer[string]
	// The time left is estimated from the rounds since the first one seen.
	first, total int
	since        time.Time
}

func newBar(out io.Writer, first, total int) *bar {
	b := &bar{progress: mpb.New(mpb.WithOutput(out), mpb.WithWidth(24)), first: first, total: total, since: time.Now()}
	b.label.Store(new(""))
	b.status.Store(new(""))
	b.rounds = b.progress.AddBar(0, // A bar without a total stays until it is closed.
		mpb.PrependDecorators(decor.Any(func(decor.Statistics) string { return *b.label.Load() })),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *b.status.Load() })))
	b.rounds.SetTotal(int64(total), false)
	return b
}

func (b *bar) advance(round int, label, status string) {
	if round > b.first && round < b.total {
		left := time.Since(b.since) / time.Duration(round-b.first) * time.Duration(b.total-round)
		status = fmt.Sprintf("%v left  %s", left.Round(time.Second), status)
	}
	b.label.Store(&label)
	b.status.Store(&status)
	b.rounds.SetCurrent(int64(round))
}

func (b *bar) close() {
	b.rounds.Abort(false)
	b.progress.Wait()
}

// fitCount is the progress of cross-validation. Its fits run side by side, and a round's event does not say which fit it belongs to.
type fitCount struct {
	// ended counts the fits that have ended, and openRounds the rounds of the others.
	ended, openRounds int
}

// end notes a fit that has ended after some rounds.
func (f *fitCount) end(rounds int) {
	f.ended++
	f.openRounds = max(f.openRounds-rounds, 0)
}

// rounds returns how many of the rounds of all fits are behind. Those that early stopping has saved count too.
func (f *fitCount) rounds(o Options) int { return min(f.ended*o.Rounds+f.openRounds, o.Fits*o.Rounds) }
