package files

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/xgbrun/xgbrun/internal/data/derive"
	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// tableFile is a data file of a Delta or Iceberg table, with the table's columns in place of its own.
type tableFile struct {
	file    partition.Partition
	mapping *mapping
	// constants is as in table.File.
	constants map[string]scalar.Scalar
	info      partition.Info
}

func newTableFile(file partition.Partition, m *mapping, constants map[string]scalar.Scalar) *tableFile {
	t := &tableFile{file: file, mapping: m, constants: constants, info: file.Info()}
	t.info.Schema = m.schema
	storedBytes := t.info.TextBytes
	t.info.TextBytes = map[string]int64{}
	for name, c := range m.byName {
		if bytes, isText := storedBytes[c.storedName]; isText {
			t.info.TextBytes[name] = bytes
		}
	}
	return t
}

func (t *tableFile) Info() partition.Info { return t.info }

func (t *tableFile) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	columnOf := func(name string) derive.Column {
		c, known := t.mapping.byName[name]
		if !known {
			return derive.Column{Stored: new("\x00" + name)} // The file then refuses it, even if it has a dropped column of that name.
		}
		if value, isConstant := t.constants[name]; isConstant {
			// It keeps the table's type, since Arrow cannot convert to each encoding in which the file may store it too.
			return derive.Column{Make: func(_ arrow.Array, rows int) (arrow.Array, error) { return repeat(value, c.Type, rows) }}
		}
		column := derive.Column{Make: func(stored arrow.Array, rows int) (arrow.Array, error) {
			values, err := c.convert(ctx, stored, rows)
			if err != nil {
				return nil, fault.File(t.info.Name, name, "column %q does not have the table's type: %v", name, err)
			}
			return values, nil
		}}
		if c.storedType != nil {
			column.Stored = &c.storedName
		}
		return column
	}
	return derive.Read(ctx, t.file, columns, columnOf, start, end)
}

// Bounds implements filter.Summarizer.
func (t *tableFile) Bounds(ctx context.Context, columns []string) (map[string][]filter.Bounds, error) {
	bounds := map[string][]filter.Bounds{}
	inAllBlocks := func(b filter.Bounds) []filter.Bounds { return slices.Repeat([]filter.Bounds{b}, len(t.info.Blocks)) }
	nameOfStored := map[string]string{}
	var stored []string
	for _, name := range columns {
		c := t.mapping.byName[name]
		value, isConstant := t.constants[name]
		switch {
		case isConstant:
			bounds[name] = inAllBlocks(filter.Exactly(value))
		case c.storedType == nil && c.Default == nil:
			bounds[name] = inAllBlocks(filter.Bounds{OnlyNulls: true})
		case c.sharesBounds():
			nameOfStored[c.storedName] = name
			stored = append(stored, c.storedName)
		}
	}
	ofStored, err := filter.BoundsOf(ctx, t.file, stored)
	for storedName, ofBlocks := range ofStored {
		bounds[nameOfStored[storedName]] = ofBlocks
	}
	return bounds, err
}

// emptyTable stands for a table that has no files, or none that the job's filter wants. It has the table's columns.
type emptyTable struct{ info partition.Info }

func (t emptyTable) Info() partition.Info { return t.info }

func (emptyTable) Read(context.Context, []string, int64, int64) iter.Seq2[arrow.RecordBatch, error] {
	return func(func(arrow.RecordBatch, error) bool) {}
}
