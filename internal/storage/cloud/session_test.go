package cloud

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// countingSession has clients that are numbered from 1. After the last, it cannot make more.
func countingSession(last int) *Session[int] {
	made := 0
	return NewSession(DefaultLimits(), func(string) string { return "" }, func(context.Context, string) (*int, error) {
		if made == last {
			return nil, fault.Input("no more credentials")
		}
		made++
		return new(made), nil
	})
}

func TestOnlyAFaultOfTheMomentIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for failure, want := range map[error]int{Unavailable("x", "busy"): Attempts, Missing("x"): 1, UploadDropped("x", "404"): 1} {
			tries, began := 0, time.Now()
			err := countingSession(1).Call(t.Context(), "x", func(*int) error {
				tries++
				return failure
			})
			if !errors.Is(err, failure) || tries != want {
				t.Errorf("%v was tried %d times, and gave %v", failure, tries, err)
			}
			if paused := time.Since(began); (paused > 3*time.Second) != (want > 1) || paused > 8*time.Second {
				t.Errorf("the pauses after %v took %v", failure, paused)
			}
		}
	})
}

func TestRefusedCredentialsAreRenewedOnceForEachCall(t *testing.T) {
	refusal := BadCredentials(fault.Input("refused"))
	for _, c := range []struct {
		clients, accepted int
		want              error
	}{{9, 2, nil}, {9, 3, refusal}, {1, 2, refusal}} {
		err := countingSession(c.clients).Call(t.Context(), "x", func(client *int) error {
			if *client == c.accepted {
				return nil
			}
			return refusal
		})
		if !errors.Is(err, c.want) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestACallEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		connecting := NewSession(DefaultLimits(), func(string) string { return "" }, func(context.Context, string) (*int, error) {
			<-t.Context().Done()
			return new(1), nil
		})
		go func() { _ = connecting.Call(t.Context(), "x", func(*int) error { return nil }) }()
		synctest.Wait()

		for _, s := range []*Session[int]{countingSession(1), connecting} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			began := time.Now()
			err := s.Call(ctx, "x", func(*int) error { return Unavailable("x", "busy") })
			cancel()
			if fault.From(err).Kind != job.ErrorCancelled || time.Since(began) != time.Second {
				t.Errorf("after %v it gave %v", time.Since(began), err)
			}
		}
	})
}
