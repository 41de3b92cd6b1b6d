package cgo

import (
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Activity reports whether a call is in progress, and the CPU time used so far
// by the Thread, its OpenMP team and its I/O threads. A call during which that
// time stands still is waiting for a peer, or hangs. It does not wait for the call.
func (t *Thread) Activity() (calling bool, cpu time.Duration) {
	tasks, _ := os.ReadDir("/proc/self/task")
	for _, task := range tasks {
		name, err := os.ReadFile("/proc/self/task/" + task.Name() + "/comm")
		if err != nil || !strings.HasPrefix(string(name), t.name) {
			continue
		}
		id, _ := strconv.Atoi(task.Name())
		// Linux names a thread's CPU clock by the thread's inverted id, followed by these three bits.
		const perThreadScheduler = 6
		var used unix.Timespec
		if unix.ClockGettime(int32(^id<<3|perThreadScheduler), &used) == nil {
			cpu += time.Duration(used.Nano())
		}
	}
	// Without /proc nothing is known, and a call must not look as if it hung.
	return t.calling.Load() && cpu > 0, cpu
}
