package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// waitingPause lies between two tries of a job that waits for hosts.
const waitingPause = time.Second

// startWorkers starts a worker in every slot of the hosts that can be had. If those are
// too few, it waits for more as long as the job allows. No restart mends its error.
func (d *driver) startWorkers(ctx context.Context, order protocol.Order) ([]*worker, error) {
	order.Cluster = d.Cluster
	order.Cluster.Hosts = nil
	order.Input = d.Input

	hosts := d.candidates()
	var deadline time.Time
	for {
		workers, call, err := d.startOn(ctx, hosts, order)
		if err == nil && d.isEnough(call) {
			d.settle(call)
			return workers, nil
		}
		closeAll(workers)
		if err != nil {
			return nil, err
		}
		if len(hosts) < len(d.hosts) { // The job can no longer be choosy.
			hosts = d.hosts
			continue
		}
		if d.Cluster.WaitForHosts == 0 {
			return nil, d.shortage(call)
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(d.Cluster.WaitForHosts)
			d.report(job.EventWarning, "%v; waiting up to %v for hosts (--wait-for-hosts)", d.shortage(call), d.Cluster.WaitForHosts)
		}
		if err := d.awaitHosts(ctx, call, deadline); err != nil {
			return nil, err
		}
	}
}

func (d *driver) isEnough(call rollCall) bool { return slotsOf(call.reached) >= d.slotsNeeded() }

// answerTime returns how long a host that the job needs has to answer.
func (d *driver) answerTime() time.Duration {
	if d.hasRun {
		return d.patience()
	}
	return d.Cluster.JoinTimeout
}

// candidates returns the hosts to try for the next attempt.
func (d *driver) candidates() []*host {
	present := d.hostsThat((*host).isPresent)
	if d.hasRun && d.splitMatters && !slices.ContainsFunc(present, (*host).isCutOff) {
		return present
	}
	d.releaseDraining()
	if d.newcomersFailed {
		return d.hostsThat((*host).isPresent)
	}
	return d.hostsThat(func(h *host) bool { return h.isPresent() || !time.Now().Before(h.barredUntil) })
}

// releaseDraining lets go of agents that are shutting down, unless the job cannot do without them.
func (d *driver) releaseDraining() {
	working := d.hostsThat(func(h *host) bool { return h.isPresent() && !h.isCutOff() })
	left := slotsOf(working)
	for _, h := range working {
		if err := h.conn.Err(); errors.Is(err, launch.ErrDraining) && left-h.Slots >= d.slotsNeeded() {
			left -= h.Slots
			d.giveUp(h, err, left)
		}
	}
}

// startOn starts the workers of those hosts that answer, and returns them in the order of the worker list.
func (d *driver) startOn(ctx context.Context, hosts []*host, order protocol.Order) ([]*worker, rollCall, error) {
	started := make([][]*worker, len(d.hosts))
	call, err := d.reachHosts(ctx, hosts, d.answerTime(), func(ctx context.Context, h *host) (err error) {
		own := order
		own.Host, own.HostIndex = h.Host, h.index
		started[h.index], err = d.startSlots(ctx, h, own)
		return err
	})
	return slices.Concat(started...), call, cmp.Or(ctx.Err(), err)
}

// settle makes the hosts that were reached those of the job, and tells the user what has changed.
func (d *driver) settle(call rollCall) {
	workers := slotsOf(call.reached)
	for _, a := range call.failed {
		if a.host.isPresent() {
			d.giveUp(a.host, a.err, workers)
		} else if a.expected {
			d.turnAway(a.host, a.err)
		}
	}
	for _, h := range call.reached {
		h.conn.Confirm()
		if h.absent {
			d.takeIn(h, workers)
		}
	}
}

// shortage is the error for a roll call that has found too few workers.
func (d *driver) shortage(call rollCall) *job.Error {
	// A host that has just gone explains more than one that has been gone for long.
	first := call.failed[max(0, slices.IndexFunc(call.failed, func(a answer) bool { return a.host.isPresent() }))]
	err := first.host.problem(first.err)
	if d.hasRun {
		err.Kind = job.ErrorLost
	}
	left := slotsOf(d.hosts)
	for _, a := range call.failed {
		left -= a.host.Slots
	}
	switch {
	case d.hasRun && d.Cluster.LocalData:
		err.Message += "; no other host has its data, so the job cannot go on"
	case d.hasRun || d.slotsNeeded() < slotsOf(d.hosts):
		err.Message += fmt.Sprintf("; that leaves %d workers, fewer than --min-workers %d", left, d.slotsNeeded())
	}
	return err
}

// awaitHosts connects to hosts until they are enough. last is the roll call that found too few.
func (d *driver) awaitHosts(ctx context.Context, last rollCall, deadline time.Time) error {
	for {
		// Two jobs that each kept some agents would wait for each other.
		if !d.hasRun && slices.ContainsFunc(last.failed, func(a answer) bool { return errors.Is(a.err, launch.ErrBusy) }) {
			disconnectAll(d.hosts)
		}
		if err := sleep(ctx, min(waitingPause, time.Until(deadline))); err != nil {
			return err
		}
		if d.isOutOfTime() {
			err := d.shortage(last)
			err.Message += fmt.Sprintf("; giving up after --max-time %v", d.MaxTime)
			return err
		}
		timeLeft := time.Until(deadline)
		if timeLeft <= 0 {
			err := d.shortage(last)
			err.Message += fmt.Sprintf("; giving up after waiting %v (--wait-for-hosts)", d.Cluster.WaitForHosts)
			return err
		}
		call, err := d.reachHosts(ctx, d.hosts, min(d.patience(), timeLeft), func(context.Context, *host) error { return nil })
		if err := cmp.Or(ctx.Err(), err); err != nil || d.isEnough(call) {
			return err
		}
		last = call
	}
}
