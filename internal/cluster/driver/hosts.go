package driver

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// host is an entry of the worker list. Its connection lasts over restarts, so that no other job takes an agent in between.
type host struct {
	job.Host
	index int
	lease string
	// conn belongs to the host's probe while an attempt runs without it.
	conn launch.Host

	// absent says that the job runs without it. ready says that its probe has found it fit to be taken in.
	absent bool
	ready  atomic.Bool
	// newcomer says that it has been taken in, and the job has yet to show that it works with it.
	newcomer bool
	// suspect says that the last loss was here.
	suspect bool
	flapping
}

func (h *host) isPresent() bool  { return !h.absent }
func (h *host) isNewcomer() bool { return h.newcomer }
func (h *host) isReady() bool    { return h.ready.Load() }

// isExpected reports whether the host is worth waiting for: it is part of the job, or known to be back.
func (h *host) isExpected() bool { return !h.absent || h.conn != nil }

// isCutOff reports whether the host has no connection that works.
func (h *host) isCutOff() bool { return h.conn == nil || fault.IsLost(h.conn.Err()) }

func (h *host) disconnect() {
	if h.conn != nil {
		h.conn.Close()
		h.conn = nil
	}
}

// problem words an error as one of this host.
func (h *host) problem(err error) *job.Error {
	problem := fault.From(err)
	if h.Address != "localhost" {
		problem.Message = "host " + h.Address + ": " + problem.Message
	}
	return problem
}

// isPassing reports whether a host that has failed so may work later, without anybody setting it up anew.
func isPassing(err error) bool {
	return fault.IsLost(err) || errors.Is(err, launch.ErrBusy) || errors.Is(err, launch.ErrDraining)
}

func slotsOf(hosts []*host) (slots int) {
	for _, h := range hosts {
		slots += h.Slots
	}
	return slots
}

func disconnectAll(hosts []*host) {
	var closing sync.WaitGroup
	for _, h := range hosts {
		closing.Go(h.disconnect)
	}
	closing.Wait()
}

// hostsThat returns the hosts that pass a test, in the order of the worker list.
func (d *driver) hostsThat(test func(*host) bool) (hosts []*host) {
	for _, h := range d.hosts {
		if test(h) {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// slotsNeeded returns the fewest workers that the next attempt can do with.
func (d *driver) slotsNeeded() int {
	_, isExec := d.task.(protocol.Exec)
	if d.Cluster.LocalData || isExec || (!d.hasRun && d.Cluster.MinWorkers == 0) {
		return slotsOf(d.hosts)
	}
	return max(d.Cluster.MinWorkers, 1)
}

// patience is how long a process gets to start, and a lost host to come back.
func (d *driver) patience() time.Duration { return max(d.Cluster.HeartbeatTimeout, 3*time.Second) }

// changeCost is about what the job loses when a host goes: the time to notice that, or to load again.
func (d *driver) changeCost() time.Duration { return max(d.patience(), d.reload) }

// giveUp has the job go on without a host, on so many workers.
func (d *driver) giveUp(h *host, reason error, left int) {
	h.disconnect()
	h.absent = true
	h.newcomer = false
	h.leave(time.Now(), d.changeCost())
	d.report(job.EventWarning, "%v; going on without it, with all rows shared among the %d workers left", h.problem(reason), left)
}

// takeIn makes a host part of the job, which then has so many workers.
func (d *driver) takeIn(h *host, workers int) {
	h.absent = false
	h.newcomer = true
	h.joined = time.Now()
	d.report(job.EventNote, "taking in host %s, with all rows shared among %d workers", h.Address, workers)
}

// turnAway leaves out a host that was back, but that the job did not work with.
func (d *driver) turnAway(h *host, reason error) {
	h.disconnect()
	h.absent = true
	h.newcomer = false
	h.failToJoin(time.Now(), d.changeCost())
	d.report(job.EventWarning, "could not take in host %s: %v; going on without it, and trying it again later", h.Address, reason)
}
