package iceberg

import (
	"cmp"
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/data/table"
)

// constantBounds is filter.Exactly, for a value that may be NaN.
func constantBounds(value scalar.Scalar) filter.Bounds {
	if isNaN(value) {
		return filter.Bounds{NoNulls: true}
	}
	return filter.Exactly(value)
}

// fileBounds returns what a file's statistics tell of a column, and where they are missing, what its partition does.
func fileBounds(e *entry, column table.Column) (bounds filter.Bounds) {
	if arrow.IsNested(column.Type.ID()) {
		return bounds
	}
	lower, _ := e.Lower.of(column.ID)
	upper, _ := e.Upper.of(column.ID)
	bounds.Min, bounds.Max = valueRange(column.Type, lower, upper)
	if nulls, known := e.NullCounts.of(column.ID); known {
		// The counts of a struct's field may leave out the rows in which the struct itself is null.
		values, _ := e.ValueCounts.of(column.ID)
		bounds.NoNulls = nulls == 0 && values == e.Rows
		bounds.OnlyNulls = nulls == e.Rows && nulls > 0
	}
	if nans, known := e.NaNCounts.of(column.ID); known {
		bounds.NoNaN = nans == 0
	}

	for i, f := range e.spec.Fields {
		if !f.isPeriodOf(column) {
			continue
		}
		switch period := e.partition[i].(type) {
		case nil:
			bounds.OnlyNulls = true
		case int64:
			first, last := periodRange(column.Type, f.Transform, period, period)
			bounds.Min = cmp.Or(bounds.Min, first)
			bounds.Max = cmp.Or(bounds.Max, last)
			bounds.NoNulls = true
		}
	}
	return bounds
}

// manifestBounds returns what the partitions of all files in a manifest tell of a column.
func manifestBounds(m manifest, partitioning spec, column table.Column) (bounds filter.Bounds) {
	for i, f := range partitioning.Fields {
		summary := m.Partitions[i]
		switch {
		case f.isOf(column) && f.Transform == "identity":
			bounds.Min, bounds.Max = valueRange(column.Type, summary.Lower, summary.Upper)
			bounds.NoNulls = !summary.HasNull
			bounds.NoNaN = summary.HasNaN != nil && !*summary.HasNaN
			return bounds
		case f.isPeriodOf(column):
			first, hasFirst := plainBound(arrow.PrimitiveTypes.Int32, summary.Lower).(int64)
			last, hasLast := plainBound(arrow.PrimitiveTypes.Int32, summary.Upper).(int64)
			if hasFirst && hasLast {
				bounds.Min, bounds.Max = periodRange(column.Type, f.Transform, first, last)
			}
			bounds.NoNulls = !summary.HasNull
		}
	}
	return bounds
}

// valueRange reads a pair of bounds. Those of a long string are cut short, in such a way that they still hold.
func valueRange(t arrow.DataType, lower, upper []byte) (lowest, highest scalar.Scalar) {
	lowest = boundOf(t, plainBound(t, lower))
	highest = boundOf(t, plainBound(t, upper))
	if isNaN(lowest) || isNaN(highest) { // An early writer let NaN into its comparisons, so neither can be trusted.
		return nil, nil
	}
	return lowest, highest
}

// boundOf returns nil for a plain value that is absent, or does not fit the type.
func boundOf(t arrow.DataType, value any) scalar.Scalar {
	bound, err := toScalar(t, value)
	if err != nil || value == nil {
		return nil
	}
	return bound
}

func isNaN(value scalar.Scalar) bool {
	switch v := value.(type) {
	case *scalar.Float32:
		return math.IsNaN(float64(v.Value))
	case *scalar.Float64:
		return math.IsNaN(v.Value)
	}
	return false
}

// periodStarts has the transforms that count periods from 1970, in UTC. Each gives the start of period n.
var periodStarts = map[string]func(n int) time.Time{
	"year":  func(n int) time.Time { return time.Date(1970+n, 1, 1, 0, 0, 0, 0, time.UTC) },
	"month": func(n int) time.Time { return time.Date(1970, time.Month(1+n), 1, 0, 0, 0, 0, time.UTC) },
	"day":   func(n int) time.Time { return time.Date(1970, 1, 1+n, 0, 0, 0, 0, time.UTC) },
	"hour":  func(n int) time.Time { return time.Date(1970, 1, 1, n, 0, 0, 0, time.UTC) },
}

// periodRange returns the first moment of one period and the last of another.
func periodRange(t arrow.DataType, transform string, first, last int64) (lowest, highest scalar.Scalar) {
	if first <= 0 { // Before 1970, early writers counted one too high.
		first--
	}
	start := periodStarts[transform]
	return boundOf(t, start(int(first))), boundOf(t, start(int(last+1)).Add(-time.Nanosecond))
}

func (f partitionField) isOf(column table.Column) bool {
	return f.SourceID != nil && *f.SourceID == column.ID
}

func (f partitionField) isPeriodOf(column table.Column) bool {
	return f.isOf(column) && periodStarts[f.Transform] != nil
}
