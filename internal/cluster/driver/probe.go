package driver

import (
	"context"
	"sync"
	"time"
)

// The pause between two probes doubles from probePause: up to the driver's patience for a host that is
// gone, and up to longestProbePause for one that is set up wrongly.
const (
	probePause        = 250 * time.Millisecond
	longestProbePause = 10 * time.Minute
)

// probeAbsentHosts looks for the hosts that the job runs without, until stop is called. Those that it finds stay connected.
func (d *driver) probeAbsentHosts(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var probes sync.WaitGroup
	for _, h := range d.hosts {
		if h.absent {
			probes.Go(func() { d.probe(ctx, h) })
		}
	}
	return func() {
		cancel()
		probes.Wait()
	}
}

func (d *driver) probe(ctx context.Context, h *host) {
	if sleep(ctx, time.Until(h.barredUntil)) != nil {
		return
	}
	for pause := probePause; sleep(ctx, pause) == nil; {
		err := d.examine(ctx, h)
		if err == nil {
			h.keepInReserve(ctx)
			pause = probePause
			continue
		}
		h.disconnect()
		if isPassing(err) || ctx.Err() != nil {
			pause = min(2*pause, d.patience())
			continue
		}
		d.warn("could not take in host %s: %v; going on without it", h.Address, err)
		pause = min(2*pause, longestProbePause)
	}
}

// examine connects to a host and tries a worker there, so that no attempt is ended for a host that cannot start one.
func (d *driver) examine(ctx context.Context, h *host) error {
	options, err := d.launchOptions(h)
	if err != nil {
		return err
	}
	if h.conn == nil {
		answer, cancel := context.WithTimeout(ctx, d.patience())
		defer cancel()
		if h.conn, err = d.Connect(answer, ctx, h.Host, options); err != nil {
			return err
		}
	}
	start, cancel := context.WithTimeout(ctx, d.patience())
	defer cancel()
	w, err := greet(start, h)
	if err != nil {
		return err
	}
	w.Close()
	h.conn.Confirm()
	return nil
}

// keepInReserve makes a host ready once it has stayed for its hold-off. It returns when the host goes again, or ctx ends.
func (h *host) keepInReserve(ctx context.Context) {
	defer h.ready.Store(false)
	for since := time.Now(); h.conn.Err() == nil; {
		h.ready.Store(time.Since(since) >= h.holdOff)
		if sleep(ctx, probePause) != nil {
			return
		}
	}
	h.ready.Store(false) // Closing may take a while.
	h.disconnect()
}
