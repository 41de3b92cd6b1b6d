package ledger

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/xgbrun/xgbrun/internal/modelfile/forest/foresttest"
	"github.com/xgbrun/xgbrun/job"
)

// roundsOf returns rounds of the first fit, one for each tree, whose metric is their number.
func roundsOf(from int, trees ...string) *Rounds {
	rounds := &Rounds{From: from, Trees: foresttest.Model(trees...)}
	for i := range trees {
		rounds.Metrics = append(rounds.Metrics, job.Metrics{"valid": {"rmse": float64(from + i + 1)}})
	}
	return rounds
}

func apply(t *testing.T, l *Ledger, changes ...Change) {
	t.Helper()
	for _, change := range changes {
		if err := l.Apply(change); err != nil {
			t.Fatal(err)
		}
	}
}

// expectFit checks the first fit, which must be the only one.
func expectFit(t *testing.T, l *Ledger, rounds, modelRounds int, trees ...string) {
	t.Helper()
	fit := l.Fit(Key{})
	for i, metrics := range fit.History {
		if metrics["valid"]["rmse"] != float64(i+1) {
			t.Errorf("round %d has %v", i+1, metrics)
		}
	}
	if len(fit.History) != rounds || l.Rounds() != rounds || fit.ModelRounds != modelRounds || l.TreeBytes() != fit.Model.TreeBytes() {
		t.Errorf("got %d rounds, %d in all, a model of %d, and %d bytes", len(fit.History), l.Rounds(), fit.ModelRounds, l.TreeBytes())
	}
	if fit.Model.Rounds() != len(trees) || (len(trees) > 0 && !slices.Equal(foresttest.Trees(fit.Model.Bytes()), trees)) {
		t.Errorf("the model does not have the trees %q", trees)
	}
}

func TestAFitGrowsFromItsInitialModel(t *testing.T) {
	l, first := New(), roundsOf(0, "a", "b")
	first.InitialModel = foresttest.Model("initial")
	apply(t, l, Change{Rounds: first})
	before := l.Clone()
	apply(t, l, Change{Rounds: roundsOf(2, "c")})
	expectFit(t, l, 3, 3, "initial", "a", "b", "c")
	expectFit(t, before, 2, 2, "initial", "a", "b")
}

func TestAFitWithoutItsModelKeepsItsHistoryWhileItIsTrainedAgain(t *testing.T) {
	l, withoutTrees := New(), roundsOf(1, "b", "c")
	withoutTrees.Trees = nil
	apply(t, l, Change{Rounds: roundsOf(0, "a")}, Change{Rounds: withoutTrees})
	expectFit(t, l, 3, 1, "a")
	apply(t, l, Change{Forget: []Key{{}, {Trial: 7}}})
	expectFit(t, l, 3, 0)
	apply(t, l, Change{Rounds: roundsOf(0, "a", "b")})
	expectFit(t, l, 3, 2, "a", "b")
	apply(t, l, Change{Rounds: roundsOf(2, "c", "d")})
	expectFit(t, l, 4, 4, "a", "b", "c", "d")
}

func TestRoundsThatLeaveAGapAreRefused(t *testing.T) {
	l := New()
	apply(t, l, Change{Rounds: roundsOf(0, "a", "b"), Forget: []Key{{}}})
	for _, from := range []int{2, 3} {
		if err := l.Apply(Change{Rounds: roundsOf(from, "c")}); err == nil {
			t.Errorf("trees after round %d were taken", from)
		}
	}
	expectFit(t, l, 2, 0)
}

// An attempt that is lost before any round leaves its proposals with the driver, and the next makes them again.
func TestATrialThatIsProposedAgainCountsOnce(t *testing.T) {
	l, trials := New(), []map[string]string{{"eta": "1"}, {"eta": "2"}, {"eta": "3"}}
	apply(t, l, Change{Proposed: trials[:2]}, Change{Proposed: trials[:2]}, Change{Proposed: trials[2:], FirstProposed: 2})
	if diff := cmp.Diff(trials, l.Trials()); diff != "" {
		t.Error(diff)
	}
}

func TestALedgerIsStoredWhole(t *testing.T) {
	l, other, final := New(), roundsOf(0, "x"), roundsOf(0, "y", "z")
	other.Key, other.Trees, other.Metrics[0]["valid"]["rmse"] = Key{Trial: 1, Fold: 2}, nil, math.NaN()
	final.Key = Key{Trial: 1, Fold: Final}
	apply(t, l, Change{Rounds: roundsOf(0, "a", "b"), Proposed: []map[string]string{{"grow_policy": "two\nlines"}}},
		Change{Rounds: other}, Change{Rounds: final})
	stored, err := l.Encode()
	if err != nil {
		t.Fatal(err)
	}
	again, err := Decode(stored)
	if err != nil {
		t.Fatal(err)
	}
	describe := func(l *Ledger) []any {
		return []any{
			l.Trials(), l.Rounds(), l.TreeBytes(), l.Fit(other.Key).History, l.Fit(final.Key).ModelRounds,
			l.Fit(Key{}).Model.Bytes(), l.Fit(final.Key).Model.Bytes(),
		}
	}
	if diff := cmp.Diff(describe(l), describe(again), cmpopts.EquateNaNs()); diff != "" {
		t.Error(diff)
	}
	if _, err := Decode(stored[:len(stored)-1]); err == nil || !strings.Contains(err.Error(), "does not match its models") {
		t.Errorf("a ledger that is cut short gave %v", err)
	}
}
