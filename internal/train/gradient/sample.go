package gradient

import (
	"math"
	"sync"

	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// Sample does what the parameters subsample and sampling_method ask for: it sets the derivatives of
// the rows that a tree is not to see to 0. Each tree of the round gets a sample of its own, which follows
// from random and the rows' hashes. With gradient-based sampling it is a collective.
func (p Pairs) Sample(settings params.Values, hashes rowhash.Hashes, random rowhash.Random) {
	share := settings.Subsample()
	width := 1
	if settings.VectorLeaves() {
		width = p.Outputs
	}
	for first := 0; first < p.Outputs; first += width {
		t := tree{Pairs: p, first: first, width: width, hashes: hashes, random: random.For(uint64(first))}
		if settings.ByName["sampling_method"] == "gradient_based" {
			t.sampleBySize(share)
		} else {
			t.sampleEvenly(share)
		}
	}
}

// tree is the derivatives that one tree is fitted to: those of width outputs from first on.
type tree struct {
	Pairs
	first, width int
	hashes       rowhash.Hashes
	random       rowhash.Random
}

// draw returns a row's random number for this tree.
func (t *tree) draw(row int) float64 { return t.random.For(uint64(t.hashes[row])).Fraction() }

func (t *tree) sampleEvenly(share float64) {
	t.Team.Spans(t.rows(), func(from, to int) {
		for output := t.first; output < t.first+t.width; output++ {
			for row := from; row < to; row++ {
				// A mask of bits, unlike a factor, also clears NaN. The choice has no branch for the CPU to mispredict.
				var keep uint32
				if t.draw(row) < share {
					keep = math.MaxUint32
				}
				i := row*t.Outputs + output
				t.Grad[i] = math.Float32frombits(math.Float32bits(t.Grad[i]) & keep)
				t.Hess[i] = math.Float32frombits(math.Float32bits(t.Hess[i]) & keep)
			}
		}
	})
}

// sampleBySize is minimal variance sampling. A row's chance is its size over a threshold,
// and a row that is drawn counts for as many as it stands for.
func (t *tree) sampleBySize(share float64) {
	threshold := t.threshold(share)
	t.Team.Spans(t.rows(), func(from, to int) {
		for row := from; row < to; row++ {
			chance := min(float64(t.size(row))/threshold, 1)
			var factor float32
			if t.draw(row) < chance {
				factor = float32(1 / chance)
			}
			for i := row*t.Outputs + t.first; i < row*t.Outputs+t.first+t.width; i++ {
				t.Grad[i] *= factor
				t.Hess[i] *= factor
			}
		}
	})
}

// size says how much a row matters to the tree.
func (t *tree) size(row int) float32 {
	const hessianShare = 0.1
	var sum float64
	for i := row*t.Outputs + t.first; i < row*t.Outputs+t.first+t.width; i++ {
		grad, hess := float64(t.Grad[i]), float64(t.Hess[i])
		sum += float64(grad*grad) + float64(hessianShare*hess*hess)
	}
	return float32(math.Sqrt(sum))
}

// threshold returns the size at which the chances of all workers' rows add up to a share of their number. It goes
// by a histogram of the sizes, whose bins are at most 3% wide. What that misses changes only the size of the sample, and biases nothing.
func (t *tree) threshold(share float64) float64 {
	// A size's bin is the upper bits of its float32, after the sign.
	const binShift, bins = 18, 1 << 13
	const leastThreshold = 1e-6
	counts := make([]int64, bins)
	var mu sync.Mutex
	t.Team.Spans(t.rows(), func(from, to int) {
		found := make([]uint16, 0, to-from)
		for row := from; row < to; row++ {
			found = append(found, uint16(math.Float32bits(t.size(row))>>binShift%bins))
		}
		mu.Lock()
		defer mu.Unlock()
		for _, bin := range found {
			counts[bin]++
		}
	})
	t.Peers.Sum(counts)

	// Going up from the smallest rows, find the first bin whose rows are all drawn, with those above it.
	var rowsLeft, sizeBelow float64
	for _, n := range counts {
		rowsLeft += float64(n)
	}
	wanted := float64(share * rowsLeft)
	for bin, n := range counts {
		if n == 0 {
			continue
		}
		middle := float64(math.Float32frombits(uint32(bin)<<binShift | 1<<(binShift-1)))
		if wanted > rowsLeft && sizeBelow/(wanted-rowsLeft) <= middle {
			break
		}
		sizeBelow += float64(middle * float64(n))
		rowsLeft -= float64(n)
	}
	return max(sizeBelow/(wanted-rowsLeft), leastThreshold)
}
