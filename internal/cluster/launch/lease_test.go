package launch

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhoWaitsForALease(t *testing.T) {
	release := (*Lease).Release
	confirm := func(l *Lease) { l.Confirm() }
	nothing := func(*Lease) {}
	for name, c := range map[string]struct {
		// The job "b" has the agent, and acts after a second. The job id claims it meanwhile.
		act  func(*Lease)
		id   string
		wait time.Duration
		err  error
	}{
		"the favoured job gets what the other lets go": {release, "a", time.Second, nil},
		"the other job is refused at once":             {release, "c", 0, ErrBusy},
		"a confirmed lease is kept":                    {confirm, "a", time.Second, ErrBusy},
		"a job that waits for hosts is busy":           {nothing, "a", contestTime, ErrBusy},
		"a job may claim again":                        {nothing, "b", 0, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var leases Leases
				held, err := leases.Claim(t.Context(), "b", "there")
				if err != nil {
					t.Fatal(err)
				}
				defer time.AfterFunc(time.Second, func() { c.act(held) }).Stop()
				start := time.Now()
				_, err = leases.Claim(t.Context(), c.id, "here")
				if !errors.Is(err, c.err) || time.Since(start) != c.wait {
					t.Errorf("got %v after %v", err, time.Since(start))
				}
			})
		})
	}
}
