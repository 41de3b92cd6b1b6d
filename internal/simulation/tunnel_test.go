package simulation

import (
	"strings"
	"testing"
	"time"
)

// The simulated library can dial only loopback, and all machines hand out the same port numbers.
func TestRanksThatShareHostsFormTheirRingsThroughTunnels(t *testing.T) {
	for _, task := range []taskKind{trainTask, cvTask} {
		j := simulatedJob{task: task, hosts: 3, slots: 2, partitions: partitions, rounds: 2}
		o := simulate(t, j, schedule{})
		expectResult(t, o, simulate(t, j.onOneWorker(), schedule{}).result)
		if len(o.losses) > 0 {
			t.Errorf("%v had the losses %v", j, o.losses)
		}
	}
}

func TestATunnelThatIsHeldUpCostsARestartOnlyIfItStaysSo(t *testing.T) {
	j := simulatedJob{task: trainTask, hosts: 3, slots: 1, partitions: partitions, rounds: 20}
	want := simulate(t, j.onOneWorker(), schedule{}).result
	for lasts, hangs := range map[time.Duration]bool{heartbeatTimeout / 2: false, 2 * heartbeatTimeout: true} {
		// Nothing but the tunnel runs between these two.
		cut := &injection{kind: cutPair, victim: hostName(1), other: hostName(2), after: time.Second, lasts: lasts}
		o := simulate(t, j, schedule{faults: [][]*injection{{cut}}})
		expectResult(t, o, want)
		hung := len(o.losses) == 1 && strings.HasPrefix(o.losses[0][0], "the group hangs")
		if !cut.landed || hung != hangs || (!hangs && len(o.losses) > 0) {
			t.Errorf("the fault %v (landed: %t) gave the losses %v", cut, cut.landed, o.losses)
		}
	}
}
