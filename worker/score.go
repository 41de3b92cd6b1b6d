package worker

import (
	"bufio"
	"context"
	"io"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/xgbrun/xgbrun/internal/data/keep"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/storage/scratch"
	"github.com/xgbrun/xgbrun/internal/train/scoring"
	"github.com/xgbrun/xgbrun/internal/transport/chunks"
	"github.com/xgbrun/xgbrun/model"
	"github.com/xgbrun/xgbrun/partition"
)

// failureWait is how long a failure in scoring waits for its worker's turn to deliver, before it is reported out of turn.
// Workers deliver in the order of their rows, so in turn the user hears of the first bad row, and not of the first one found.
const failureWait = time.Second

// prediction scores a share in the background, while the coordinator fetches its parts.
type prediction struct {
	ctx     context.Context
	request protocol.ScoreRequest
	frame   partition.Frame
	model   *model.Model
	scorer  *model.Scorer
	// reading is how text files are read. takesNumbers has the columns of features that held numbers in training.
	reading      layout.Reading
	takesNumbers map[string]bool
	// parts passes the next part to deliver. It is unbuffered, so scoring goes at the pace of the output.
	parts chan protocol.DeliverReply
	// failure passes an error to deliver, in place of the next part.
	failure chan error
}

// score starts to score a share.
func (w *worker) score(request protocol.ScoreRequest) (none protocol.Nothing, err error) {
	limitThreads(request.Threads)
	s := &prediction{
		ctx: w.session.Context(), request: request, frame: w.frames[0],
		parts: make(chan protocol.DeliverReply), failure: make(chan error),
	}
	if s.model, err = model.Parse(request.Model, model.Options{Threads: request.Threads}); err != nil {
		return none, err
	}
	if s.scorer, err = s.model.Scorer(scoreOptions(request.Job, request.Columns)); err != nil {
		return none, err
	}
	if err := s.noteInputs(); err != nil {
		return none, err
	}
	w.retype(s.reading)
	w.scoring = s
	go func() {
		err := s.run(w.scratchDir())
		s.model.Close()
		if err == nil {
			return
		}
		select {
		case s.failure <- err:
		case <-time.After(failureWait):
			w.session.Fail(err)
		}
	}()
	return none, nil
}

// deliver waits for the next part of the scores.
func (w *worker) deliver(protocol.DeliverRequest) (protocol.DeliverReply, error) {
	select {
	case part := <-w.scoring.parts:
		return part, nil
	case err := <-w.scoring.failure:
		return protocol.DeliverReply{}, err
	case <-w.scoring.ctx.Done():
		return protocol.DeliverReply{}, context.Cause(w.scoring.ctx)
	}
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

// run scores the whole share. Unless it is this worker's turn to deliver, the results wait on disk.
func (s *prediction) run(scratchDir string) error {
	out := bufio.NewWriterSize(s, chunks.Size)
	var err error
	if s.request.Direct {
		err = s.writeScores(out)
	} else {
		err = s.writeThroughDisk(out, scratchDir)
	}
	if err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return s.offer(protocol.DeliverReply{Unseen: s.scorer.Unseen()})
}

// Write hands bytes to deliver. It copies one chunk at a time, since a single write may be a whole column of scores.
func (s *prediction) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, chunks.Size) {
		if err := s.offer(protocol.DeliverReply{Data: slices.Clone(chunk)}); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// offer waits until deliver has taken a part.
func (s *prediction) offer(part protocol.DeliverReply) error {
	select {
	case s.parts <- part:
		return nil
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}

// writeThroughDisk writes all scores to a scratch file first, so that scoring need not wait for the output.
func (s *prediction) writeThroughDisk(out io.Writer, scratchDir string) error {
	file, err := scratch.File(scratchDir)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := s.writeScores(file); err != nil {
		return err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err = io.Copy(out, file)
	return err
}

// writeScores writes the results as an Arrow IPC stream.
func (s *prediction) writeScores(out io.Writer) error {
	schema := outputSchema(s.request.Job.Keep, s.request.Keep, s.scorer)
	writer := ipc.NewWriter(out, ipc.WithSchema(schema))
	for _, rows := range s.request.Share {
		if err := s.scoreRange(rows, schema, writer); err != nil {
			return err
		}
	}
	return writer.Close()
}

// scoreRange writes the results for some rows of one partition.
func (s *prediction) scoreRange(rows partition.Range, schema *arrow.Schema, writer *ipc.Writer) error {
	source := s.frame[rows.Partition]
	info := source.Info()
	kept := slices.Clone(s.request.Job.Keep) // the columns to take the kept ones from
	for i, name := range kept {
		if info.Schema.HasField(layout.CopyName(name)) {
			kept[i] = layout.CopyName(name)
		}
	}
	columns := append(s.scorer.Inputs(), kept...)
	if layout.IsSparse(info.Schema) { // One column has all the features.
		columns = append(columns[len(s.model.Features()):], layout.SparseColumn)
	}
	slices.Sort(columns)
	// Contributions and leaves can be far wider than the input, so a batch is scored in slices.
	step := int64(max(1<<22/schema.NumFields(), 1))
	firstRow := rows.Start
	for batch, err := range source.Read(s.ctx, slices.Compact(columns), rows.Start, rows.End) {
		if err != nil {
			return err
		}
		for from := int64(0); from < batch.NumRows(); from += step {
			slice := batch.NewSlice(from, min(from+step, batch.NumRows()))
			result, err := s.scoreBatch(slice, kept, schema)
			slice.Release()
			if err != nil {
				return fault.LocateIn(err, info, firstRow+from)
			}
			err = writer.Write(result)
			result.Release()
			if err != nil {
				return err
			}
		}
		firstRow += batch.NumRows()
	}
	return nil
}

// scoreBatch returns the kept columns of a batch, followed by its scores. sources names those in the batch.
func (s *prediction) scoreBatch(batch arrow.RecordBatch, sources []string, schema *arrow.Schema) (arrow.RecordBatch, error) {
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
	return array.NewRecordBatch(schema, append(columns, scores.Columns()...), batch.NumRows()), nil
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
