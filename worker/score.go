package worker

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/internal/data/keep"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/scoring"
	"github.com/xgbrun/xgbrun/model"
	"github.com/xgbrun/xgbrun/partition"
)

// prediction scores a share.
type prediction struct {
	ctx     context.Context
	request protocol.ScoreRequest
	frame   partition.Frame
	model   *model.Model
	scorer  *model.Scorer
	// schema is that of the results.
	schema *arrow.Schema
	// reading is how text files are read. takesNumbers has the columns of features that held numbers in training.
	reading      layout.Reading
	takesNumbers map[string]bool
}

// scoreSink takes the results, in the order of their rows.
type scoreSink interface {
	// room returns the most rows that the next batch may have.
	room() int64
	write(arrow.RecordBatch) error
}

// newPrediction loads the model, which the caller must close.
func (w *worker) newPrediction(request protocol.ScoreRequest) (*prediction, error) {
	limitThreads(request.Threads)
	m, err := model.Parse(request.Model, model.Options{Threads: request.Threads})
	if err != nil {
		return nil, err
	}
	s, err := predictionOf(w.session.Context(), m, request, w.frames[0])
	if err != nil {
		return nil, err
	}
	w.retype(s.reading)
	return s, nil
}

// predictionOf prepares to score a frame with a model that is loaded.
func predictionOf(ctx context.Context, m *model.Model, request protocol.ScoreRequest, frame partition.Frame) (s *prediction, err error) {
	s = &prediction{ctx: ctx, request: request, frame: frame, model: m}
	if s.scorer, err = s.model.Scorer(scoreOptions(request.Job, request.Columns)); err != nil {
		return nil, err
	}
	if err := s.noteInputs(); err != nil {
		return nil, err
	}
	s.schema = outputSchema(request.Job.Keep, request.Keep, s.scorer)
	return s, nil
}

// noteInputs finds how the features and the kept columns are to be read.
func (s *prediction) noteInputs() error {
	expected, err := scoring.Read(s.model)
	if err != nil {
		return err
	}
	s.reading = layout.Reading{Text: map[string]bool{}}
	s.takesNumbers = map[string]bool{}
	for i, feature := range expected.Inputs(scoring.Options{Columns: s.request.Columns}) {
		s.reading.Text[feature.Name] = len(feature.Categories.Text) > 0
		s.takesNumbers[feature.Name] = expected.TakesNumbers(i)
	}
	for i, name := range s.request.Job.Keep {
		if s.request.Keep[i].ID() == arrow.STRING {
			s.reading.Copies = append(s.reading.Copies, name)
		}
	}
	return nil
}

// scoreShare writes all results.
func (s *prediction) scoreShare(sink scoreSink) error {
	for _, rows := range s.request.Share {
		if err := s.scoreRange(rows, sink); err != nil {
			return err
		}
	}
	return nil
}

// scoreRange writes the results for some rows of one partition.
func (s *prediction) scoreRange(rows partition.Range, sink scoreSink) error {
	source := s.frame[rows.Partition]
	info := source.Info()
	kept := slices.Clone(s.request.Job.Keep) // the columns to take the kept ones from
	for i, name := range kept {
		if info.Schema.HasField(layout.CopyName(name)) {
			kept[i] = layout.CopyName(name)
		}
	}
	// Contributions and leaves can be far wider than the input, so a batch is scored in slices.
	step := int64(max(1<<22/s.schema.NumFields(), 1))
	firstRow := rows.Start
	for batch, err := range source.Read(s.ctx, s.columnsToRead(info, kept), rows.Start, rows.End) {
		if err != nil {
			return err
		}
		for from := int64(0); from < batch.NumRows(); {
			end := from + min(step, sink.room(), batch.NumRows()-from)
			slice := batch.NewSlice(from, end)
			result, err := s.scoreBatch(slice, kept)
			slice.Release()
			if err != nil {
				return fault.LocateIn(err, info, firstRow+from)
			}
			err = sink.write(result)
			result.Release()
			if err != nil && fault.From(err).Column != "" { // It is about a value, and not about the output.
				return fault.LocateIn(err, info, firstRow+from)
			}
			if err != nil {
				return err
			}
			from = end
		}
		firstRow += batch.NumRows()
	}
	return nil
}

// columnsToRead returns the model's inputs in a partition, and some more columns.
func (s *prediction) columnsToRead(info partition.Info, more []string) []string {
	columns := append(s.scorer.Inputs(), more...)
	if layout.IsSparse(info.Schema) { // One column has all the features.
		columns = append(columns[len(s.model.Features()):], layout.SparseColumn)
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

// scoreBatch returns the kept columns of a batch, followed by its scores. sources names those in the batch.
func (s *prediction) scoreBatch(batch arrow.RecordBatch, sources []string) (arrow.RecordBatch, error) {
	inputs, err := s.boolsAsNumbers(batch)
	if err != nil {
		return nil, err
	}
	defer inputs.Release()
	scores, err := s.scorer.Score(inputs)
	if err != nil {
		return nil, err
	}
	defer scores.Release()
	var columns []arrow.Array
	for i, name := range s.request.Job.Keep {
		keptType := s.request.Keep[i]
		kept, err := keep.Convert(s.ctx, batch.Column(batch.Schema().FieldIndices(sources[i])[0]), keptType.DataType)
		if err != nil {
			return nil, fault.File("", name, "column %q cannot be kept as %v: %v", name, keptType, err)
		}
		defer kept.Release()
		columns = append(columns, kept)
	}
	return array.NewRecordBatch(s.schema, append(columns, scores.Columns()...), batch.NumRows()), nil
}

// boolsAsNumbers returns a new batch that has numbers in place of bools where the model takes numbers. The coordinator has
// checked the kinds of the whole set, so this is a column that has bools in some files and numbers in others, as training allows.
func (s *prediction) boolsAsNumbers(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	schema, arrays := batch.Schema(), slices.Clone(batch.Columns())
	for i, column := range arrays {
		if layout.KindOf(column.DataType()) != layout.Bool || !s.takesNumbers[batch.ColumnName(i)] {
			continue
		}
		numbers, err := keep.Convert(s.ctx, column, arrow.PrimitiveTypes.Int8)
		if err != nil {
			return nil, err
		}
		defer numbers.Release()
		fields := schema.Fields()
		fields[i].Type = numbers.DataType()
		schema, arrays[i] = arrow.NewSchema(fields, nil), numbers
	}
	return array.NewRecordBatch(schema, arrays, batch.NumRows()), nil
}

// outputSchema has the kept columns, and then the scores.
func outputSchema(kept []string, types []layout.Type, scorer *model.Scorer) *arrow.Schema {
	var fields []arrow.Field
	for i, name := range kept {
		fields = append(fields, arrow.Field{Name: name, Type: types[i].DataType, Nullable: true})
	}
	return arrow.NewSchema(append(fields, scorer.Schema().Fields()...), nil)
}
