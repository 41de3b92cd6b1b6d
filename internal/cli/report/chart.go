package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/job"
)

// The plot's edges, within the template's view box.
const left, right, top, bottom = 56.0, 448.0, 10.0, 200.0

// Chart is one metric over the rounds.
type Chart struct {
	Metric         string
	Curves         []Curve
	XTicks, YTicks []Tick
	// Best is the x coordinate of the saved model's last round.
	Best float64
}

// Curve is one set's line, and its value for the saved model.
type Curve struct {
	Set, Points string
	Value       float64
	Colour      int
}

// Tick is a label on an axis.
type Tick struct {
	At    float64
	Label string
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// valueRange returns the ends of the y axis: a little beyond the lowest and the highest finite value of a metric.
func valueRange(metric string, sets []string, history []job.Metrics) (low, high float64) {
	low, high = math.Inf(1), math.Inf(-1)
	for _, round := range history {
		for _, set := range sets {
			if v := round[set][metric]; finite(v) {
				low, high = min(low, v), max(high, v)
			}
		}
	}
	if low > high {
		low, high = 0, 1
	}
	margin := max((high-low)/20, math.Abs(high)*1e-4, 1e-12)
	return low - margin, high + margin
}

func newChart(metric string, sets []string, history []job.Metrics, best int) Chart {
	low, high := valueRange(metric, sets, history)
	x := func(round float64) float64 { return left + (right-left)*round/float64(len(history)) }
	y := func(v float64) float64 { return bottom - (bottom-top)*(v-low)/(high-low) }

	c := Chart{Metric: metric, Best: x(float64(best)), XTicks: ticks(0, float64(len(history)), 1, x), YTicks: ticks(low, high, 0, y)}
	const colours, mostPoints = 4, 1000
	for i, set := range sets {
		var points strings.Builder
		for round, metrics := range history {
			// A long history is thinned out, but keeps its best round and its last.
			drawn := round%(1+len(history)/mostPoints) == 0 || round+1 == best || round+1 == len(history)
			if v := metrics[set][metric]; finite(v) && drawn {
				fmt.Fprintf(&points, "%.1f,%.1f ", x(float64(round+1)), y(v))
			}
		}
		c.Curves = append(c.Curves, Curve{Set: set, Points: points.String(), Value: history[best-1][set][metric], Colour: i % colours})
	}
	return c
}

// ticks returns about five round numbers between low and high, at least leastStep apart. place gives their coordinates.
func ticks(low, high, leastStep float64, place func(float64) float64) (all []Tick) {
	step := math.Pow(10, math.Floor(math.Log10((high-low)/5)))
	for _, factor := range []float64{2, 2.5, 2} { // From a power of ten to 2, 5 and 10 times that.
		if (high-low)/step > 6 {
			step *= factor
		}
	}
	step = max(step, leastStep)
	for n := math.Ceil(low / step); n*step <= high; n++ {
		label := strconv.FormatFloat(n*step+0, 'g', 6, 64) // Adding 0 turns -0 into 0.
		all = append(all, Tick{At: place(n * step), Label: label})
	}
	return all
}
