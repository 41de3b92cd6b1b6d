package text

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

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

	schema *arrow.Schema
}

// Info implements partition.Partition.
func (f *File) Info() partition.Info {
	info := partition.Info{Name: f.Name, Schema: f.schema, Digest: f.Digest, RowWise: true}
	if f.Survey.Packed {
		info.Blocks = []int64{f.Survey.Rows}
		return info
	}
	for i, mark := range f.Survey.Marks[1:] {
		info.Blocks = append(info.Blocks, mark.Row-f.Survey.Marks[i].Row)
	}
	return info
}

// AsText implements layout.Retyper.
func (f *File) AsText(names map[string]bool) partition.Partition {
	if f.schema == nil {
		return f
	}
	retyped := *f
	fields := f.schema.Fields()
	for i, field := range fields {
		if names[field.Name] && layout.TraitsOf(field).Loose {
			fields[i].Type = arrow.BinaryTypes.String
		}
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
	t := &tokenizer{in: in, delimiter: f.Survey.Delimiter, offset: from.Offset, line: from.Line}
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

// batcher gathers rows into batches.
type batcher struct {
	schema   *arrow.Schema
	builders []array.Builder
	count    int64
	// parse adds the next row to the builders.
	parse func(*tokenizer) error
}

func (b *batcher) add(t *tokenizer) error {
	b.count++
	return b.parse(t)
}

// flush yields the gathered rows as a batch, and reports whether the caller wants more.
func (b *batcher) flush(yield func(arrow.RecordBatch, error) bool) bool {
	arrays := make([]arrow.Array, len(b.builders))
	for i, builder := range b.builders {
		arrays[i] = builder.NewArray()
		defer arrays[i].Release()
	}
	batch := array.NewRecordBatch(b.schema, arrays, b.count)
	defer batch.Release()
	b.count = 0
	return yield(batch, nil)
}

func (f *File) newBatcher(columns []string) (*batcher, error) {
	places := make([]int, len(columns)) // where each wanted column is in a row
	fields := make([]arrow.Field, len(columns))
	for i, name := range columns {
		found := f.schema.FieldIndices(name)
		if len(found) != 1 {
			return nil, fault.File("", name, "found %d columns named %q", len(found), name)
		}
		places[i] = found[0]
		fields[i] = f.schema.Field(found[0])
	}
	b := &batcher{schema: arrow.NewSchema(fields, nil), builders: make([]array.Builder, len(columns))}
	if f.Survey.Width > 0 {
		b.parseSparse()
		return b, nil
	}
	parser := newCellParser(f.Format)
	adders := make([]func([]byte) bool, len(columns))
	for i, field := range fields {
		b.builders[i], adders[i] = parser.builder(field.Type)
	}
	b.parse = func(t *tokenizer) error {
		cells, err := t.next()
		if err != nil {
			return err
		}
		cells, err = f.Survey.fit(t, cells)
		if err != nil {
			return err
		}
		for i, add := range adders {
			if !add(cells[places[i]]) {
				return errChanged
			}
		}
		return nil
	}
	return b, nil
}

// builder returns a builder for one of the types that Agree chooses, and a function that adds a cell to it. That
// function reports whether the cell is of the type.
func (s *cellParser) builder(kind arrow.DataType) (array.Builder, func(cell []byte) bool) {
	builder := array.NewBuilder(memory.DefaultAllocator, kind)
	return builder, func(cell []byte) bool {
		if s.isMissing(cell) {
			builder.AppendNull()
			return true
		}
		switch b := builder.(type) {
		case *array.StringBuilder:
			b.BinaryBuilder.Append(cell)
			return true
		case *array.Int64Builder:
			plain, _ := s.number(cell)
			v, err := strconv.ParseInt(string(plain), 10, 64)
			b.Append(v)
			return err == nil
		case *array.Float64Builder:
			plain, _ := s.number(cell)
			v, _ := strconv.ParseFloat(string(plain), 64) // One that is too large is infinite, which training refuses.
			b.Append(v)
			return plain != nil
		case *array.BooleanBuilder:
			v, ok := parseTruth(cell)
			b.Append(v)
			return ok
		case *array.Date32Builder:
			t, ok := parseTime(cell)
			b.Append(arrow.Date32FromTime(t))
			return ok
		case *array.TimestampBuilder:
			t, ok := parseTime(cell)
			b.Append(arrow.Timestamp(t.UnixMicro()))
			return ok
		}
		return false
	}
}
