package text

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// File is a text file that Scan has read. It is a partition once Agree has given it a schema.
type File struct {
	Name, Digest string
	// Survey is what Scan has found.
	Survey *FileStats
	Format partition.TextFormat
	// With opens the file and calls use. It returns errors in the form that the user sees.
	With func(ctx context.Context, use func(*io.SectionReader) error) error

	schema    *arrow.Schema
	textBytes map[string]int64
	// The rest follows from a layout.Reading. The schema ends in a copy of each column that originals has the place of.
	originals    []int
	keepsNumbers bool
}

// Info implements partition.Partition.
func (f *File) Info() partition.Info {
	info := partition.Info{Name: f.Name, Schema: f.schema, Digest: f.Digest, RowWise: true, TextBytes: f.textBytes}
	if f.Survey.Packed {
		info.Blocks = []int64{f.Survey.Rows}
		return info
	}
	for i, mark := range f.Survey.Marks[1:] {
		info.Blocks = append(info.Blocks, mark.Row-f.Survey.Marks[i].Row)
	}
	return info
}

// Retype implements layout.Retyper.
func (f *File) Retype(reading layout.Reading) partition.Partition {
	if f.schema == nil || f.Survey.Width > 0 {
		return f
	}
	retyped := *f
	retyped.keepsNumbers = true
	retyped.originals = nil
	fields := f.schema.Fields()[:len(f.Survey.Columns)]
	for i, field := range fields {
		if reading.Text[field.Name] && layout.TraitsOf(field).Loose {
			fields[i].Type = arrow.BinaryTypes.String
		}
		if slices.Contains(reading.Copies, field.Name) {
			retyped.originals = append(retyped.originals, i)
		}
	}
	for _, i := range retyped.originals {
		fields = append(fields, arrow.Field{Name: layout.CopyName(fields[i].Name), Type: arrow.BinaryTypes.String, Nullable: true})
	}
	retyped.schema = arrow.NewSchema(fields, nil)
	return &retyped
}

var errChanged = fault.Input("the file changed while the job ran")

// A batch ends after this many rows, or this many bytes of text.
const (
	batchRows  = 1 << 16
	batchBytes = 4 << 20
)

// Read implements partition.Partition.
func (f *File) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		if start >= end {
			return
		}
		err := f.With(ctx, func(source *io.SectionReader) error {
			t, err := f.seek(source, start, end)
			if err != nil {
				return err
			}
			err = f.readBatches(ctx, t, columns, end-start, yield)
			if errors.Is(err, io.EOF) {
				return errChanged
			}
			return err
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// readBatches yields the given number of rows from t, unless yield asks to stop.
func (f *File) readBatches(
	ctx context.Context, t *tokenizer, columns []string, rows int64, yield func(arrow.RecordBatch, error) bool,
) error {
	batch, err := f.newBatcher(columns)
	if err != nil {
		return err
	}
	for rows > 0 {
		firstOffset := t.offset
		for rows > 0 && batch.count < batchRows && t.offset-firstOffset < batchBytes {
			if err := batch.add(t); err != nil {
				return err
			}
			rows--
		}
		if !batch.flush(yield) {
			return nil
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// seek returns a tokenizer whose next row is start. In a plain file, it reads only up to the first mark from end on.
func (f *File) seek(source *io.SectionReader, start, end int64) (*tokenizer, error) {
	marks := f.Survey.Marks
	from := marks[slices.IndexFunc(marks, func(m Mark) bool { return m.Row > start })-1]
	to := marks[slices.IndexFunc(marks, func(m Mark) bool { return m.Row >= end })]
	in, err := f.textBetween(source, from, to)
	if err != nil {
		return nil, err
	}
	t := &tokenizer{in: in, delimiter: f.Survey.Delimiter, offset: from.Offset, line: from.Line, keepsWritten: f.originals != nil}
	for range start - from.Row {
		if f.Survey.Width > 0 {
			_, err = nextSparse(t)
		} else {
			_, err = t.next()
		}
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

// textBetween returns the text from one mark to at least the other. A packed file must be read from its start.
func (f *File) textBetween(source *io.SectionReader, from, to Mark) (io.Reader, error) {
	if !f.Survey.Packed {
		return stream(source, from.Offset, to.Offset), nil
	}
	in, _, err := unpack(source, f.Format)
	if err != nil {
		return nil, err
	}
	_, err = io.CopyN(io.Discard, in, from.Offset)
	return in, err
}
