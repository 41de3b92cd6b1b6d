package simulation

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/xgbrun/xgbrun/job"
)

type faultKind string

const (
	kill   faultKind = "kill"
	freeze faultKind = "freeze"
	// cutHost cuts a machine off from all others, and cutPair two machines from each other.
	cutHost faultKind = "cut off"
	cutPair faultKind = "cut between"
	// corrupt makes a collective give one worker a wrong result, without an error.
	corrupt faultKind = "corrupt"
	// stall makes a collective never return on one worker, whose heartbeats go on.
	stall faultKind = "stall"

	// A job must bear these two without a restart. delay holds up a machine's traffic for less than
	// the heartbeat timeout, and slowRound keeps a worker computing for longer than that.
	delay     faultKind = "delay"
	slowRound faultKind = "slow round"
)

// injection is one fault.
type injection struct {
	kind faultKind
	// victim names a machine, and for cutPair other names the second.
	victim, other string
	// after counts from the start of the attempt. lasts is for cuts and delays.
	after, lasts time.Duration
	// landed says that it has struck a running worker, in its attempt.
	landed bool
}

func (f *injection) String() string {
	return fmt.Sprintf("%s %s %s after %v for %v", f.kind, f.victim, f.other, f.after, f.lasts)
}

func (f *injection) isHarmless() bool { return f.kind == delay || f.kind == slowRound }

// schedule is all that goes wrong in one run.
type schedule struct {
	// faults has those of each attempt. At most one of an attempt is not harmless, and that comes first.
	faults    [][]*injection
	peerDeath peerDeath

	// policy, if set, has the job's MaxRestarts, MinWorkers, WaitForHosts and LocalData.
	policy *job.Cluster
	// prepare, if set, is called before the job starts, and onEvent after each of its events.
	prepare func(*world)
	onEvent func(*world, job.Event)
}

// newSchedule draws faults for up to three attempts, each at one of the messages of the undisturbed job.
func newSchedule(random *rand.Rand, j simulatedJob, undisturbed []message) schedule {
	harmful := []faultKind{kill, kill, freeze, cutHost, cutPair}
	harmless := []faultKind{delay}
	if j.task != predictTask && j.task != folderTask {
		harmful = append(harmful, corrupt, stall)
		harmless = append(harmless, slowRound)
	}
	s := schedule{peerDeath: peerDeath(random.IntN(int(peerDeaths)))}
	if random.IntN(8) == 0 {
		s.faults = [][]*injection{{newInjection(random, harmless, undisturbed)}}
		return s
	}
	for range []int{1, 1, 1, 1, 1, 2, 2, 3}[random.IntN(8)] {
		faults := []*injection{newInjection(random, harmful, undisturbed)}
		if random.IntN(4) == 0 {
			second := newInjection(random, harmless, undisturbed)
			if second.after != faults[0].after { // Two faults at one instant would not replay in the same order.
				faults = append(faults, second)
			}
		}
		s.faults = append(s.faults, faults)
	}
	return s
}

func newInjection(random *rand.Rand, kinds []faultKind, undisturbed []message) *injection {
	f := &injection{kind: kinds[random.IntN(len(kinds))]}
	var m message
	for f.victim == "" || (f.kind == cutPair && (f.other == "" || f.other == f.victim)) {
		m = undisturbed[random.IntN(len(undisturbed))]
		f.victim, f.other = m.from, m.to
		if random.IntN(2) == 0 {
			f.victim, f.other = m.to, m.from
		}
	}
	if f.kind != cutPair {
		f.other = ""
	}
	// Just before the message is sent, while it travels, or just after it has arrived.
	f.after = []time.Duration{max(m.sent-1, 1), m.sent + 1, m.arrived + 1}[random.IntN(3)]

	between := func(low, high float64) time.Duration {
		return time.Duration((low + random.Float64()*(high-low)) * float64(heartbeatTimeout))
	}
	switch {
	case f.kind == delay:
		f.lasts = between(0, 0.7)
	case f.kind == cutHost && random.IntN(3) == 0:
		f.lasts = 1000 * time.Hour // The machine is gone for good.
	case f.kind == cutHost || f.kind == cutPair:
		f.lasts = between(1.5, 2.5)
	}
	return f
}

// inject strikes, unless the attempt is over or the victim has no worker in it.
func (w *world) inject(f *injection, attempt int) {
	w.mu.Lock()
	m := w.machines[f.victim]
	p := w.latest[m]
	f.landed = attempt == w.attempt && p != nil && p.ctx.Err() == nil
	if f.landed {
		w.note("FAULT " + f.String())
		switch f.kind {
		case freeze:
			p.frozen.Store(true)
		case cutHost, cutPair, delay:
			w.outages = append(w.outages, outage{a: m, b: w.machines[f.other], until: time.Now().Add(f.lasts)})
		case corrupt, stall, slowRound:
			w.pending[roundFault{p, f.kind}] = true
		}
	}
	w.mu.Unlock()
	if f.landed && f.kind == kill {
		p.exit("the worker was killed (SIGKILL)")
	}
}

// roundFault is a fault that waits for its victim's next round.
type roundFault struct {
	victim *process
	kind   faultKind
}

// takeFault reports whether a fault of that kind waits for the worker, and uses it up.
func (w *world) takeFault(p *process, kind faultKind) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	f := roundFault{p, kind}
	due := w.pending[f]
	delete(w.pending, f)
	return due
}

// cutOff cuts a machine off from now on: from one other, or from all if that is "".
func (w *world) cutOff(name, other string, lasts time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.note(fmt.Sprintf("FAULT cut off %s %s for %v", name, other, lasts))
	w.outages = append(w.outages, outage{a: w.machines[name], b: w.machines[other], until: time.Now().Add(lasts)})
}

// killWorker kills the latest worker of a machine.
func (w *world) killWorker(name string) {
	w.mu.Lock()
	p := w.latest[w.machines[name]]
	w.note("FAULT kill " + name)
	w.mu.Unlock()
	p.exit("the worker was killed (SIGKILL)")
}
