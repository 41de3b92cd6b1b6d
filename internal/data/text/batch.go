package text

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/internal/fault"
)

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
		b.parseSparse(f.Format)
		return b, nil
	}
	parser := newCellParser(f.Format)
	parser.keepsNumbers = f.keepsNumbers
	adders := make([]func([]byte) bool, len(columns))
	isCopy := make([]bool, len(columns))
	for i, field := range fields {
		isCopy[i] = places[i] >= len(f.Survey.Columns)
		if isCopy[i] {
			places[i] = f.originals[places[i]-len(f.Survey.Columns)]
			b.builders[i], adders[i] = copyBuilder()
		} else {
			b.builders[i], adders[i] = parser.builder(field.Type)
		}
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
			cell := cells[places[i]]
			if isCopy[i] && places[i] < len(t.written) {
				cell = t.written[places[i]]
			}
			if !add(cell) {
				return errChanged
			}
		}
		return nil
	}
	return b, nil
}

// copyBuilder returns a builder of text, and a function that adds a cell to it as it is. Only a blank one is null.
func copyBuilder() (array.Builder, func(cell []byte) bool) {
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	return builder, func(cell []byte) bool {
		if len(cell) == 0 {
			builder.AppendNull()
		} else {
			builder.BinaryBuilder.Append(cell)
		}
		return true
	}
}

// builder returns a builder for one of the types that Agree chooses, and a function that adds a cell to it. That
// function reports whether the cell is of the type.
func (s *cellParser) builder(kind arrow.DataType) (array.Builder, func(cell []byte) bool) {
	builder := array.NewBuilder(memory.DefaultAllocator, kind)
	return builder, func(cell []byte) bool {
		if s.isMissing(cell) && !s.keepsAsNumber(cell, kind) {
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
