package worker

import (
	"os"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/xgbrun/xgbrun/job"
)

// meter books what a worker uses in each phase.
type meter struct {
	usage job.Usage
	since time.Time
	// waited is the time since then that went to waiting for the coordinator.
	waited time.Duration
	cpu    time.Duration
}

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// book adds all since the last call to a phase. The first call only starts the meter.
func (m *meter) book(name string) {
	var own unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &own) // It fails only for other arguments.
	cpu := time.Duration(own.Utime.Nano() + own.Stime.Nano())
	if m.usage.Phases == nil {
		m.usage.Phases = map[string]job.Phase{}
	} else {
		phase := m.usage.Phases[name]
		phase.Seconds += (time.Since(m.since) - m.waited).Seconds()
		phase.CPUSeconds += (cpu - m.cpu).Seconds()
		status, _ := os.ReadFile("/proc/self/status") // Without it, the memory stays 0.
		if match := peakLine.FindSubmatch(status); match != nil {
			kib, _ := strconv.ParseInt(string(match[1]), 10, 64)
			phase.PeakMemory = max(phase.PeakMemory, kib<<10)
		}
		m.usage.Phases[name] = phase
	}
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // This resets the peak. If it fails, that is the one so far.
	m.since, m.waited, m.cpu = time.Now(), 0, cpu
}
