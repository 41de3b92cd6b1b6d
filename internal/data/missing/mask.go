package missing

import (
	"context"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/partition"
)

// Rule gives the values that mean missing in each column.
type Rule func(column string) Values

// Partition returns p with nulls in place of those values.
func (r Rule) Partition(p partition.Partition) partition.Partition { return masked{p, r} }

type masked struct {
	partition.Partition
	rule Rule
}

func (m masked) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for batch, err := range m.Partition.Read(ctx, columns, start, end) {
			if err != nil {
				yield(nil, err)
				return
			}
			batch = m.rule.batch(batch)
			more := yield(batch, nil)
			batch.Release()
			if !more {
				return
			}
		}
	}
}

// batch returns a new batch with nulls in place of those values. It shares the rest with the old one.
func (r Rule) batch(batch arrow.RecordBatch) arrow.RecordBatch {
	columns := make([]arrow.Array, batch.NumCols())
	for i, column := range batch.Columns() {
		columns[i] = r(batch.ColumnName(i)).Mask(column)
		defer columns[i].Release()
	}
	return array.NewRecordBatch(batch.Schema(), columns, batch.NumRows())
}

// Mask returns the array with nulls in place of the values. The caller releases it.
func (v Values) Mask(values arrow.Array) arrow.Array {
	if rows, ok := values.(*array.Map); ok && len(v.numbers) > 0 && arrow.TypeEqual(rows.DataType(), layout.SparseType) {
		return v.maskSparse(rows)
	}
	matches := v.matcher(values)
	if matches == nil {
		values.Retain()
		return values
	}
	return layout.WithNulls(values, matches)
}

// maskSparse leaves the values out of sparse rows.
func (v Values) maskSparse(rows *array.Map) arrow.Array {
	builder := array.NewMapBuilderWithType(memory.DefaultAllocator, layout.SparseType)
	defer builder.Release()
	indexes, values := rows.Keys().(*array.Int32), rows.Items().(*array.Float32)
	matches := v.matcher(values)
	for row := range rows.Len() {
		builder.Append(true)
		from, to := rows.ValueOffsets(row)
		for i := int(from); i < int(to); i++ {
			if !matches(i) {
				builder.KeyBuilder().(*array.Int32Builder).Append(indexes.Value(i))
				builder.ItemBuilder().(*array.Float32Builder).Append(values.Value(i))
			}
		}
	}
	return builder.NewArray()
}
