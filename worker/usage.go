package worker

import (
	"os"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/xgbrun/xgbrun/job"
)

// meter adds up the time and the memory that a worker uses in each phase.
type meter struct {
	usage job.Usage
	// waited returns the time so far that went to waiting for the coordinator. It does not count.
	waited func() time.Duration
	last   reading
}

// reading is the clocks at one moment.
type reading struct {
	now         time.Time
	waited, cpu time.Duration
}

// start begins the first phase.
func (m *meter) start(waited func() time.Duration) {
	*m = meter{usage: job.Usage{Phases: map[string]job.Phase{}}, waited: waited}
	resetPeakMemory()
	m.last = m.read()
}

// endPhase adds all since the last phase ended to the one of that name.
func (m *meter) endPhase(name string) {
	current := m.read()
	phase := m.usage.Phases[name]
	phase.Seconds += (current.now.Sub(m.last.now) - (current.waited - m.last.waited)).Seconds()
	phase.CPUSeconds += (current.cpu - m.last.cpu).Seconds()
	phase.PeakMemory = max(phase.PeakMemory, peakMemory())
	m.usage.Phases[name] = phase
	resetPeakMemory()
	m.last = current
}

func (m *meter) read() reading {
	var own unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &own) // It fails only for other arguments.
	return reading{now: time.Now(), waited: m.waited(), cpu: time.Duration(own.Utime.Nano() + own.Stime.Nano())}
}

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMemory returns the most resident bytes since resetPeakMemory, or 0 if the kernel does not tell.
func peakMemory() int64 {
	status, _ := os.ReadFile("/proc/self/status")
	match := peakLine.FindSubmatch(status)
	if match == nil {
		return 0
	}
	kib, _ := strconv.ParseInt(string(match[1]), 10, 64)
	return kib << 10
}

// resetPeakMemory may fail. Each phase then has the peak of the whole process so far.
func resetPeakMemory() { _ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) }
