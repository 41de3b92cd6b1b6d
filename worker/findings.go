package worker

import (
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/footprint"
	"github.com/xgbrun/xgbrun/internal/train/advice"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/internal/train/objective"
)

// watcher notes what the spool no longer shows of the training rows: their exact values, and how much text their categories have.
type watcher struct {
	// allowance is the worker's memory.
	allowance int64

	mu     sync.Mutex
	values map[string]advice.Values
	// text is the bytes of all categories so far.
	text int64
}

func newWatcher(allowance int64) *watcher {
	return &watcher{allowance: allowance, values: map[string]advice.Values{}}
}

// watch returns the columns, set to show the watcher what they decode.
func (w *watcher) watch(columns []dmatrix.Column) []dmatrix.Column {
	columns = slices.Clone(columns)
	for i, column := range columns {
		switch {
		case column.Dictionary != nil:
			counted := 0
			columns[i].Observe = func(arrow.Array, []float32) error { return w.countText(column, &counted) }
		case column.Role == "" || column.Role == "label":
			columns[i].Observe = func(values arrow.Array, encoded []float32) error {
				w.addValues(column.Name, advice.ValuesOf(values, encoded))
				return nil
			}
		}
	}
	return columns
}

func (w *watcher) addValues(column string, more advice.Values) {
	if more.Count == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	values := w.values[column]
	values.Merge(more)
	w.values[column] = values
}

// countText adds the categories of a column from the counted ones on, and refuses them before they fill the memory.
func (w *watcher) countText(column dmatrix.Column, counted *int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	names := column.Dictionary.Categories().Text
	for _, name := range names[*counted:] {
		w.text += int64(len(name))
	}
	grew := len(names) > *counted
	*counted = len(names)
	if grew && footprint.CategoryCopies*w.text > w.allowance {
		return fault.File("", column.Name, "the categories of column %q have too much text for a worker with %s of memory; "+
			"if it holds prose or ids, leave it out with --drop", column.Name, size(w.allowance))
	}
	return nil
}

// describe returns what the coordinator must know of the training rows before they can be encoded.
func (s *set) describe(plan protocol.ScanRequest) modelspec.Found {
	found := modelspec.Found{
		Categories: make([]cgo.Categories, len(s.Features)), Empty: map[int]bool{}, Spreads: map[string]advice.Spread{},
	}
	for i, column := range s.columns {
		switch {
		case column.Dictionary == nil:
		case i < len(s.Features):
			found.Categories[i] = column.Dictionary.Categories()
		default:
			found.Classes = column.Dictionary.Categories().Text
		}
	}
	for i := range min(len(s.Features), layout.MaxColumns) { // A model of wider rows stores no kinds.
		values, _, _ := s.Spool.Present(i)
		if !slices.ContainsFunc(values, func(v float32) bool { return !math.IsNaN(float64(v)) }) {
			found.Empty[i] = true
			s.Spool.Rest()
		}
	}
	for _, place := range s.Fields[cgo.Label] {
		found.Spreads[s.columns[place].Name] = advice.SpreadOf(s.Spool.Column(place), s.weights())
	}
	if objective.MayClassify(plan.Params.Objective()) {
		found.LabelRows = countLabels(s.field(cgo.Label))
	}
	for _, weight := range s.weights() {
		found.Weight += float64(weight)
	}
	return found
}

// countLabels counts the rows with each label. It takes no new labels once there are too many for classes.
func countLabels(columns [][]float32) map[float32]int64 {
	rows := map[float32]int64{}
	var zerosAndOnes [2]int64 // The usual labels are counted without the map, which is slow.
	for _, labels := range columns {
		for _, label := range labels {
			switch {
			case label == 0 || label == 1:
				zerosAndOnes[int(label)]++
			case len(rows) <= objective.MaxClasses || rows[label] > 0:
				rows[label]++
			}
		}
	}
	for label, n := range zerosAndOnes {
		if n > 0 {
			rows[float32(label)] = n
		}
	}
	return rows
}
