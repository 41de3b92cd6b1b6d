package model

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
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
	model  *Model
	kind   cgo.Prediction
	inputs []dmatrix.Column // the features, then the base margins
	width  int              // numbers that the library gives for a row
	schema *arrow.Schema
	// sparsePlaces maps the feature numbers of sparse rows to the model's features. It is built on first use.
	sparsePlaces func() dmatrix.SparsePlaces
	// classOf picks a row's class from its scores. It is nil if there is no class column.
	classOf func(row []float32) int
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
	s.sparsePlaces = sync.OnceValue(func() dmatrix.SparsePlaces { return dmatrix.PlacesOf(s.Inputs()[:len(m.features)]) })
	margins := options.BaseMargin
	if len(margins) == 0 && kind != cgo.Leaf {
		margins = m.annotation.BaseMargin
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
	return s, s.makeSchema()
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
// name and ignores other columns; the features v_0, v_1 and so on may be one list, v.
// It does not retain batch; the caller releases the result.
func (s *Scorer) Score(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	rows := int(batch.NumRows())
	features := len(s.model.features)
	baseMargins := len(s.inputs) - features
	// Sparse rows have all features in one column, which is read as it is.
	sparse := layout.IsSparse(batch.Schema())
	toEncode := s.inputs
	if sparse {
		toEncode = s.inputs[features:]
	}
	values, err := encode(batch, toEncode)
	if err != nil {
		return nil, err
	}
	if rows == 0 {
		return s.toBatch(nil, 0), nil
	}
	var scores []float32
	margins := cgo.Dense{Values: values[len(values)-baseMargins*rows:], Columns: baseMargins}
	if sparse {
		column := batch.Column(batch.Schema().FieldIndices(layout.SparseColumn)[0])
		scores, err = s.model.booster.PredictSparse(s.sparsePlaces().Rows(column, features), margins, s.kind)
	} else {
		scores, err = s.model.booster.Predict(cgo.Dense{Values: values[:features*rows], Columns: features}, margins, s.kind)
	}
	if err != nil {
		return nil, fmt.Errorf("scoring: %w", err)
	}
	if err := s.checkClassText(scores); err != nil {
		return nil, err
	}
	return s.toBatch(scores, rows), nil
}

// encode returns the values of some columns, one column after the other. Of several bad values it reports the one in the earliest row.
func encode(batch arrow.RecordBatch, columns []dmatrix.Column) ([]float32, error) {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	inputs, err := dmatrix.Pick(batch, names)
	if err != nil {
		return nil, err
	}
	defer inputs.Release()
	rows := int(batch.NumRows())
	values := make([]float32, rows*len(columns))
	var bad *job.Error
	for i, column := range columns {
		if err := column.Encode(values[i*rows:][:rows], inputs.Column(i)); err != nil {
			if cell := fault.From(err); bad == nil || cell.Row < bad.Row {
				bad = cell
			}
		}
	}
	if bad != nil {
		return nil, bad
	}
	return values, nil
}
