// Package stall notices reads that make no progress.
//
// A read from a dead file server cannot be cancelled, so this package ends nothing: it only raises an Alarm, which a
// context carries to the code that reads. Under a context without one, nothing is watched.
//
//	err := stall.During(ctx, "listing", folder, func(ctx context.Context) error { ... stall.Moved(ctx) ... })
//
// Whatever makes many short calls, such as an open file, keeps a Watch instead. A call then costs three atomic additions.
package stall

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// latestWarning bounds the time until a stall is warned of.
const latestWarning = 30 * time.Second

// checksToWarning is how often a Watch looks for progress before it warns.
const checksToWarning = 10

// Alarm says what happens when a read stalls. Its fields must not change once it has a Watch.
type Alarm struct {
	// Timeout is the time without progress after which a read is lost. If it is 0, nothing is watched.
	Timeout time.Duration
	// Warn is called after a tenth of that, and Lose at its end. Both are called on other goroutines than the read's.
	Warn func(message string)
	Lose func(error)

	// A dead server stalls many reads at once. Only one of them is warned of, and only one is lost.
	warnedOf atomic.Pointer[Watch]
	losing   sync.Once
}

type (
	alarmKey struct{}
	watchKey struct{}
)

// With returns a context whose reads raise an alarm.
func With(ctx context.Context, alarm *Alarm) context.Context {
	return context.WithValue(ctx, alarmKey{}, alarm)
}

// Watch follows the calls that read one thing. It is safe for concurrent use. A nil Watch does nothing.
type Watch struct {
	alarm  *Alarm
	action string
	path   atomic.Pointer[string]
	// calls is the number of calls in progress, and moves grows with any progress.
	calls, moves atomic.Int64

	mu      sync.Mutex
	timer   *time.Timer
	stopped bool
	// stalled is how long moves has been lastMoves. It adds up checks, so a process that was suspended blames no file.
	stalled   time.Duration
	lastMoves int64
}

// Start begins to watch an action, such as "reading", on a path. It returns a context for Moved and MovedTo.
// Only the time between Enter and Leave counts.
func Start(ctx context.Context, action, path string) (context.Context, *Watch) {
	alarm, _ := ctx.Value(alarmKey{}).(*Alarm)
	if alarm == nil || alarm.Timeout == 0 {
		return ctx, nil
	}
	w := &Watch{alarm: alarm, action: action}
	w.path.Store(&path)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(alarm.checkPeriod(), w.check)
	return context.WithValue(ctx, watchKey{}, w), w
}

// During watches one call.
func During(ctx context.Context, action, path string, call func(context.Context) error) error {
	ctx, w := Start(ctx, action, path)
	defer w.Stop()
	w.Enter()
	err := call(ctx)
	w.Leave(err)
	return err
}

// Moved is Watch.Moved, for the watch that a context came from.
func Moved(ctx context.Context) {
	w, _ := ctx.Value(watchKey{}).(*Watch)
	w.Moved()
}

// MovedTo notes that a call has gone on to another path.
func MovedTo(ctx context.Context, path string) {
	if w, watched := ctx.Value(watchKey{}).(*Watch); watched {
		w.path.Store(&path)
		w.moves.Add(1)
	}
}

// Enter notes the start of a call.
func (w *Watch) Enter() {
	if w != nil {
		w.calls.Add(1)
	}
}

// Moved notes progress within a call.
func (w *Watch) Moved() {
	if w != nil {
		w.moves.Add(1)
	}
}

// Leave notes the end of a call, and its error. A store that gives up on a stalled call
// before the timeout reports a failure, which no restart would follow. That is made a loss too.
func (w *Watch) Leave(err error) {
	if w == nil {
		return
	}
	if err != nil {
		w.loseIfGivenUp(err)
	}
	w.moves.Add(1)
	w.calls.Add(-1)
}

func (w *Watch) loseIfGivenUp(err error) {
	w.mu.Lock()
	hasStalled := w.stalled >= w.alarm.warningTime() && w.moves.Load() == w.lastMoves
	w.mu.Unlock()
	if failure, ok := errors.AsType[*job.Error](err); ok && failure.Kind == job.ErrorFailed && hasStalled {
		w.alarm.lose(failure)
	}
}

// Stop ends the watch.
func (w *Watch) Stop() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.timer.Stop()
	w.alarm.warnedOf.CompareAndSwap(w, nil)
}

// check runs on the timer.
func (w *Watch) check() {
	stalled, warns := w.measure()
	alarm, path := w.alarm, *w.path.Load()
	if warns {
		alarm.Warn(fmt.Sprintf("%s: %s it has made no progress for %v; after %v, that counts as a loss (--read-timeout)",
			path, w.action, alarm.warningTime(), alarm.Timeout))
	}
	if stalled >= alarm.Timeout {
		alarm.lose(fault.File(path, "", "%s it has made no progress for %v (--read-timeout)", w.action, alarm.Timeout))
	}
}

// measure returns how long the watch has seen no progress and whether to warn of that, and plans the next check.
func (w *Watch) measure() (stalled time.Duration, warns bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return 0, false
	}
	period := w.alarm.checkPeriod()
	w.timer.Reset(period)
	if moves := w.moves.Load(); moves != w.lastMoves || w.calls.Load() == 0 {
		w.lastMoves = moves
		w.stalled = 0
		w.alarm.warnedOf.CompareAndSwap(w, nil)
		return 0, false
	}
	w.stalled += period
	// The call may have begun just before the first of these checks, so that one does not count.
	stalled = w.stalled - period
	return stalled, stalled >= w.alarm.warningTime() && w.alarm.warnedOf.CompareAndSwap(nil, w)
}

func (a *Alarm) warningTime() time.Duration { return min(a.Timeout/10, latestWarning) }

func (a *Alarm) checkPeriod() time.Duration {
	return max(a.warningTime()/checksToWarning, time.Millisecond)
}

func (a *Alarm) lose(cause *job.Error) {
	loss := fault.From(cause)
	loss.Kind = job.ErrorLost
	a.losing.Do(func() { a.Lose(loss) })
}
