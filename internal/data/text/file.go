package text

import (
	"cmp"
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

// File is a surveyed file. It is a partition once it has been through Agree.
type File struct {
	Name, Digest string
	Survey       *FileStats
	Format       partition.TextFormat
	// With opens the file for use, and words the error.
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
	retyped, fields := *f, f.schema.Fields()
	for i, field := range fields {
		if names[field.Name] && layout.TraitsOf(field).Loose {
			fields[i].Type = arrow.BinaryTypes.String
		}
	}
	retyped.schema = arrow.NewSchema(fields, nil)
	return &retyped
}

var errChanged = fault.Input("the file changed while the job ran")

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
			rows, err := f.newBatcher(columns)
			for row := start; row < end && err == nil; err = cmp.Or(err, ctx.Err()) {
				for began := t.offset; row < end && err == nil && rows.count < 1<<16 && t.offset-began < 4<<20; row++ {
					err = rows.add(t)
				}
				if err == nil && !rows.flush(yield) {
					return nil
				}
			}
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

// seek returns a tokenizer that is at the row start, and reads little past the row end.
func (f *File) seek(source *io.SectionReader, start, end int64) (*tokenizer, error) {
	marks := f.Survey.Marks
	from := marks[slices.IndexFunc(marks, func(m Mark) bool { return m.Row > start })-1]
	to := marks[slices.IndexFunc(marks, func(m Mark) bool { return m.Row >= end })]
	t := &tokenizer{delimiter: f.Survey.Delimiter, offset: from.Offset, line: from.Line}
	var err error
	if !f.Survey.Packed {
		t.in = stream(source, from.Offset, to.Offset)
	} else if t.in, _, err = unpack(source, f.Format); err == nil {
		_, err = io.CopyN(io.Discard, t.in, from.Offset)
	}
	for row := from.Row; row < start && err == nil; row++ {
		if f.Survey.Width > 0 {
			_, err = nextSparse(t)
		} else {
			_, err = t.next()
		}
	}
	return t, err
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
	places, fields := make([]int, len(columns)), make([]arrow.Field, len(columns))
	for i, name := range columns {
		found := f.schema.FieldIndices(name)
		if len(found) != 1 {
			return nil, fault.File("", name, "found %d columns named %q", len(found), name)
		}
		places[i], fields[i] = found[0], f.schema.Field(found[0])
	}
	b := &batcher{schema: arrow.NewSchema(fields, nil), builders: make([]array.Builder, len(columns))}
	if f.Survey.Width > 0 {
		b.parseSparse()
		return b, nil
	}
	spell, adders := newSpeller(f.Format), make([]func([]byte) bool, len(columns))
	for i, field := range fields {
		b.builders[i], adders[i] = spell.builder(field.Type)
	}
	b.parse = func(t *tokenizer) error {
		cells, err := t.next()
		if err == nil {
			cells, err = f.Survey.fit(t, cells)
		}
		for i := 0; err == nil && i < len(adders); i++ {
			if !adders[i](cells[places[i]]) {
				err = errChanged
			}
		}
		return err
	}
	return b, nil
}

// builder returns a builder of a type that Agree gives, and a function that adds a cell if it is of that type.
func (s *speller) builder(kind arrow.DataType) (array.Builder, func(cell []byte) bool) {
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
