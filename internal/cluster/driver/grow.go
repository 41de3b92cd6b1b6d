package driver

import (
	"errors"
	"slices"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// errGrowing ends an attempt so that the next can have more hosts. It is no loss.
var errGrowing = errors.New("the job is taking in hosts")

// canGrow reports whether the job can move to other workers after any round, with no harm to its work or its result.
func (d *driver) canGrow() bool {
	_, trains := d.task.(protocol.Train)
	return trains && !d.splitMatters
}

// shouldGrow reports whether to end the attempt after a round, for the sake of hosts that are back.
func (d *driver) shouldGrow(round int, speed *pace) bool {
	more := slotsOf(d.hostsThat((*host).isReady))
	if more == 0 || !d.canGrow() {
		return false
	}
	j := d.task.(protocol.Train).Job
	ahead := outlook{round: round, lastRound: j.Rounds, earlyStopping: j.EarlyStopping}
	if d.MaxTime > 0 {
		ahead.deadline = d.start.Add(d.MaxTime)
	}
	return speed.paysToGrow(ahead, slotsOf(d.hostsThat((*host).isPresent)), more)
}

// blameNewcomers turns away the hosts that were new in a failed attempt, if they may be the cause and the job can do
// without them. It reports whether it has. trained says that the attempt has finished a round.
//
// A failure seldom shows whose fault it is: the rank that cannot reach a new host, or sees other files, is an old one.
func (d *driver) blameNewcomers(failure error, trained bool) bool {
	veteranIsGone := slices.ContainsFunc(d.hosts, func(h *host) bool { return h.isPresent() && !h.newcomer && h.isCutOff() })
	if fault.IsLost(failure) && (trained || veteranIsGone) {
		return false
	}
	blamed := d.hostsThat(func(h *host) bool { return h.newcomer && h.suspect })
	if len(blamed) == 0 {
		blamed = d.hostsThat((*host).isNewcomer)
	}
	if len(blamed) == 0 || slotsOf(d.hostsThat((*host).isPresent))-slotsOf(blamed) < d.slotsNeeded() {
		return false
	}
	for _, h := range blamed {
		d.turnAway(h, failure)
	}
	return true
}
