package rolling

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// Window is the rows of one fold. It trains on those before TrainEnd, and validates on those from ValidStart up to ValidEnd.
type Window struct{ TrainEnd, ValidStart, ValidEnd Time }

// Trains reports whether the fold trains on the rows of a time.
func (w Window) Trains(t Time) bool { return t.Before(w.TrainEnd) }

// Validates reports whether the fold validates on the rows of a time.
func (w Window) Validates(t Time) bool { return !t.Before(w.ValidStart) && t.Before(w.ValidEnd) }

// Folds returns the window of each fold, and the period that describes it.
func (a Axis) Folds(folds int, count Counter) ([]Window, []job.Period, error) {
	starts, err := a.findStarts(folds, count)
	if err != nil {
		return nil, nil, err
	}
	windows := make([]Window, folds)
	edges := slices.Clone(starts)
	for k, start := range starts {
		windows[k] = Window{TrainEnd: a.lessGap(start), ValidStart: start, ValidEnd: endOfTime}
		if k+1 < folds {
			windows[k].ValidEnd = starts[k+1]
		}
		edges = append(edges, windows[k].TrainEnd)
	}
	buckets, err := count(sorted(edges))
	if err != nil {
		return nil, nil, err
	}
	periods, err := a.describe(windows, buckets)
	return windows, periods, err
}

func (a Axis) lessGap(t Time) Time {
	if a.gap.size.Sign() == 0 {
		return t
	}
	value := a.scale.exact(t)
	return a.scale.timeOf(value.Sub(value, a.gap.size))
}

// describe returns the period of each window. No bucket may reach across the end of a part of one.
func (a Axis) describe(windows []Window, buckets []Bucket) ([]job.Period, error) {
	areDates := !slices.ContainsFunc(buckets, func(b Bucket) bool { return !b.First.isMidnight() || !b.Last.isMidnight() })
	stretchOf := func(takes func(Time) bool) job.Stretch {
		var taken Bucket
		for _, b := range buckets {
			if takes(b.First) {
				taken = taken.join(b)
			}
		}
		return job.Stretch{From: a.scale.format(taken.First, areDates), To: a.scale.format(taken.Last, areDates), Rows: taken.Rows}
	}
	periods := make([]job.Period, len(windows))
	for k, w := range windows {
		periods[k] = job.Period{Train: stretchOf(w.Trains), Valid: stretchOf(w.Validates)}
	}
	if first := periods[0]; first.Train.Rows == 0 {
		return nil, fault.File("", a.column, "--gap %s leaves the first fold no rows to train on: %q starts at %s, "+
			"and that fold validates from %s; use a shorter gap, or fewer folds",
			a.gapText, a.column, stretchOf(func(Time) bool { return true }).From, first.Valid.From)
	}
	return periods, nil
}
