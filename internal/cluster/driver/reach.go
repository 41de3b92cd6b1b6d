package driver

import (
	"context"
	"time"

	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/transport/network"
)

// A job that has enough workers gives its other hosts startGrace to answer at the start, and at least leastGrace at a restart.
const (
	startGrace = 3 * time.Second
	leastGrace = time.Second
)

// answer is how a host has responded.
type answer struct {
	host *host
	// expected is what host.isExpected said before.
	expected bool
	err      error
}

// rollCall is the outcome of trying some hosts.
type rollCall struct {
	reached []*host
	// failed is in the order in which the hosts failed.
	failed []answer
}

// grace returns how long a job that could go on waits for the rest of its hosts. If it can take them
// in later, a wait that is longer than a reload would save nothing.
func (d *driver) grace() time.Duration {
	switch {
	case !d.hasRun:
		return startGrace
	case d.canGrow():
		return min(max(d.reload, leastGrace), d.patience())
	}
	return d.patience()
}

// reachHosts connects to hosts side by side, and calls use for each. They get all of patience only while the job lacks
// workers. After that, those that are expected get the grace, and the others are not waited for.
//
// The error is for a host that is set up wrongly, which only at the start is a reason to end the job.
func (d *driver) reachHosts(
	ctx context.Context, hosts []*host, patience time.Duration, use func(context.Context, *host) error,
) (call rollCall, err error) {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	forExpected, endGrace := context.WithCancel(ctx)
	defer endGrace()
	forOthers, dropOthers := context.WithCancel(ctx)
	defer dropOthers()

	answers := make(chan answer)
	pendingExpected := 0
	for _, h := range hosts {
		expected := h.isExpected()
		waits := hostWaits{patience: patience, answer: forOthers, copying: forOthers}
		if expected {
			waits = hostWaits{patience: patience, answer: forExpected, copying: ctx}
			pendingExpected++
		}
		go func() { answers <- answer{host: h, expected: expected, err: d.reachHost(ctx, h, waits, use)} }()
	}

	needed, have, possible := d.slotsNeeded(), 0, slotsOf(hosts)
	var grace *time.Timer
	for range hosts {
		a := <-answers
		if a.expected {
			pendingExpected--
		}
		switch {
		case a.err == nil:
			call.reached = append(call.reached, a.host)
			have += a.host.Slots
		case ctx.Err() != nil: // It was cut short, which says nothing about it.
		case !d.hasRun && !isPassing(a.err):
			err = a.host.problem(a.err)
			abort()
		default:
			call.failed = append(call.failed, a)
			possible -= a.host.Slots
		}
		if possible < needed && !d.hasRun { // Another job may be waiting for the agents that this one has got.
			abort()
		}
		if have >= needed && grace == nil {
			grace = time.AfterFunc(d.grace(), endGrace)
		}
		if have >= needed && pendingExpected == 0 {
			dropOthers()
		}
	}
	if grace != nil {
		grace.Stop()
	}
	return call, err
}

// hostWaits bounds the waits for one host. It must answer within patience, and before answer ends.
// copying bounds the copying of the program, for a host that has answered.
type hostWaits struct {
	patience        time.Duration
	answer, copying context.Context
}

// reachHost connects to a host and calls use. It keeps trying for as long as the errors are losses.
func (d *driver) reachHost(ctx context.Context, h *host, waits hostWaits, use func(context.Context, *host) error) error {
	options, err := d.launchOptions(h)
	if err != nil {
		return err
	}
	if h.isCutOff() {
		h.disconnect()
	}
	warned := d.hasRun
	_, err = network.Retry(waits.answer, waits.patience, func(answer context.Context) (_ struct{}, err error) {
		if h.conn == nil {
			h.conn, err = d.Connect(answer, waits.copying, h.Host, options)
		}
		if err == nil {
			err = use(ctx, h)
		}
		if err == nil {
			return struct{}{}, nil
		}
		h.disconnect()
		if !fault.IsLost(err) {
			return struct{}{}, network.GiveUp(err)
		}
		if !warned && answer.Err() == nil {
			d.warn("host %s: %v; trying again for up to %v (--join-timeout)", h.Address, err, d.Cluster.JoinTimeout)
			warned = true
		}
		return struct{}{}, err
	})
	return err
}

// launchOptions returns what connecting to a host takes. Making the bundle reads
// the program and all its libraries, which must not count against the host's time to answer.
func (d *driver) launchOptions(h *host) (options launch.Options, err error) {
	options = launch.Options{Binary: d.Binary, Lease: h.lease, Heartbeat: d.Cluster.HeartbeatTimeout, Listener: d.listener}
	if route, _ := launch.RouteTo(h.Address); route == launch.SSH {
		options.Bundle, err = d.bundle()
	}
	return options, err
}
