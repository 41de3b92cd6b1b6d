package shutdown

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhenAProcessIsEnded(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		// These count from the first signal, and 0 is never. saved is when a model is, and exit when the process is done.
		secondSignal, saved, exit time.Duration
		reason                    string
		after                     time.Duration
	}{
		"it ends by itself":          {exit: 4500 * ms, after: 4500 * ms},
		"it hangs":                   {reason: "outputs that hang", after: 4800 * ms},
		"a second signal":            {secondSignal: 200 * ms, reason: "second signal", after: 200 * ms},
		"one signal comes twice":     {secondSignal: ms, exit: 2000 * ms, after: 2000 * ms},
		"it saves a large model":     {saved: 19_900 * ms, exit: 21_000 * ms, after: 21_000 * ms},
		"it hangs after saving that": {saved: 19_900 * ms, reason: "outputs that hang", after: 22_000 * ms},
		"a second signal in saving":  {secondSignal: 6100 * ms, saved: 19_900 * ms, reason: "second signal", after: 6100 * ms},
	} {
		synctest.Test(t, func(t *testing.T) {
			received, stopped := make(chan os.Signal, 2), make(chan struct{})
			received <- syscall.SIGTERM
			if c.secondSignal > 0 {
				time.AfterFunc(c.secondSignal, func() { received <- syscall.SIGTERM })
			}
			if c.saved > 0 {
				time.AfterFunc(c.saved, Postpone())
			}
			if c.exit > 0 {
				time.AfterFunc(c.exit, func() { close(stopped) })
			}
			start := time.Now()
			var cause error
			reason := watch(received, stopped, func(err error) { cause = err })
			took := time.Since(start)
			if cause == nil || took != c.after || !strings.Contains(reason, c.reason) || (reason == "") != (c.exit > 0) {
				t.Errorf("%s: got %q after %v, with the cause %v", name, reason, took, cause)
			}
			time.Sleep(c.saved)
		})
	}
}
