package simulation

import (
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/xgbrun/xgbrun/job"
)

// world is one run of a job: its machines and processes, the faults to come, and a record of what has happened.
type world struct {
	job simulatedJob
	// faults has those of each attempt.
	faults    [][]*injection
	peerDeath peerDeath
	policy    *job.Cluster
	onEvent   func(*world, job.Event)
	// machines has each by its name and by its address.
	machines map[string]*machine
	// daemons has the agent of each machine, by its name.
	daemons map[string]*daemon
	began   time.Time

	mu      sync.Mutex
	outages []outage
	// workers has every worker process so far, and latest the last one of each machine.
	workers []*process
	latest  map[*machine]*process
	// pending has what will go wrong in the workers' next rounds.
	pending map[roundFault]bool

	// written has the rows in each file of a folder of predictions.
	written map[string][]int64

	// attempt counts from 0. armed says that its faults are set to strike.
	attempt int
	armed   bool
	record
}

// record is what a run has shown. Times count from its start.
type record struct {
	messages []message
	// firstStart is when the first worker was started, from which the faults of the first attempt count.
	firstStart time.Duration
	// lastAnswer has, by machine, when a worker there last answered a call.
	lastAnswer map[string]time.Duration
	// calls counts the answers of all workers, by call.
	calls map[string]int
	// partsWritten counts the parts of a folder that workers have written.
	partsWritten int
	// transcript has a line for each event and fault.
	transcript []string
	// losses has, for each attempt, what the drivers have said of why it was lost. warnings has their warnings.
	losses, warnings map[int][]string
}

// message is one write on a connection. from and to name the machines of workers, and are empty for a driver.
type message struct {
	from, to      string
	sent, arrived time.Duration
}

const driverMachine = "driver"

func hostName(i int) string { return fmt.Sprint("host-", i) }

func newWorld(j simulatedJob, s schedule) *world {
	w := &world{
		job: j, faults: s.faults, peerDeath: s.peerDeath, policy: s.policy, onEvent: s.onEvent, began: time.Now(),
		machines: map[string]*machine{}, latest: map[*machine]*process{},
		pending: map[roundFault]bool{}, daemons: map[string]*daemon{}, written: map[string][]int64{},
		record: record{
			lastAnswer: map[string]time.Duration{}, calls: map[string]int{},
			losses: map[int][]string{}, warnings: map[int][]string{},
		},
	}
	address := netip.MustParseAddr("10.0.0.1")
	for i := range j.hosts + 1 {
		m := &machine{name: hostName(i), address: address, listeners: map[int]*socket{}, lastPort: 10_000}
		if i == j.hosts {
			m.name = driverMachine
		}
		w.machines[m.name] = m
		w.machines[address.String()] = m
		w.daemons[m.name] = &daemon{}
		address = address.Next()
	}
	if s.prepare != nil {
		s.prepare(w)
	}
	return w
}

// cluster returns the job's settings for some hosts.
func (w *world) cluster(hosts []job.Host) job.Cluster {
	c := job.Cluster{MaxRestarts: new(maxRestarts)}
	if w.policy != nil {
		c = *w.policy
	}
	c.Hosts = hosts
	c.HeartbeatTimeout = heartbeatTimeout
	c.JoinTimeout = joinTimeout
	return c
}

// addWorker makes a worker's process, and returns the driver's end of its stream. The first of an attempt arms its faults.
func (w *world) addWorker(driver *process, m *machine) (*process, *conn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	m.started++
	p := w.newProcess(m, fmt.Sprintf("worker %d of %s", m.started, m.name))
	var ofDriver *conn
	ofDriver, p.toDriver = w.connect(p.name, driver, p, netip.AddrPort{}, netip.AddrPort{})
	w.workers = append(w.workers, p)
	w.latest[m] = p

	if attempt := w.attempt; !w.armed && attempt < len(w.faults) {
		for _, f := range w.faults[attempt] {
			time.AfterFunc(f.after, func() { w.inject(f, attempt) })
		}
	}
	if len(w.workers) == 1 {
		w.firstStart = time.Since(w.began)
	}
	w.armed = true
	return p, ofDriver
}

// endAttempt notes why an attempt was lost.
func (w *world) endAttempt(causes ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.losses[w.attempt] = causes
	w.note("lost: " + strings.Join(causes, " | "))
	w.attempt++
	w.armed = false
}

// note adds a line to the transcript. The caller holds the mutex.
func (w *world) note(line string) {
	w.transcript = append(w.transcript, fmt.Sprintf("%15.9f %s", time.Since(w.began).Seconds(), line))
}

func (w *world) recordEvent(e job.Event) {
	if w.onEvent != nil {
		defer w.onEvent(w, e)
	}
	if e.Kind == job.EventRestart {
		w.endAttempt(e.Cause)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.note(fmt.Sprint(e.Kind, " ", e.Round, " ", e.Message))
	if e.Kind == job.EventWarning {
		w.warnings[w.attempt] = append(w.warnings[w.attempt], e.Message)
	}
}

func (w *world) recordMessage(from, to *process, latency time.Duration) {
	m := message{sent: time.Since(w.began), arrived: time.Since(w.began) + latency}
	if from.toDriver != nil {
		m.from = from.machine.name
	}
	if to.toDriver != nil {
		m.to = to.machine.name
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.messages = append(w.messages, m)
}

func (w *world) recordAnswer(m *machine, call string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastAnswer[m.name] = time.Since(w.began)
	w.calls[call]++
}

// survivors names the workers that are still running, and kills them.
func (w *world) survivors() (names []string) {
	w.mu.Lock()
	workers := w.workers
	w.mu.Unlock()
	for _, p := range workers {
		if p.ctx.Err() == nil {
			names = append(names, p.name)
			p.exit("the simulation is over")
		}
	}
	return names
}
