package group

import (
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// A round may take so many heartbeat timeouts, which is 30 or 5 minutes by default. The first has nothing to be
// compared with, and it also connects NCCL, copies the matrices to the GPUs and may compile their code.
const (
	firstRoundTimeouts = 180
	laterRoundTimeouts = 30
	// If that is longer, a round may take so many times as long as the slowest one before it.
	slowdown = 20
)

// Pace finds a round on GPUs that is stuck. A worker that waits for a GPU or for NCCL spins, so it never looks idle,
// and only the time tells. The zero value is for a fit that has had no round yet.
type Pace struct {
	hasRounds bool
	slowest   time.Duration
}

// AskAtPace is AskAll for the call that trains a round. If pace is not nil, a round that takes too long is a loss.
func AskAtPace[Request, Reply any](
	g *Group, members []*Member, call protocol.Call[Request, Reply], request Request, pace *Pace,
) ([]Reply, error) {
	if pace == nil {
		return AskAll(g, members, call, request)
	}
	limit := firstRoundTimeouts * g.Cluster().HeartbeatTimeout
	if pace.hasRounds {
		limit = max(laterRoundTimeouts*g.Cluster().HeartbeatTimeout, slowdown*pace.slowest)
	}
	var waited time.Duration
	replies, err := AskWatching(g, members, call, func(int) Request { return request }, func([]*Member) error {
		waited += watchPeriod // Counting ticks leaves out any time for which a scheduler has suspended the job.
		if waited <= limit {
			return nil
		}
		return fault.Lost("the group hangs: a round on its GPUs has not ended after %v; check NCCL's network, "+
			"or raise --heartbeat-timeout if a round can take that long", limit)
	})
	pace.hasRounds = true
	pace.slowest = max(pace.slowest, waited)
	return replies, err
}
