package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/xgbrun/xgbrun/internal/cli/trials"
	"github.com/xgbrun/xgbrun/internal/train/search"
	"github.com/xgbrun/xgbrun/job"
)

// The colours of a search's plots.
const completeColour, bestColour, prunedColour = 0, 1, colours - 1

// Search is the page about a run of tune.
type Search struct {
	// Model is the model's path, and TrainCommand the line for a shell that trains it again.
	Model, TrainCommand string
	*job.TuneResult
	Origin
}

// Page returns the HTML.
func (s Search) Page() ([]byte, error) { return render("tune.html", s) }

// Subcommand names the command that takes the job of the lineage.
func (Search) Subcommand() string { return "tune" }

// Goal returns the value by which the trials were compared.
func (s Search) Goal() trials.Goal { return trials.GoalOf(s.TuneResult) }

// Pruned counts the trials that were.
func (s Search) Pruned() int { return trials.Count(s.Trials, job.TrialPruned) }

// TrialRow is a trial in the table. Spread is the standard deviation over the folds, if there are any.
type TrialRow struct {
	job.Trial
	Value, Spread float64
}

// Rows returns the trials, with the best first.
func (s Search) Rows() (rows []TrialRow) {
	for _, trial := range trials.Ranked(s.TuneResult) {
		rows = append(rows, TrialRow{Trial: trial, Value: s.Goal().Value(trial), Spread: trial.Metrics["std"][s.Metric]})
	}
	return rows
}

// UnderFolds reports whether a trial's value is a mean over folds.
func (s Search) UnderFolds() bool { return s.Set == "mean" && s.Best.Metrics["std"] != nil }

// Effect is what one parameter did. Length is its Importance as a fraction of the highest.
type Effect struct {
	search.Dimension
	Importance, Length float64
}

// Effects returns the parameters that were searched, with the most important first.
func (s Search) Effects() (effects []Effect) {
	importance := search.Importance(s.Search, s.Trials, s.Goal().Value, s.Maximize)
	highest := math.SmallestNonzeroFloat64
	for _, share := range importance {
		highest = max(highest, share)
	}
	for _, d := range trials.Dimensions(s.TuneResult) {
		effects = append(effects, Effect{Dimension: d, Importance: importance[d.Name], Length: importance[d.Name] / highest})
	}
	slices.SortStableFunc(effects, func(a, b Effect) int { return cmp.Compare(b.Importance, a.Importance) })
	return effects
}

// Progress returns plots of the trials in their order: their values with the best so far, and their rounds.
func (s Search) Progress() []Plot {
	order := Axis{Title: "trial", Low: 0.5, High: float64(len(s.Trials)) + 0.5, Whole: true}
	place := func(trial job.Trial) float64 { return float64(trial.Number) }
	values := Plot{Title: s.Goal().String(), X: order, Y: s.valueAxis(), Series: s.dots(place, s.Goal().Value)}
	values.Series = append(values.Series, s.bestSoFar())

	given := func(trial job.Trial) float64 { return float64(trial.Rounds) }
	most := 1.0
	for _, trial := range s.Trials {
		most = max(most, given(trial))
	}
	rounds := Plot{Title: "Rounds", X: order, Y: Axis{High: 1.05 * most, Whole: true}, Series: s.dots(place, given)}
	return []Plot{values, rounds}
}

// bestSoFar returns a line that steps at each trial which beats all earlier ones.
func (s Search) bestSoFar() Series {
	line := Series{Name: "best so far", Colour: bestColour, Line: true}
	goal := s.Goal()
	var best job.Trial
	for _, trial := range s.Trials {
		at := float64(trial.Number)
		line.Points = append(line.Points, Point{X: at, Y: goal.Value(best)})
		if goal.Compare(trial, best) < 0 {
			best = trial
			line.Points = append(line.Points, Point{X: at, Y: goal.Value(best)})
		}
	}
	return line
}

// EffectPlots returns for each parameter a plot of the trials' values by that parameter's.
func (s Search) EffectPlots() (plots []Plot) {
	for _, effect := range s.Effects() {
		place := func(trial job.Trial) float64 {
			text := trial.Params[effect.Name]
			if len(effect.Values) > 0 {
				return float64(slices.Index(effect.Values, text))
			}
			value, _ := strconv.ParseFloat(text, 64) // A range gives only numbers.
			return value
		}
		dots := s.dots(place, s.Goal().Value)
		plots = append(plots, Plot{Title: effect.Name, X: axisOf(effect.Dimension), Y: s.valueAxis(), Series: dots})
	}
	return plots
}

// axisOf returns an axis that shows all of a range or a list.
func axisOf(d search.Dimension) Axis {
	const margin = 0.03
	switch {
	case len(d.Values) > 0:
		return Axis{Labels: shortLabels(d.Values)}
	case d.Log:
		wider := math.Pow(d.High/d.Low, margin)
		return Axis{Title: "logarithmic", Low: d.Low / wider, High: d.High * wider, Log: true, Whole: d.Whole}
	}
	wider := (d.High - d.Low) * margin
	return Axis{Low: d.Low - wider, High: d.High + wider, Whole: d.Whole}
}

// shortLabels shortens the values of a list, and of a long one leaves some blank, so that they fit side by side.
func shortLabels(values []string) []string {
	const mostLabels, characters = 8, 60
	step := (len(values) + mostLabels - 1) / mostLabels
	room := characters * step / len(values)
	labels := make([]string, len(values))
	for i := 0; i < len(values); i += step {
		labels[i] = values[i]
		if letters := []rune(values[i]); len(letters) > room {
			labels[i] = string(letters[:room-1]) + "…"
		}
	}
	return labels
}

// dots returns the trials as three series: those that were pruned, the others, and the best.
func (s Search) dots(x, y func(job.Trial) float64) []Series {
	pruned := Series{Name: "pruned", Colour: prunedColour, Radius: 2.5}
	complete := Series{Name: "complete", Colour: completeColour, Radius: 4}
	best := Series{Name: "chosen", Colour: bestColour, Radius: 6}
	for _, trial := range s.Trials {
		series := &complete
		switch {
		case trial.Number == s.Best.Number:
			series = &best
		case trial.State == job.TrialPruned:
			series = &pruned
		}
		note := fmt.Sprintf("trial %d: %s in %d rounds", trial.Number, number(s.Goal().Value(trial)), trial.Rounds)
		series.Points = append(series.Points, Point{X: x(trial), Y: y(trial), Note: note})
	}
	return slices.DeleteFunc([]Series{pruned, complete, best}, func(series Series) bool { return len(series.Points) == 0 })
}

// valueAxis returns the axis of the trials' values. It ends before those that are so poor that they would flatten the rest.
func (s Search) valueAxis() Axis {
	var values []float64
	for _, trial := range slices.SortedFunc(slices.Values(s.Trials), s.Goal().Compare) {
		if value := s.Goal().Value(trial); finite(value) {
			values = append(values, value)
		}
	}
	if len(values) == 0 {
		return Axis{}
	}
	best := values[0]
	// The axis is at most this many times as long as what the better three quarters of the trials take.
	const stretch = 4
	if reach := stretch * math.Abs(values[len(values)*3/4]-best); reach > 0 {
		values = slices.DeleteFunc(values, func(value float64) bool { return math.Abs(value-best) > reach })
	}
	low, high := slices.Min(values), slices.Max(values)
	margin := (high - low) / 20
	return Axis{Low: low - margin, High: high + margin}
}

// Undrawn counts the trials that have no value, or one beyond the axis.
func (s Search) Undrawn() (n int) {
	axis := s.valueAxis()
	for _, trial := range s.Trials {
		if value := s.Goal().Value(trial); !finite(value) || value < axis.Low || value > axis.High {
			n++
		}
	}
	return n
}
