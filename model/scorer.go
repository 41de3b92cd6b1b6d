package model

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/suggest"
	"github.com/xgbrun/xgbrun/job"
)

// ScoreOptions configures a Scorer.
type ScoreOptions struct {
	// Output selects what is computed; the default is job.OutputValue.
	Output job.Output
	// BaseMargin names one column for each output. The default is the columns that the model was trained with.
	BaseMargin []string
}

// Scorer computes one kind of output. It is safe for concurrent use.
type Scorer struct {
	model   *Model
	kind    cgo.Prediction
	inputs  []dmatrix.Column // the features, then the base margins
	width   int              // numbers that the library gives for a row
	schema  *arrow.Schema
	classOf func(row []float32) int // nil if there is no class column
}

var predictions = map[job.Output]cgo.Prediction{
	job.OutputValue: cgo.Value, job.OutputMargin: cgo.Margin, job.OutputContribs: cgo.Contribs, job.OutputLeaf: cgo.Leaf,
}

// Scorer prepares scoring.
func (m *Model) Scorer(options ScoreOptions) (*Scorer, error) {
	kind, ok := predictions[cmp.Or(options.Output, job.OutputValue)]
	if !ok {
		return nil, fault.Input("unknown output %q; use value, margin, contribs or leaf", options.Output)
	}
	s := &Scorer{model: m, kind: kind}
	for _, feature := range m.features {
		column := dmatrix.Column{Name: feature.Name}
		if feature.Categories.Len() > 0 {
			column.Dictionary = dmatrix.DictionaryOf(feature.Categories)
		}
		s.inputs = append(s.inputs, column)
	}
	margins := options.BaseMargin
	if len(margins) == 0 && kind != cgo.Leaf {
		margins = m.about.BaseMargin
	}
	if len(margins) != 0 && len(margins) != m.config.Outputs {
		return nil, fault.Input("the model has %d outputs, so it needs as many base margin columns, not %d", m.config.Outputs, len(margins))
	}
	for _, name := range margins {
		s.inputs = append(s.inputs, dmatrix.Column{Name: name, Role: "base margin", Required: true})
	}

	// One row shows how wide the output is, and whether the model can give it at all.
	blank := cgo.Dense{Values: slices.Repeat([]float32{float32(math.NaN())}, len(m.features)), Columns: len(m.features)}
	scores, err := m.booster.Predict(blank, cgo.Dense{}, kind)
	if err != nil {
		return nil, fault.Input("this model cannot give the output %q: %v", options.Output, err)
	}
	s.width = len(scores)
	return s, s.describeOutput()
}

// Inputs returns the names of the columns that Score reads: the features, then the base margins.
func (s *Scorer) Inputs() []string {
	names := make([]string, len(s.inputs))
	for i, column := range s.inputs {
		names[i] = column.Name
	}
	return names
}

// Schema returns the schema of the batches that Score returns.
func (s *Scorer) Schema() *arrow.Schema { return s.schema }

// Unseen counts, by column, the values so far that were scored as missing
// because the model does not know their category.
func (s *Scorer) Unseen() map[string]int64 {
	counts := map[string]int64{}
	for _, column := range s.inputs {
		if column.Dictionary != nil && column.Dictionary.Unseen() > 0 {
			counts[column.Name] = column.Dictionary.Unseen()
		}
	}
	return counts
}

// Score returns one row of output for each row of batch. It finds its inputs by
// name and ignores other columns. It does not retain batch; the caller releases the result.
func (s *Scorer) Score(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	rows, features := int(batch.NumRows()), len(s.model.features)
	values := make([]float32, rows*len(s.inputs))
	var bad *job.Error
	for i, column := range s.inputs {
		input, err := find(batch, column.Name)
		if err != nil {
			return nil, err
		}
		if err := column.Encode(values[i*rows:][:rows], input); err != nil {
			if cell := fault.From(err); bad == nil || cell.Row < bad.Row {
				bad = cell
			}
		}
	}
	if bad != nil {
		return nil, bad
	}
	if rows == 0 {
		return s.arrange(nil, 0), nil
	}
	scores, err := s.model.booster.Predict(
		cgo.Dense{Values: values[:features*rows], Columns: features},
		cgo.Dense{Values: values[features*rows:], Columns: len(s.inputs) - features}, s.kind)
	if err != nil {
		return nil, fmt.Errorf("scoring: %w", err)
	}
	return s.arrange(scores, rows), nil
}

func find(batch arrow.RecordBatch, name string) (arrow.Array, error) {
	switch found := batch.Schema().FieldIndices(name); len(found) {
	case 1:
		return batch.Column(found[0]), nil
	case 0:
		names := make([]string, batch.NumCols())
		for i := range names {
			names[i] = batch.ColumnName(i)
		}
		return nil, fault.File("", name, "column %q is missing%s", name, suggest.Hint(name, names))
	default:
		return nil, fault.File("", name, "%d columns are named %q", len(found), name)
	}
}
