package report

import (
	"math"
	"strconv"
)

// Axis is one direction of a Plot.
type Axis struct {
	Title string
	// Low and High are its ends. If they are equal, it reaches a little beyond the points instead.
	Low, High float64
	// Log makes it logarithmic, and Whole gives it ticks only at whole numbers.
	Log, Whole bool
	// Labels, if set, names the values 0, 1 and so on, which are then all that it has.
	Labels []string
}

// Tick is a label on an axis.
type Tick struct {
	At    float64
	Label string
}

// scale maps the values of an axis to the coordinates between from and to.
type scale struct {
	Axis
	// low and high are the ends, or on a Log axis their logarithms.
	low, high float64
	from, to  float64
}

func newScale(axis Axis, values []float64, from, to float64) scale {
	s := scale{Axis: axis, from: from, to: to}
	switch {
	case len(axis.Labels) > 0:
		s.low, s.high = -0.5, float64(len(axis.Labels))-0.5
	case axis.Low != axis.High:
		s.low, s.high = s.linear(axis.Low), s.linear(axis.High)
	default:
		s.fit(values)
	}
	return s
}

// fit sets the ends a little beyond the lowest and the highest value that can be drawn.
func (s *scale) fit(values []float64) {
	low, high := math.Inf(1), math.Inf(-1)
	for _, v := range values {
		if v = s.linear(v); finite(v) {
			low, high = min(low, v), max(high, v)
		}
	}
	if low > high {
		low, high = 0, 1
	}
	margin := max((high-low)/20, math.Abs(high)*1e-4, 1e-12)
	s.low, s.high = low-margin, high+margin
}

func (s scale) linear(v float64) float64 {
	if s.Log {
		return math.Log10(v)
	}
	return v
}

func (s scale) shows(v float64) bool { return s.low <= s.linear(v) && s.linear(v) <= s.high }

// place returns the coordinate of a value, to a tenth.
func (s scale) place(v float64) float64 {
	return math.Round(10*(s.from+(s.to-s.from)*(s.linear(v)-s.low)/(s.high-s.low))) / 10
}

func (s scale) ticks() (ticks []Tick) {
	for i, label := range s.Labels {
		ticks = append(ticks, Tick{At: s.place(float64(i)), Label: label})
	}
	if ticks != nil {
		return ticks
	}
	for _, v := range s.roundValues() {
		if s.shows(v) && (!s.Whole || v == math.Trunc(v)) {
			ticks = append(ticks, Tick{At: s.place(v), Label: strconv.FormatFloat(v+0, 'g', 6, 64)}) // Adding 0 turns -0 into 0.
		}
	}
	return ticks
}

// roundValues returns about five that cover the axis.
func (s scale) roundValues() (values []float64) {
	decades := s.high - s.low
	switch {
	case !s.Log:
		return roundNumbers(s.low, s.high, s.Whole)
	case decades < 1:
		return roundNumbers(math.Pow(10, s.low), math.Pow(10, s.high), s.Whole)
	case decades < 3:
		for exponent := int(math.Floor(s.low)); float64(exponent) <= s.high; exponent++ {
			values = append(values, math.Pow10(exponent), 2*math.Pow10(exponent), 5*math.Pow10(exponent))
		}
		return values
	}
	for _, exponent := range roundNumbers(s.low, s.high, true) {
		values = append(values, math.Pow10(int(exponent)))
	}
	return values
}

// roundNumbers returns about five of them between low and high, evenly spaced.
func roundNumbers(low, high float64, whole bool) (numbers []float64) {
	step := math.Pow(10, math.Floor(math.Log10((high-low)/5)))
	for _, factor := range []float64{2, 2.5, 2} { // From a power of ten to 2, 5 and 10 times that.
		if (high-low)/step > 6 {
			step *= factor
		}
	}
	if whole {
		step = max(step, 1)
	}
	for n := math.Ceil(low / step); n*step <= high; n++ {
		numbers = append(numbers, n*step)
	}
	return numbers
}
