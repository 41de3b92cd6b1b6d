package worker

import (
	"math"
	"runtime/debug"
	"slices"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/dice"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/objective"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/roles"
)

// set is this worker's rows of one data set: first in a spool, then in a matrix.
type set struct {
	dmatrix.Table
	columns   []dmatrix.Column
	selection dmatrix.Selection
	dice      dice.Dice
	matrix    *cgo.Matrix
	rows      int
	// missing counts the missing values of each feature.
	missing []int64
	sparse  bool
	// truth is kept for custom objectives and metrics.
	truth Truth
}

// field returns the columns of a field. They last until the matrix is built.
func (s *set) field(field cgo.Field) (columns [][]float32) {
	for _, place := range s.Fields[field] {
		columns = append(columns, s.Spool.Column(place))
	}
	return columns
}

// weights returns nil if there are none.
func (s *set) weights() []float32 {
	if columns := s.field(cgo.Weight); columns != nil {
		return columns[0]
	}
	return nil
}

// column returns the values that a column holds, with their rows' weights and dice.
func (s *set) column(c int) (values, weights []float32, d dice.Dice) {
	values, rows, sparse := s.Spool.Present(c)
	all := s.weights()
	if !sparse {
		return values, all, s.dice
	}
	for _, row := range rows {
		if d = append(d, s.dice[row]); all != nil {
			weights = append(weights, all[row])
		}
	}
	return values, weights, d
}

// scan decodes the training rows, agrees on their categories, and decodes the validation rows by those.
func (t *trainer) scan() error {
	t.readAsText(t.plan.Roles.Texts())
	train, err := t.read(0)
	if err != nil {
		return err
	}
	if t.agreed, err = exchange[protocol.Agreed](t.worker, t.describe(train)); err != nil {
		return err
	}
	before := t.columns()
	t.plan.Roles.Features, t.plan.Classes, t.plan.Params = t.agreed.Features, t.agreed.Classes, t.agreed.Params
	train.Features = t.agreed.Features
	for i, column := range t.columns() {
		if column.Dictionary != nil && before[i].Dictionary.Categories().Len() == 0 {
			train.columns[i].Dictionary.Recode(train.Spool.Column(i), column.Dictionary)
			train.Spool.Rest()
		}
	}
	for i := 1; i < len(t.plan.Sets) && err == nil; i++ {
		_, err = t.read(i)
	}
	return err
}

// columns says how to encode a set. Categories are learned as long as none are agreed.
func (t *trainer) columns() []dmatrix.Column {
	dictionary := func(categories cgo.Categories) *dmatrix.Dictionary {
		if categories.Len() == 0 {
			return dmatrix.NewDictionary()
		}
		return dmatrix.DictionaryOf(categories)
	}
	var columns []dmatrix.Column
	for _, feature := range t.plan.Roles.Features {
		column := dmatrix.Column{Name: feature.Name}
		if feature.Categorical {
			column.Dictionary = dictionary(feature.Categories)
		}
		columns = append(columns, column)
	}
	for _, field := range roles.FieldOrder {
		for _, name := range t.plan.Roles.Fields[field] {
			column := dmatrix.Column{Name: name, Role: roles.Describe(field), Required: true, Check: checks[field]}
			if field == cgo.Label && t.plan.Roles.TextLabel() {
				column.Dictionary = dictionary(cgo.Categories{Text: t.plan.Classes})
			} else if field == cgo.Label {
				column.Check = objective.LabelCheck(t.plan.Params)
			}
			columns = append(columns, column)
		}
	}
	return columns
}

var checks = map[cgo.Field]func(float32) string{
	cgo.Weight:     require("weights must be finite and not negative", func(v float32) bool { return v >= 0 && v <= math.MaxFloat32 }),
	cgo.LabelLower: require("times must be finite and not negative", func(v float32) bool { return v >= 0 && v <= math.MaxFloat32 }),
	cgo.LabelUpper: require("times must be above 0, or inf where the event was not seen", func(v float32) bool { return v > 0 }),
}

func require(need string, valid func(float32) bool) func(float32) string {
	return func(v float32) string {
		if valid(v) {
			return ""
		}
		return need
	}
}

func (t *trainer) read(i int) (s *set, err error) {
	assigned, r := t.plan.Sets[i], t.plan.Roles
	s = &set{Table: dmatrix.Table{Features: r.Features, Fields: r.Places()}, columns: t.columns(), sparse: assigned.Sparse}
	if s.selection, err = t.selectRows(i, assigned, r.Group); err != nil {
		return nil, err
	}
	for _, size := range assigned.Queries.Sizes {
		s.Groups = append(s.Groups, uint32(size))
	}
	options := t.spools
	if s.sparse {
		options.Sparse = len(r.Features)
	}
	if s.Spool, err = dmatrix.NewSpool(s.selection.Rows(), len(s.columns), options); err != nil {
		return nil, err
	}
	s.dice, t.sets = dice.Roll(assigned.First, s.selection.Rows()), append(t.sets, s)
	if err := s.Spool.Fill(t.ctx, s.selection, s.columns, t.plan.Worker.Threads); err != nil {
		return nil, err
	}
	debug.FreeOSMemory() // The decoders' buffers would otherwise stay while the spools are at their largest.
	return s, s.checkRows(t.plan.Ranks)
}

func (w *worker) selectRows(set int, assigned protocol.Assignment, group string) (dmatrix.Selection, error) {
	if group == "" {
		return dmatrix.Select(w.frames[set], assigned.Share), nil
	}
	return dmatrix.SelectQueries(w.ctx, w.frames[set], assigned.Share, group, assigned.Queries)
}

// checkRows checks what no single value shows.
func (s *set) checkRows(ranks bool) error {
	blame := func(field cgo.Field, row int, format string, args ...any) error {
		column := s.columns[s.Fields[field][0]]
		file, at := s.selection.Locate(row)
		return fault.Locate(fault.Cell(column.Name, 0, "%s %q "+format, append([]any{column.Role, column.Name}, args...)...), file, at)
	}
	if lower, upper := s.field(cgo.LabelLower), s.field(cgo.LabelUpper); lower != nil {
		for row, low := range lower[0] {
			if high := upper[0][row]; high < low {
				return blame(cgo.LabelUpper, row, "is %v, which is below the lower bound of %v", high, low)
			}
		}
	}
	if weights, row := s.weights(), 0; weights != nil && ranks {
		for _, size := range s.Groups {
			query := weights[row:][:size]
			if odd := slices.IndexFunc(query, func(w float32) bool { return w != query[0] }); odd >= 0 {
				return blame(cgo.Weight, row+odd, "is %v, but %v earlier in the same query; ranking takes one weight for each query", query[odd], query[0])
			}
			row += int(size)
		}
	}
	return nil
}

func (t *trainer) describe(train *set) protocol.Found {
	found := protocol.Found{Categories: make([]cgo.Categories, len(train.Features))}
	for i, column := range train.columns {
		switch {
		case column.Dictionary == nil:
		case i < len(train.Features):
			found.Categories[i] = column.Dictionary.Categories()
		default:
			found.Classes = column.Dictionary.Categories().Text
		}
	}
	for _, labels := range train.field(cgo.Label) {
		found.MaxLabel = max(found.MaxLabel, slices.Max(labels))
	}
	for _, weight := range train.weights() {
		found.Weight += float64(weight)
	}
	return found
}
