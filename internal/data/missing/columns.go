package missing

import (
	"context"
	"iter"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/internal/data/derive"
	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/partition"
)

// WithAllColumns gives each partition the columns that it lacks and that another one with rows has, fields of structs
// included. They have Arrow's null type, which fits whatever type the others give them.
func WithAllColumns(frame partition.Frame) partition.Frame {
	frame = slices.Clone(frame)
	all := &allColumns{places: map[string]int{}, seen: map[string]bool{}}
	var previous *arrow.Schema
	for i := range frame {
		frame[i] = layout.WithFields(frame[i])
		if info := frame[i].Info(); info.Rows() > 0 && !layout.Same(info.Schema, previous) {
			all.add(info.Schema)
			previous = info.Schema
		}
	}
	var stored, whole *arrow.Schema // Neighbours mostly have the same schema, and then share the whole one.
	for i, p := range frame {
		schema := p.Info().Schema
		if schema == nil {
			continue
		}
		if !layout.Same(schema, stored) {
			stored, whole = schema, all.complete(schema)
		}
		if whole != stored {
			frame[i] = newPadded(p, all, whole)
		}
	}
	return frame
}

// allColumns is the columns of a frame.
type allColumns struct {
	// blanks has a field of nulls for each column.
	blanks []arrow.Field
	seen   map[string]bool
	// places numbers the columns and the structs in the order in which they first appear.
	places map[string]int
}

func (a *allColumns) add(schema *arrow.Schema) {
	for _, field := range schema.Fields() {
		if a.seen[field.Name] {
			continue
		}
		a.seen[field.Name] = true
		traits := layout.TraitsOf(field)
		for _, name := range append(slices.Clip(traits.Structs), field.Name) {
			if _, ok := a.places[name]; !ok {
				a.places[name] = len(a.places)
			}
		}
		// A column is Loose only if it is so in all partitions, and nulls can be read as anything.
		blank := layout.Traits{Loose: true, Passive: traits.Passive, Numbered: traits.Numbered, Key: traits.Key, Structs: traits.Structs}
		a.blanks = append(a.blanks, blank.Field(field.Name, arrow.Null))
	}
}

// complete returns a schema with the columns that it lacks, or the schema itself if there are none.
func (a *allColumns) complete(schema *arrow.Schema) *arrow.Schema {
	fields := schema.Fields()
	for _, blank := range a.blanks {
		if !schema.HasField(blank.Name) {
			fields = append(fields, blank)
		}
	}
	if len(fields) == schema.NumFields() {
		return schema
	}
	keys := make(map[string][]int, len(fields))
	for _, field := range fields {
		keys[field.Name] = a.sortKey(field)
	}
	slices.SortStableFunc(fields, func(x, y arrow.Field) int { return slices.Compare(keys[x.Name], keys[y.Name]) })
	return arrow.NewSchema(fields, new(schema.Metadata()))
}

// sortKey orders columns as a table that has gained them does: a new field follows the others of its struct,
// and the keys of folders stay last.
func (a *allColumns) sortKey(field arrow.Field) []int {
	traits := layout.TraitsOf(field)
	var key []int
	if traits.Key || !a.seen[field.Name] {
		key = append(key, math.MaxInt)
	}
	for _, name := range traits.Structs {
		key = append(key, a.places[name])
	}
	return append(key, a.places[field.Name])
}

// padded is a partition with more columns, which are all null.
type padded struct {
	inner  partition.Partition
	stored *arrow.Schema
	all    *allColumns
	info   partition.Info
}

func newPadded(p partition.Partition, all *allColumns, whole *arrow.Schema) *padded {
	info := p.Info()
	stored := info.Schema
	info.Schema = whole
	return &padded{inner: p, stored: stored, all: all, info: info}
}

func (p *padded) Info() partition.Info { return p.info }

func (p *padded) Retype(reading layout.Reading) partition.Partition {
	inner := layout.Retype(p.inner, reading)
	if schema := inner.Info().Schema; schema != p.stored {
		return newPadded(inner, p.all, p.all.complete(schema))
	}
	return newPadded(inner, p.all, p.info.Schema)
}

func (p *padded) isAdded(name string) bool { return p.all.seen[name] && !p.stored.HasField(name) }

// Bounds implements filter.Summarizer.
func (p *padded) Bounds(ctx context.Context, columns []string) (map[string][]filter.Bounds, error) {
	return derive.Bounds(ctx, p.inner, columns, func(name string) (filter.Bounds, bool) {
		return filter.Bounds{OnlyNulls: true}, p.isAdded(name)
	})
}

func (p *padded) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	columnOf := func(name string) derive.Column {
		if !p.isAdded(name) {
			return derive.Column{Stored: &name}
		}
		return derive.Column{Make: func(_ arrow.Array, rows int) (arrow.Array, error) { return array.NewNull(rows), nil }}
	}
	return derive.Read(ctx, p.inner, columns, columnOf, start, end)
}
