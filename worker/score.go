package worker

import (
	"bufio"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/keep"
	"github.com/xgbrun/xgbrun/internal/layout"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/scratch"
	"github.com/xgbrun/xgbrun/internal/wire"
	"github.com/xgbrun/xgbrun/model"
)

// score scores a share, and returns the last part of its delivery. Unless it is
// this worker's turn to deliver, the results wait on disk.
func (w *worker) score(request protocol.Score) (last protocol.Scores, err error) {
	limitThreads(request.Threads)
	m, err := model.Parse(request.Model, model.Options{Threads: request.Threads})
	if err != nil {
		return last, err
	}
	defer m.Close()
	s := &scoring{worker: w, Score: request}
	if s.scorer, err = m.Scorer(model.ScoreOptions{Output: request.Job.Output, BaseMargin: request.Job.BaseMargin}); err != nil {
		return last, err
	}
	texts := map[string]bool{}
	for _, feature := range m.Features() {
		texts[feature.Name] = len(feature.Categories.Text) > 0
	}
	for i, name := range request.Job.Keep {
		// A feature that is a number must stay one.
		if _, feature := texts[name]; !feature {
			texts[name] = request.Keep[i].ID() == arrow.STRING
		}
	}
	w.readAsText(texts)
	s.features = len(m.Features())
	out, run := bufio.NewWriterSize(s, 1<<20), s.runThroughDisk
	if request.Direct {
		run = s.run
	}
	if err := run(out); err != nil {
		return last, err
	}
	if err := out.Flush(); err != nil {
		return last, err
	}
	return protocol.Scores{Unseen: s.scorer.Unseen()}, s.awaitTurn()
}

type scoring struct {
	*worker
	protocol.Score
	scorer   *model.Scorer
	features int
}

func (s *scoring) Write(p []byte) (int, error) {
	if err := s.awaitTurn(); err != nil {
		return 0, err
	}
	return len(p), s.coordinator.Send(protocol.Scores{Data: p})
}

func (s *scoring) awaitTurn() error {
	request, err := s.next()
	if err == nil {
		_, err = wire.As[protocol.Deliver](request)
	}
	return err
}

func (s *scoring) runThroughDisk(out io.Writer) error {
	file, err := scratch.File(s.scratchDir())
	if err != nil {
		return err
	}
	defer file.Close()
	if err := s.run(file); err != nil {
		return err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err = io.Copy(out, file)
	return err
}

// run writes the results as an Arrow IPC stream.
func (s *scoring) run(out io.Writer) error {
	var fields []arrow.Field
	for i, name := range s.Job.Keep {
		fields = append(fields, arrow.Field{Name: name, Type: s.Keep[i].DataType, Nullable: true})
	}
	schema := arrow.NewSchema(append(fields, s.scorer.Schema().Fields()...), nil)
	writer := ipc.NewWriter(out, ipc.WithSchema(schema))
	// Contributions and leaves can be far wider than the input.
	step := int64(max(1<<22/schema.NumFields(), 1))
	for _, r := range s.Share {
		source, row, columns := s.frames[0][r.Partition], r.Start, append(s.scorer.Inputs(), s.Job.Keep...)
		if layout.IsSparse(source.Info().Schema) {
			columns = append(columns[s.features:], layout.SparseColumn)
		}
		for batch, err := range source.Read(s.ctx, slices.Compact(slices.Sorted(slices.Values(columns))), r.Start, r.End) {
			if err != nil {
				return err
			}
			for from := int64(0); from < batch.NumRows(); from += step {
				part := batch.NewSlice(from, min(from+step, batch.NumRows()))
				result, err := s.scoreBatch(part, schema)
				if part.Release(); err != nil {
					return fault.Locate(err, source.Info().Name, row+from)
				}
				err = writer.Write(result)
				if result.Release(); err != nil {
					return err
				}
			}
			row += batch.NumRows()
		}
	}
	return writer.Close()
}

func (s *scoring) scoreBatch(batch arrow.RecordBatch, schema *arrow.Schema) (arrow.RecordBatch, error) {
	scores, err := s.scorer.Score(batch)
	if err != nil {
		return nil, err
	}
	defer scores.Release()
	var columns []arrow.Array
	for i, name := range s.Job.Keep {
		kept, err := keep.Convert(s.ctx, batch.Column(batch.Schema().FieldIndices(name)[0]), s.Keep[i].DataType)
		if err != nil {
			return nil, fault.File("", name, "column %q cannot be kept as %v: %v", name, s.Keep[i], err)
		}
		defer kept.Release()
		columns = append(columns, kept)
	}
	return array.NewRecordBatch(schema, append(columns, scores.Columns()...), batch.NumRows()), nil
}
