package search

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/train/portable"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// rangeSteps is the number of steps into which a range is divided, unless it has fewer whole numbers.
const rangeSteps = 1000

// grid has an axis for each dimension of a Space. It makes every space finite, so that a study can tell when it is used up.
type grid []axis

// point is one set of parameters: for each axis, the index of a value.
type point []int

// axis has the values that a study may propose for one parameter.
type axis struct {
	name   string
	values []string
	// positions places each value between 0 and 1, in ascending order.
	positions []float64
	// ordered says that the values are numbers, so that neighbours give similar models.
	ordered bool
}

func newGrid(space Space) grid {
	var g grid
	for _, d := range space.Dimensions {
		a := axis{name: d.Name, values: d.Values, ordered: allNumbers(d.Values)}
		for i := range d.Values {
			a.positions = append(a.positions, (float64(i)+0.5)/float64(len(d.Values)))
		}
		if len(d.Values) == 0 {
			for _, value := range d.steps() {
				a.values = append(a.values, numberText(value))
				a.positions = append(a.positions, d.position(value))
			}
		}
		g = append(g, a)
	}
	return g
}

// steps returns the numbers that stand for a range, in ascending order.
func (d Dimension) steps() []float64 {
	steps := []float64{d.Low}
	if d.Whole && d.High-d.Low <= rangeSteps {
		for value := d.Low + 1; value <= d.High; value++ {
			steps = append(steps, value)
		}
		return steps
	}
	// Three significant digits, and more where those would leave a narrow range with only a few values.
	digits := 3
	for width := (d.High - d.Low) / max(-d.Low, d.High); width < 0.1; width *= 10 {
		digits++
	}
	for i := 1; i < rangeSteps; i++ {
		value := d.valueAt(float64(i) / rangeSteps)
		value = number(strconv.FormatFloat(value, 'e', digits-1, 64))
		if d.Whole {
			value = math.Floor(value + 0.5)
		}
		if value > steps[len(steps)-1] && value < d.High {
			steps = append(steps, value)
		}
	}
	return append(steps, d.High)
}

// valueAt returns the number at a position from 0 to 1 in a range.
func (d Dimension) valueAt(position float64) float64 {
	if d.Log {
		return d.Low * portable.Exp(float64(position*portable.Log(d.High/d.Low)))
	}
	return d.Low + float64(position*(d.High-d.Low))
}

// position is the inverse of valueAt.
func (d Dimension) position(value float64) float64 {
	if d.Log {
		return portable.Log(value/d.Low) / portable.Log(d.High/d.Low)
	}
	return (value - d.Low) / (d.High - d.Low)
}

// at returns the index of the value that is nearest to a position.
func (a *axis) at(position float64) int {
	i, _ := slices.BinarySearch(a.positions, position)
	if i == len(a.positions) || i > 0 && position-a.positions[i-1] < a.positions[i]-position {
		return i - 1
	}
	return i
}

// nearest returns the index of a value, or else of the nearest number, or else 0.
func (a *axis) nearest(value string) int {
	if i := slices.Index(a.values, value); i >= 0 || !a.ordered {
		return max(i, 0)
	}
	wanted, best := number(value), 0
	for i, other := range a.values {
		if math.Abs(number(other)-wanted) < math.Abs(number(a.values[best])-wanted) {
			best = i
		}
	}
	return best
}

// difference returns how far apart the values at two indices are, from -1 to 1.
func (a *axis) difference(i, j int) float64 {
	if !a.ordered && i != j {
		return 1
	}
	return a.positions[i] - a.positions[j]
}

// near returns a random point whose position on each axis is within reach of the centre's, and more likely close than far.
func (g grid) near(centre point, reach float64, random rowhash.Random) point {
	p := make(point, len(g))
	for i, a := range g {
		own := random.For(uint64(i))
		step := float64(own.For(0).Fraction()) - float64(own.For(1).Fraction())
		p[i] = a.at(a.positions[centre[i]] + float64(reach*step))
	}
	return p
}

func (g grid) params(p point) map[string]string {
	params := map[string]string{}
	for i, a := range g {
		params[a.name] = a.values[p[i]]
	}
	return params
}

func (g grid) point(params map[string]string) point {
	p := make(point, len(g))
	for i, a := range g {
		p[i] = a.nearest(params[a.name])
	}
	return p
}

// successor returns the point after p, as an odometer counts. The first point follows the last.
func (g grid) successor(p point) point {
	next := slices.Clone(p)
	for i, a := range g {
		next[i] = (next[i] + 1) % len(a.values)
		if next[i] != 0 {
			break
		}
	}
	return next
}

// key identifies the point in a map.
func (p point) key() string {
	var key strings.Builder
	for _, index := range p {
		key.WriteString(strconv.Itoa(index))
		key.WriteByte(',')
	}
	return key.String()
}
