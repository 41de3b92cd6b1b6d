package worker

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/cores"
	"github.com/xgbrun/xgbrun/job"
)

// measure returns the usage so far.
func (w *worker) measure(request protocol.MeasureRequest) (protocol.MeasureReply, error) {
	w.meter.endPhase("boost")
	if request.Release {
		w.emptySlot()
	}
	return protocol.MeasureReply{Usage: w.meter.usage}, nil
}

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

// start begins the first phase. Its peak of memory includes all that came before, such as receiving a checkpoint.
func (m *meter) start(waited func() time.Duration) {
	*m = meter{usage: job.Usage{Phases: map[string]job.Phase{}}, waited: waited}
	m.last = m.read()
}

// endPhase adds all since the last phase ended to the one of that name.
func (m *meter) endPhase(name string) {
	current := m.read()
	phase := m.usage.Phases[name]
	phase.Seconds += (current.now.Sub(m.last.now) - (current.waited - m.last.waited)).Seconds()
	phase.CPUSeconds += (current.cpu - m.last.cpu).Seconds()
	phase.PeakMemory = max(phase.PeakMemory, cores.PeakMemory())
	m.usage.Phases[name] = phase
	cores.ResetPeakMemory()
	m.last = current
}

func (m *meter) read() reading {
	var own unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &own) // It fails only for other arguments.
	return reading{now: time.Now(), waited: m.waited(), cpu: time.Duration(own.Utime.Nano() + own.Stime.Nano())}
}
