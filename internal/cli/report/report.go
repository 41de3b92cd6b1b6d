package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/model"
)

// Run is what the page about a training run shows.
type Run struct {
	// Model is the model's path.
	Model   string
	Summary job.Summary
	History []job.Metrics
	// Description describes the model. If that failed, it is empty and Undescribed is the error.
	Description model.Description
	Undescribed error
	Origin
}

// Page returns the HTML.
func (r Run) Page() ([]byte, error) { return render("report.html", r) }

// Subcommand names the command that takes the run's job file.
func (Run) Subcommand() string { return "train" }

// Charts returns the learning curves, one chart for each metric.
func (r Run) Charts() (charts []Plot) {
	sets := slices.Sorted(maps.Keys(r.Summary.Metrics))
	if len(sets) == 0 {
		return nil
	}
	for _, metric := range slices.Sorted(maps.Keys(r.Summary.Metrics[sets[0]])) {
		charts = append(charts, learningCurves(metric, sets, r.History, r.Summary.BestRound))
	}
	return charts
}

// learningCurves draws one metric over the rounds, with a guide at the best.
func learningCurves(metric string, sets []string, history []job.Metrics, best int) Plot {
	const mostPoints = 1000
	plot := Plot{Title: metric, X: Axis{Title: "round", High: float64(len(history)), Whole: true}, Vertical: []float64{float64(best)}}
	for i, set := range sets {
		line := Series{Name: fmt.Sprintf("%s %#.5g", set, history[best-1][set][metric]), Colour: i, Line: true}
		for round, metrics := range history {
			// A long history is thinned out, but keeps its best round and its last.
			if round%(1+len(history)/mostPoints) == 0 || round+1 == best || round+1 == len(history) {
				line.Points = append(line.Points, Point{X: float64(round + 1), Y: metrics[set][metric]})
			}
		}
		plot.Series = append(plot.Series, line)
	}
	return plot
}

// Bar is a feature in the chart of importance. Length is a fraction of the longest bar.
type Bar struct {
	model.Feature
	Length float64
}

// Importance returns the features that matter most.
func (r Run) Importance() (bars []Bar) {
	const most = 25
	used := r.Description.ByImportance()
	for _, f := range used[:min(len(used), most)] {
		bars = append(bars, Bar{f, max(f.Gain/used[0].Gain, 0)})
	}
	return bars
}

// Phases lists a worker's phases in order.
func (Run) Phases() []string { return []string{"scan", "agree", "build", "boost"} }

// Rank is a worker's row of the table.
type Rank struct {
	job.Worker
	Cells []Cell
}

// Cell is one phase of one worker.
type Cell struct {
	job.Phase
	// Length is its time, as a fraction of the longest of any worker in that phase.
	Length float64
	// Slow marks a straggler.
	Slow bool
}

// Ranks compares the workers, phase by phase.
func (r Run) Ranks() []Rank {
	ranks := make([]Rank, len(r.Summary.Workers))
	for i, w := range r.Summary.Workers {
		ranks[i].Worker = w
	}
	for _, phase := range r.Phases() {
		var times []float64
		for _, w := range r.Summary.Workers {
			if w.Usage != nil {
				times = append(times, timeIn(phase, w))
			}
		}
		if len(times) == 0 {
			continue
		}
		slices.Sort(times)
		median := times[(len(times)-1)/2]
		longest := max(times[len(times)-1], 1e-9)
		for i, w := range r.Summary.Workers {
			if w.Usage != nil {
				const noise = 0.5 // seconds
				seconds := timeIn(phase, w)
				cell := Cell{Phase: w.Usage.Phases[phase], Length: seconds / longest, Slow: seconds > 1.25*median+noise}
				ranks[i].Cells = append(ranks[i].Cells, cell)
			}
		}
	}
	return ranks
}

// timeIn returns the seconds by which workers are compared in a phase. While boosting, all wait for the slowest, so
// only the CPU time of each thread tells them apart.
func timeIn(phase string, w job.Worker) float64 {
	if phase == "boost" {
		return w.Usage.Phases[phase].CPUSeconds / float64(w.Threads)
	}
	return w.Usage.Phases[phase].Seconds
}
