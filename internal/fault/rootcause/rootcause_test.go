package rootcause

import (
	"math/rand/v2"
	"testing"

	"github.com/xgbrun/xgbrun/internal/fault"
)

func badInput(rank int) Report { return Report{Rank: rank, Err: fault.Input("a label is null")} }
func failed(rank int) Report   { return Report{Rank: rank, Err: fault.Failed("the disk is full")} }
func killed(rank int) Report   { return Report{Rank: rank, Err: fault.Lost("it was killed")} }
func cutOff(rank int) Report {
	return Report{Rank: rank, Err: fault.Lost("it lost touch"), Secondary: true}
}

func TestWhichOfTwoReportsStands(t *testing.T) {
	for _, c := range []struct {
		name          string
		first, second Report
		secondWins    bool
	}{
		{"a loss explains a broken connection", cutOff(0), killed(1), true},
		{"bad input explains a broken connection", cutOff(0), badInput(1), true},
		{"a broken connection explains nothing", killed(1), cutOff(0), false},
		{"of two broken connections the first stands", cutOff(1), cutOff(0), false},
		{"bad input on a lower rank is earlier in the data", badInput(1), badInput(0), true},
		{"bad input on a higher rank is later in the data", badInput(0), badInput(1), false},
		{"a failure does not replace bad input", badInput(1), failed(0), false},
		{"bad input does not replace a failure", failed(1), badInput(0), false},
		{"of two losses the first stands", killed(1), killed(0), false},
	} {
		var p Picker
		firstWasBest, secondWasBest := p.Add(c.first), p.Add(c.second)
		want := c.first
		if c.secondWins {
			want = c.second
		}
		if !firstWasBest || secondWasBest != c.secondWins || p.Cause() != want {
			t.Errorf("%s: Add returned %v and %v, and the cause is from rank %d", c.name, firstWasBest, secondWasBest, p.Cause().Rank)
		}
	}
}

func TestAPickerSettlesWhenNoBetterCauseCanCome(t *testing.T) {
	var p Picker
	expect := func(when string, want bool) {
		t.Helper()
		if p.Settled() != want {
			t.Errorf("%s: Settled is %v", when, !want)
		}
	}
	for rank := range 5 {
		p.Await(rank)
	}
	expect("without a report", false)
	p.Add(cutOff(0))
	expect("after a broken connection", false)
	p.Add(badInput(3))
	expect("while ranks 1 and 2 may find earlier bad input", false)
	p.Answered(1)
	expect("while rank 2 may", false)
	p.Answered(2)
	expect("when only a higher rank is left", true)

	p = Picker{}
	p.Await(0)
	p.Add(failed(1))
	expect("after a failure, whoever is awaited", true)
}

func TestTheFirstBadRowIsTheCauseInAnyOrderOfArrival(t *testing.T) {
	const ranks = 6
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		// Ranks below the first bad one succeed or see the ring break. Those above it may have bad input too.
		firstBad := random.IntN(ranks)
		var p Picker
		for rank := range ranks {
			p.Await(rank)
		}
		order := random.Perm(ranks)
		for _, rank := range order {
			if p.Settled() {
				break
			}
			switch outcome := random.IntN(3); {
			case rank == firstBad || (rank > firstBad && outcome == 0):
				p.Add(badInput(rank))
			case outcome == 1:
				p.Add(cutOff(rank))
			default:
				p.Answered(rank)
			}
		}
		if !p.Settled() || p.Cause().Rank != firstBad {
			t.Fatalf("in the order %v, the cause is from rank %d, want %d", order, p.Cause().Rank, firstBad)
		}
	}
}
