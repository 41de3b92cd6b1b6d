package simulation

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// checkEnd checks that a job under faults gives the undisturbed result.
//
// It may fail in only one way. Workers that have never reached each other, or a host that was never
// reached, point to a network that is set up wrongly. That is reported rather than retried.
func checkEnd(t *testing.T, b baseline, s schedule, o outcome) {
	t.Helper()
	first := s.faults[0][0]
	isCut := first.kind == cutHost || first.kind == cutPair
	if o.err != nil && isCut && len(o.losses) == 0 && neverReached.MatchString(o.err.Error()) {
		if !mentions(o.err.Error(), first.victim) && !mentions(o.err.Error(), first.other) {
			t.Errorf("the error does not name the fault %v: %v", first, o.err)
		}
		return
	}
	if o.err != nil && allHostsAreGone(b.job, s) && strings.Contains(o.err.Error(), "that leaves 0 workers") {
		return
	}
	expectResult(t, o, b.undisturbed.result)
}

var neverReached = regexp.MustCompile(`it cannot reach .* check the firewall|^host \S+: `)

func allHostsAreGone(j simulatedJob, s schedule) bool {
	gone := map[string]bool{}
	for _, faults := range s.faults {
		if f := faults[0]; f.landed && (f.kind == cutHost || f.kind == freeze) {
			gone[f.victim] = true
		}
	}
	return len(gone) == j.hosts
}

// checkCauses checks that each lost attempt is put down to its fault, and that a fault which must show does.
func checkCauses(t *testing.T, b baseline, s schedule, o outcome) {
	t.Helper()
	for attempt, causes := range o.losses {
		if attempt >= len(s.faults) || !s.faults[attempt][0].landed || s.faults[attempt][0].isHarmless() {
			t.Errorf("attempt %d was lost without a fault: %q", attempt, causes)
			continue
		}
		f := s.faults[attempt][0]
		// A delay can put off the driver's own finding by more than it waits for one. Another rank then speaks first.
		delayed := len(s.faults[attempt]) > 1 && s.faults[attempt][1].kind == delay
		for _, cause := range causes {
			named := explains(cause, f, b.job) || (delayed && pointsAtRankZero(cause, f))
			if !named {
				t.Errorf("the cause does not name the fault %v: %s", f, cause)
			}
		}
	}

	// Up to its first fault, a run is the undisturbed one. So that fault finds its victim at work.
	first := s.faults[0][0]
	if b.undisturbed.firstStart+first.after >= b.undisturbed.lastAnswer[first.victim] || len(s.faults[0]) > 1 {
		return
	}
	if !first.landed {
		t.Errorf("the fault %v did not land", first)
	}
	// A worker that is lost as it starts is started again at once, with a warning.
	noticed := len(o.losses) > 0 || len(o.warnings[0]) > 0 || o.err != nil
	if (first.kind == kill || first.kind == freeze) && !noticed {
		t.Errorf("the fault %v went unnoticed", first)
	}
}

// explains reports whether a cause tells the user what the fault was, and where.
func explains(cause string, f *injection, j simulatedJob) bool {
	if f.kind == corrupt {
		// Of two ranks that differ, nobody can tell which is right.
		return strings.Contains(cause, "have different") && mentions(cause, f.victim)
	}
	if f.kind == stall {
		// The rank that is stuck looks like those that wait for it.
		return strings.HasPrefix(cause, "the group hangs")
	}
	if f.kind == cutPair {
		// Only the library talks between ranks other than the first, and it waits without a word.
		return names(cause, f.victim, j) || names(cause, f.other, j) || strings.HasPrefix(cause, "the group hangs")
	}
	if j.scheduled { // Each driver sees only its own worker end.
		return names(cause, f.victim, j)
	}
	blames := regexp.MustCompile(`^rank \d+ on ` + f.victim + `: `).MatchString(cause)
	if f.kind == kill {
		return blames && strings.Contains(cause, "was killed")
	}
	return blames && strings.Contains(cause, "frozen")
}

// pointsAtRankZero reports whether a cause is another rank's report that rank 0 is silent, and that is the victim.
func pointsAtRankZero(cause string, f *injection) bool {
	return strings.Contains(cause, "its connection to rank 0, at "+addressOf(f.victim)+", is lost")
}

// addressOf returns the IP address of a machine, in a world of few.
func addressOf(machine string) string {
	i, _ := strconv.Atoi(strings.TrimPrefix(machine, "host-"))
	return fmt.Sprint("10.0.0.", i+1)
}

// names reports whether a text names a machine. Under a scheduler, one whose worker has not joined is known only by its rank.
func names(text, machine string, j simulatedJob) bool {
	return mentions(text, machine) || (j.scheduled && mentions(text, strings.Replace(machine, "host-", "rank ", 1)))
}

func mentions(text, name string) bool {
	return name != "" && regexp.MustCompile(name+`\b`).MatchString(text)
}
