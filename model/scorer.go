package model

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/missing"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/scoring"
	"github.com/xgbrun/xgbrun/internal/version"
	"github.com/xgbrun/xgbrun/job"
)

// ScoreOptions configures a Scorer.
type ScoreOptions struct {
	// Output selects what is computed; the default is job.OutputValue.
	Output job.Output
	// BaseMargin names one column for each output. The default is the columns that the model was trained with.
	BaseMargin []string
	// Rounds selects the rounds that score; the default is all.
	Rounds job.Rounds
	// Columns, if set, names the column of each feature, in the model's order. The default is the features' own names.
	Columns []string
	// Missing and Codes are as in job.PredictJob.
	Missing, Codes []string
}

// Scorer computes one kind of output. It is safe for concurrent use.
type Scorer struct {
	model *Model
	// booster has the rounds that score.
	booster *cgo.Booster
	// dense scores with those rounds all rows that are not sparse.
	dense predictor
	// expected is what the model says of its data, and options how it is scored.
	expected scoring.Model
	options  scoring.Options
	missing  missing.Values
	// lastSchema is that of the latest batch.
	lastSchema atomic.Pointer[arrow.Schema]

	kind   cgo.Prediction
	inputs []dmatrix.Column // the features, then the base margins
	width  int              // numbers that the library gives for a row
	schema *arrow.Schema
	// maxInputs is the most values that are encoded at once.
	maxInputs int64
	// sparsePlaces maps the feature numbers of sparse rows to the model's features. It is built on first use.
	sparsePlaces func() dmatrix.SparsePlaces
	// classOf picks a row's class from its scores. It is nil if there is no class column.
	classOf func(row []float32) int
	// onlyClass says that the output has no other column.
	onlyClass bool
}

var predictions = map[job.Output]cgo.Prediction{
	job.OutputValue: cgo.Value, job.OutputMargin: cgo.Margin, job.OutputContribs: cgo.Contribs, job.OutputLeaf: cgo.Leaf,
	job.OutputClass: cgo.Value, job.OutputApproxContribs: cgo.ApproxContribs,
	job.OutputInteractions: cgo.Interactions, job.OutputApproxInteractions: cgo.ApproxInteractions,
}

// Scorer prepares scoring.
func (m *Model) Scorer(options ScoreOptions) (*Scorer, error) {
	kind, ok := predictions[cmp.Or(options.Output, job.OutputValue)]
	if !ok {
		return nil, fault.Input("unknown output %q; use value, margin, class, contribs, approx_contribs, "+
			"interactions, approx_interactions or leaf", options.Output)
	}
	s := &Scorer{model: m, kind: kind, onlyClass: options.Output == job.OutputClass, maxInputs: 1 << 24}
	if err := s.checkOutput(); err != nil {
		return nil, err
	}
	if err := s.configure(options); err != nil {
		return nil, err
	}
	for _, feature := range s.expected.Inputs(s.options) {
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
	s.options.Others = margins

	// One row shows how wide the output is, and whether the model can give it at all.
	scores, err := s.booster.Predict(m.blankRow(), cgo.Dense{}, kind)
	if err != nil {
		return nil, fault.Input("this model cannot give the output %q: %v", options.Output, err)
	}
	s.width = len(scores)
	s.dense = m.predictorFor(s.booster, kind)
	return s, s.makeSchema()
}

// configure applies the options that say which rounds score which columns.
func (s *Scorer) configure(options ScoreOptions) (err error) {
	m := s.model
	if options.Columns != nil && len(options.Columns) != len(m.features) {
		return fault.Input("the model has %d features, so it needs as many columns, not %d", len(m.features), len(options.Columns))
	}
	if s.expected, err = scoring.Read(m); err != nil {
		return err
	}
	s.missing = missing.Of(job.TextFormat{Missing: options.Missing})
	s.options = scoring.Options{Columns: options.Columns, Codes: options.Codes, IsMissing: s.missing.Has, Rounds: options.Rounds}
	rounds, err := s.expected.Rounds(options.Rounds)
	if err != nil {
		return err
	}
	s.booster, err = m.slice(rounds)
	return err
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

// Warnings lists what may make the scores wrong, though it may also be meant: a best_iteration that is not
// heeded, say, or surplus columns in the latest batch. These are the warnings of the command line, and name its flags.
func (s *Scorer) Warnings() []string {
	var columns layout.Layout
	if schema := s.lastSchema.Load(); schema != nil {
		columns = layout.OfSchema("the batch", layout.Expand(schema).Schema)
	}
	warnings := s.expected.Warnings(columns, s.options)
	if library, err := cgo.Load(); err == nil {
		if warning := version.UntestedLibrary(library.Version); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// Score returns one row of output for each row of batch. It finds its inputs by
// name and ignores other columns; the features v_0, v_1 and so on may be one list or Spark ML vector, v,
// and user.age may be a field of the struct user.
// It refuses a column of another kind than the model says it was trained on.
// It does not retain batch; the caller releases the result.
func (s *Scorer) Score(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	s.lastSchema.Store(batch.Schema())
	scores, err := s.predictInSlices(batch)
	if err != nil {
		return nil, err
	}
	if err := s.checkClassText(scores); err != nil {
		return nil, err
	}
	return s.toBatch(scores, int(batch.NumRows())), nil
}

// predictInSlices is predict with a bound on the memory for inputs: a few bytes of sparse vectors may stand for any number of them.
func (s *Scorer) predictInSlices(batch arrow.RecordBatch) (scores []float32, err error) {
	step := max(s.maxInputs/int64(len(s.inputs)), 1)
	if batch.NumRows() <= step || layout.IsSparse(batch.Schema()) {
		return s.predict(batch)
	}
	for from := int64(0); from < batch.NumRows(); from += step {
		slice := batch.NewSlice(from, min(from+step, batch.NumRows()))
		part, err := s.predict(slice)
		slice.Release()
		if err != nil {
			return nil, fault.Locate(err, "", from)
		}
		scores = append(scores, part...)
	}
	return scores, nil
}

// predict returns the library's numbers for a batch, row after row.
func (s *Scorer) predict(batch arrow.RecordBatch) ([]float32, error) {
	rows := int(batch.NumRows())
	features := len(s.model.features)
	baseMargins := len(s.inputs) - features
	// Sparse rows have all features in one column, which is read as it is.
	sparse := layout.IsSparse(batch.Schema())
	toEncode := s.inputs
	if sparse {
		toEncode = s.inputs[features:]
	}
	values, err := s.encode(batch, toEncode)
	if err != nil {
		return nil, err
	}
	if rows == 0 {
		return nil, nil
	}
	var scores []float32
	margins := cgo.Dense{Values: values[len(values)-baseMargins*rows:], Columns: baseMargins}
	if sparse {
		column := s.missing.Mask(batch.Column(batch.Schema().FieldIndices(layout.SparseColumn)[0]))
		defer column.Release()
		scores, err = s.booster.PredictSparse(s.sparsePlaces().Rows(column, features), margins, s.kind)
	} else {
		scores, err = s.dense.Predict(cgo.Dense{Values: values[:features*rows], Columns: features}, margins, s.kind)
	}
	if err != nil {
		return nil, fmt.Errorf("scoring: %w", err)
	}
	return scores, nil
}

// encode returns the values of some columns, one column after the other. Of several bad values it reports the one in the earliest row.
func (s *Scorer) encode(batch arrow.RecordBatch, columns []dmatrix.Column) ([]float32, error) {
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
		if err := s.encodeColumn(values[i*rows:][:rows], column, i, inputs.Column(i)); err != nil {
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

// encodeColumn encodes a base margin, or else the feature at a place among the model's.
func (s *Scorer) encodeColumn(dst []float32, column dmatrix.Column, place int, values arrow.Array) error {
	listed := s.missing
	if column.Required {
		listed = listed.OutsideFeatures()
	} else if values.NullN() < values.Len() { // The type of a column without values may be a guess.
		found := layout.Column{Name: column.Name, Kind: layout.KindOf(values.DataType()), Type: layout.Type{DataType: values.DataType()}}
		if err := s.expected.CheckKind(place, found); err != nil {
			return err
		}
	}
	values = listed.Mask(values)
	defer values.Release()
	return column.Encode(dst, values)
}
