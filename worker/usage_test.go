package worker

import (
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

func TestAPhaseAddsUpItsTimeWithoutTheWaitsForTheCoordinator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waited := time.Hour
		var m meter
		m.start(func() time.Duration { return waited })
		for _, step := range []struct {
			phase      string
			work, wait time.Duration
		}{{"scan", 2, 5}, {"boost", 3, 0}, {"scan", 4, 1}} {
			time.Sleep((step.work + step.wait) * time.Second)
			waited += step.wait * time.Second
			m.endPhase(step.phase)
		}
		expectEqual(t, m.usage.Phases["scan"].Seconds, 6.0)
		expectEqual(t, m.usage.Phases["boost"].Seconds, 3.0)
	})
}

func TestAPhaseHasThePeakOfItsMemoryAndItsCPUTime(t *testing.T) {
	const size = 64 << 20
	var m meter
	m.start(func() time.Duration { return 0 })
	m.endPhase("before")
	region := must(unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_POPULATE))
	defer func() { succeed(t, unix.Munmap(region)) }()
	clear(region)
	m.endPhase("scan")
	before, scan := m.usage.Phases["before"], m.usage.Phases["scan"]
	if scan.PeakMemory < before.PeakMemory+size/2 || scan.CPUSeconds <= 0 {
		t.Errorf("got %+v after %+v", scan, before)
	}
}
