package tasks

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

func TestARoundOnGPUsIsLostOnlyIfItIsFarSlowerThanTheOthers(t *testing.T) {
	const minute = time.Minute // which is the heartbeat timeout of a scripted group
	for _, c := range []struct {
		name   string
		rounds []time.Duration
		// lostAfter is the limit at which the last round is lost, if it is.
		lostAfter string
	}{
		{"a slow start", []time.Duration{170 * minute, time.Second}, ""},
		{"a stuck start", []time.Duration{181 * minute}, "3h0m0s"},
		{"a pause among fast rounds", []time.Duration{time.Second, 29 * minute}, ""},
		{"stuck among fast rounds", []time.Duration{time.Second, time.Second, 31 * minute}, "30m0s"},
		{"slow rounds", []time.Duration{2 * minute, time.Second, 39 * minute}, ""},
		{"stuck among slow rounds", []time.Duration{2*minute + time.Millisecond, 41 * minute}, "40m0s"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				err := boostAtPace(t, c.rounds)
				if c.lostAfter == "" {
					succeed(t, err)
					return
				}
				expectError(t, err, job.ErrorLost, "the group hangs: a round on its GPUs has not ended after "+c.lostAfter+
					"; check NCCL's network, or raise --heartbeat-timeout if a round can take that long")
			})
		})
	}
}

// boostAtPace asks a worker for rounds that take these times.
func boostAtPace(t *testing.T, rounds []time.Duration) error {
	done := 0
	g := assemble(t, job.Cluster{}, []string{"a"}, func(int, any) any {
		select {
		case <-time.After(rounds[done]):
		case <-t.Context().Done():
		}
		done++
		return protocol.BoostReply{}
	})
	pace := &group.Pace{}
	for range rounds {
		if _, err := group.AskAtPace(g.Group, g.Members(), protocol.Boost, protocol.BoostRequest{}, pace); err != nil {
			return err
		}
	}
	return nil
}
