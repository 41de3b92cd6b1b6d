package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/xgbrun/xgbrun/internal/cluster/driver"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

const forever = 1000 * time.Hour

// minuteJob has about a minute of rounds, and loads in half a second.
var minuteJob = simulatedJob{task: trainTask, hosts: 3, slots: 1, partitions: partitions, rounds: 400}

func undisturbedResult(t *testing.T, j simulatedJob) result {
	return simulate(t, j.onOneWorker(), schedule{}).result
}

// disturb runs a job, and shows its transcript if the test fails.
func disturb(t *testing.T, j simulatedJob, s schedule) outcome {
	o := simulate(t, j, s)
	t.Cleanup(func() {
		for _, line := range o.transcript {
			if t.Failed() && !strings.Contains(line, " round ") && !strings.Contains(line, " checkpoint ") {
				t.Log(line)
			}
		}
	})
	return o
}

// timesOfText returns when the transcript has lines with some text.
func (r record) timesOfText(text string) (times []time.Duration) {
	for _, line := range r.transcript {
		if strings.Contains(line, text) {
			at, _ := time.ParseDuration(strings.Fields(line)[0] + "s")
			times = append(times, at)
		}
	}
	return times
}

func expectCount(t *testing.T, o outcome, text string, want int) {
	t.Helper()
	if got := len(o.timesOfText(text)); got != want {
		t.Fatalf("%q is in the transcript %d times, want %d", text, got, want)
	}
}

// after returns a schedule.prepare that acts some time into the job.
func after(d time.Duration, act func(*world)) func(*world) {
	return func(w *world) { time.AfterFunc(d, func() { act(w) }) }
}

// killAfter returns a schedule.onEvent that kills a worker once an attempt has reported so many events of a kind.
func killAfter(kind job.EventKind, events func() int) func(*world, job.Event) {
	left := events()
	return func(w *world, e job.Event) {
		if e.Kind == job.EventRestart {
			left = events()
		}
		if e.Kind != kind {
			return
		}
		if left--; left == 0 {
			w.killWorker(hostName(1))
		}
	}
}

func TestAJobThatMakesProgressSurvivesAnyNumberOfLosses(t *testing.T) {
	train := simulatedJob{task: trainTask, hosts: 2, slots: 1, partitions: partitions, rounds: 40}
	cv := simulatedJob{task: cvTask, hosts: 2, slots: 1, partitions: partitions, rounds: 2}
	for _, j := range []simulatedJob{train, cv} {
		want := undisturbedResult(t, j)
		for seed := range count(5, 200) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			s := schedule{policy: &job.Cluster{}, onEvent: killAfter(job.EventFold, func() int { return 1 })}
			if j.task == trainTask {
				s.onEvent = killAfter(job.EventRound, func() int { return 3 + random.IntN(4) })
			}
			s.peerDeath = peerDeath(random.IntN(int(peerDeaths)))
			o := disturb(t, j, s)
			expectResult(t, o, want)
			if len(o.losses) <= job.DefaultMaxRestarts {
				t.Errorf("%v, seed %d: there were only %d losses", j, seed, len(o.losses))
			}
		}
	}
}

func TestRestartsRunOut(t *testing.T) {
	for want, s := range map[string]schedule{
		"giving up after 3 restarts in a row without progress": {
			policy: &job.Cluster{}, onEvent: killAfter(job.EventWorker, func() int { return 1 }),
		},
		"giving up after restart 3 of 3": {
			policy: &job.Cluster{MaxRestarts: new(3)}, onEvent: killAfter(job.EventRound, func() int { return 10 }),
		},
	} {
		if o := disturb(t, minuteJob, s); !fault.IsLost(o.err) || !strings.Contains(o.err.Error(), want) || len(o.losses) != 3 {
			t.Errorf("got %v after %d restarts, want: %s", o.err, len(o.losses), want)
		}
	}
}

func TestAHostThatReturnsIsTakenInIfThatPays(t *testing.T) {
	for name, c := range map[string]struct {
		rounds, takenIn int
	}{"early": {400, 1}, "near the end": {128, 0}} {
		t.Run(name, func(t *testing.T) {
			j := minuteJob
			j.rounds = c.rounds
			cut := after(time.Second, func(w *world) { w.cutOff(hostName(0), "", 28*time.Second) })
			o := disturb(t, j, schedule{policy: &job.Cluster{MaxRestarts: new(1)}, prepare: cut})
			expectResult(t, o, undisturbedResult(t, j))
			expectCount(t, o, "lost: ", 1)
			expectCount(t, o, "taking in host host-0", c.takenIn)
			if waited := o.timesOfText("going on without it")[0] - o.timesOfText("lost: ")[0]; waited > 3*time.Second {
				t.Errorf("the job waited %v for a host that it could take in later", waited)
			}
			if rounds := o.timesOfText(" round "); rounds[len(rounds)-1] < 29*time.Second {
				t.Error("the job ended before the host was back")
			}
		})
	}
}

func TestARestartUsesTheHostsThatAreBackAndWaitsForNoOther(t *testing.T) {
	j := simulatedJob{task: cvTask, hosts: 4, slots: 1, partitions: partitions, rounds: 30}
	o := disturb(t, j, schedule{policy: &job.Cluster{MinWorkers: 1}, prepare: func(w *world) {
		w.cutOff(hostName(2), "", 5*time.Second)
		w.cutOff(hostName(3), "", forever)
		time.AfterFunc(15*time.Second, func() { w.killWorker(hostName(1)) })
	}})
	expectResult(t, o, undisturbedResult(t, j))
	expectCount(t, o, "taking in host host-2", 1)
	if waited := o.timesOfText("taking in")[0] - o.timesOfText("lost: ")[0]; waited < 0 || waited > time.Second {
		t.Errorf("the host was taken in %v after the loss", waited)
	}
}

func TestAHostThatCannotBeTakenInCostsNoRestart(t *testing.T) {
	newcomer := hostName(0)
	for name, c := range map[string]struct {
		spoil func(*world)
		warns bool
	}{
		"unreachable for its peers": {func(w *world) { w.cutOff(newcomer, hostName(1), forever) }, true},
		"another version":           {func(w *world) { w.daemons[newcomer].otherVersion.Store(true) }, true},
		"shutting down":             {func(w *world) { w.daemons[newcomer].drain() }, false},
		"busy":                      {func(w *world) { w.occupy(t, newcomer) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			o := disturb(t, minuteJob, schedule{policy: &job.Cluster{MinWorkers: 1, MaxRestarts: new(0)}, prepare: func(w *world) {
				w.cutOff(newcomer, "", 5*time.Second)
				c.spoil(w)
			}})
			expectResult(t, o, undisturbedResult(t, minuteJob))
			if warnings := len(o.timesOfText("could not take in host " + newcomer)); (warnings > 0) != c.warns || warnings > 3 {
				t.Errorf("it warned %d times", warnings)
			}
		})
	}
}

// occupy gives a machine's agent to another job.
func (w *world) occupy(t *testing.T, name string) {
	lease, err := w.daemons[name].Claim(context.Background(), "~", "elsewhere")
	if err != nil {
		t.Fatal(err)
	}
	lease.Confirm()
}

func TestAHostThatFlapsIsTakenInEverMoreSlowly(t *testing.T) {
	j := minuteJob
	j.rounds = 1000
	const away = 15 * time.Second
	cutOff := func(w *world) { w.cutOff(hostName(2), "", away) }
	o := disturb(t, j, schedule{policy: &job.Cluster{MinWorkers: 1}, prepare: cutOff, onEvent: func(w *world, e job.Event) {
		if strings.HasPrefix(e.Message, "taking in") {
			after(2*time.Second, cutOff)(w)
		}
	}})
	expectResult(t, o, undisturbedResult(t, j))
	cuts, returns := o.timesOfText("FAULT"), o.timesOfText("taking in")
	if len(returns) < 4 {
		t.Fatalf("it was taken in %d times", len(returns))
	}
	for i, holdOff := range []time.Duration{0, heartbeatTimeout, 2 * heartbeatTimeout, 4 * heartbeatTimeout} {
		if waited := returns[i] - cuts[i] - away; waited < holdOff || waited > holdOff+5*time.Second {
			t.Errorf("after its return %d it waited %v, want about %v", i+1, waited, holdOff)
		}
	}
}

func TestARestartLetsGoOfAnAgentThatIsShuttingDown(t *testing.T) {
	for minWorkers, released := range map[int]int{2: 1, 3: 0} {
		o := disturb(t, minuteJob, schedule{policy: &job.Cluster{MinWorkers: minWorkers}, prepare: after(time.Second, func(w *world) {
			w.daemons[hostName(2)].drain()
			w.killWorker(hostName(1))
		})})
		expectResult(t, o, undisturbedResult(t, minuteJob))
		expectCount(t, o, "the agent is shutting down; going on without it", released)
	}
}

func TestTooFewHosts(t *testing.T) {
	j := minuteJob
	j.rounds = 20
	const gone, long, short = 5 * time.Minute, 10 * time.Minute, time.Minute
	for name, c := range map[string]struct {
		policy job.Cluster
		// So many hosts are gone from this time on.
		hosts int
		from  time.Duration
		err   string
	}{
		"all are needed at the start":   {job.Cluster{}, 1, 0, "host host-0:7000: it did not answer in time"},
		"too few at the start":          {job.Cluster{MinWorkers: 2}, 2, 0, "that leaves 1 workers, fewer than --min-workers 2"},
		"waiting for all at the start":  {job.Cluster{WaitForHosts: long}, 1, 0, ""},
		"waiting for some at the start": {job.Cluster{WaitForHosts: long, MinWorkers: 2}, 2, 0, ""},
		"waiting for some":              {job.Cluster{WaitForHosts: long, MinWorkers: 3}, 1, time.Second, ""},
		"waiting for any":               {job.Cluster{WaitForHosts: long}, 3, time.Second, ""},
		"waiting in vain":               {job.Cluster{WaitForHosts: short}, 3, time.Second, "giving up after waiting 1m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			cut := func(w *world) {
				for i := range c.hosts {
					w.cutOff(hostName(i), "", gone)
				}
			}
			if c.from > 0 {
				cut = after(c.from, cut)
			}
			o := disturb(t, j, schedule{policy: &c.policy, prepare: cut})
			if c.err == "" {
				expectResult(t, o, undisturbedResult(t, j))
				expectCount(t, o, "waiting up to 10m0s for hosts", 1)
			} else if !fault.IsLost(o.err) || !strings.Contains(o.err.Error(), c.err) {
				t.Errorf("got %v, want: %s", o.err, c.err)
			}
		})
	}
}

func TestHostsComeAndGo(t *testing.T) {
	j := minuteJob
	j.hosts, j.rounds = 4, 200
	want := undisturbedResult(t, j)
	for seed := range count(20, 2000) {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
			s := schedule{
				policy:    &job.Cluster{MinWorkers: 1 + random.IntN(3), WaitForHosts: 5 * time.Minute},
				peerDeath: peerDeath(random.IntN(int(peerDeaths))),
			}
			s.prepare = func(w *world) {
				w.cutOff(hostName(random.IntN(j.hosts)), "", upTo(10*time.Second))
				// The faults lie far enough apart for some rounds in between.
				for at := 12*time.Second + upTo(5*time.Second); at < 100*time.Second; at += 15*time.Second + upTo(15*time.Second) {
					victim, lasts := hostName(random.IntN(j.hosts)), upTo(40*time.Second)
					time.AfterFunc(at, func() { w.cutOff(victim, "", lasts) })
				}
			}
			expectResult(t, disturb(t, j, s), want)
		})
	}
}

// contend starts jobs at once on the same agents, each with a list in an order of its own, and returns their errors.
func contend(t *testing.T, seed, jobs int, policy job.Cluster) []error {
	errs := make([]error, jobs)
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		j := simulatedJob{task: predictTask, hosts: 4, slots: 1, partitions: partitions}
		w := newWorld(j, schedule{policy: &policy})
		var running sync.WaitGroup
		for i := range errs {
			var hosts []job.Host
			for _, host := range random.Perm(j.hosts) {
				hosts = append(hosts, job.Host{Address: hostName(host) + ":7000"})
			}
			p := w.newProcess(w.machines[driverMachine], fmt.Sprintf("driver %d of seed %d", i, seed))
			running.Go(func() { errs[i] = (&frontEnd{world: w}).drive(t.Context(), p, driver.AllWorkers{}, hosts) })
		}
		running.Wait()
		time.Sleep(2 * joinTimeout)
	})
	return errs
}

func TestOneOfTheJobsThatWantTheSameAgentsGetsThem(t *testing.T) {
	for seed := range count(50, 2000) {
		winners := 0
		for _, err := range contend(t, seed, 2+seed%2, job.Cluster{}) {
			if err == nil {
				winners++
			} else if !strings.Contains(err.Error(), "the agent is busy with a job from driver") {
				t.Errorf("seed %d: %v", seed, err)
			}
		}
		if winners != 1 {
			t.Errorf("seed %d: %d jobs ran", seed, winners)
		}
	}
}

func TestJobsThatWaitForTheSameAgentsTakeTurns(t *testing.T) {
	for seed := range count(20, 1000) {
		for _, err := range contend(t, seed, 3, job.Cluster{WaitForHosts: time.Minute}) {
			if err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
		}
	}
}
