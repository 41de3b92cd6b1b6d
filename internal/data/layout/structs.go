package layout

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// WithFields returns a partition in which the fields of structs are columns too, as Expand names them.
// It returns p itself if p has those columns already.
func WithFields(p partition.Partition) partition.Partition {
	info := p.Info()
	columns := Expand(info.Schema)
	if columns.Schema == info.Schema {
		return p
	}
	stored := info.Schema
	info.Schema = columns.Schema
	info.RowWise = true // Reading one field reads the whole struct.
	return &withFields{inner: p, stored: stored, columns: columns, info: info}
}

type withFields struct {
	inner   partition.Partition
	stored  *arrow.Schema
	columns Expanded
	info    partition.Info
}

func (w *withFields) Info() partition.Info { return w.info }

func (w *withFields) Retype(reading Reading) partition.Partition {
	return WithFields(Retype(w.inner, reading))
}

func (w *withFields) Read(ctx context.Context, names []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		wanted := make([]int, len(names))
		for i, name := range names {
			found := w.info.Schema.FieldIndices(name)
			if len(found) != 1 {
				yield(nil, fault.File(w.info.Name, name, "found %d columns named %q", len(found), name))
				return
			}
			wanted[i] = found[0]
		}
		holders := w.columns.Holders(wanted)
		storedNames := make([]string, len(holders))
		for i, column := range holders {
			storedNames[i] = w.stored.Field(column).Name
		}
		for stored, err := range w.inner.Read(ctx, storedNames, start, end) {
			if err != nil {
				yield(nil, err)
				return
			}
			batch := w.columns.Pick(stored, holders, wanted)
			more := yield(batch, nil)
			batch.Release()
			if !more {
				return
			}
		}
	}
}

// Holders returns the numbers of the stored columns that hold some columns of e.Schema, in ascending order.
func (e Expanded) Holders(columns []int) []int {
	holders := make([]int, len(columns))
	for i, column := range columns {
		holders[i] = e.Path(column)[0]
	}
	slices.Sort(holders)
	return slices.Compact(holders)
}

// Pick returns a new batch of some columns of e.Schema, from a batch of their holders.
// holders is nil if the batch has all stored columns.
func (e Expanded) Pick(stored arrow.RecordBatch, holders, columns []int) arrow.RecordBatch {
	fields := make([]arrow.Field, len(columns))
	arrays := make([]arrow.Array, len(columns))
	for i, column := range columns {
		path := e.Path(column)
		holder := path[0]
		if holders != nil {
			holder, _ = slices.BinarySearch(holders, holder)
		}
		arrays[i] = FieldAt(stored.Column(holder), path[1:])
		defer arrays[i].Release()
		fields[i] = e.Schema.Field(column)
		fields[i].Type = arrays[i].DataType()
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, stored.NumRows())
}
