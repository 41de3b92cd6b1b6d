package filter

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/xgbrun/xgbrun/partition"
)

// Bounds is what statistics tell of one column in some rows, such as a file or a row group. The zero value tells nothing.
type Bounds struct {
	// No value is below Min or above Max, leaving out nulls and NaN. Either may be nil, and neither need be among the values.
	// Their type may be any that compares as the column's does: int64 for int32, or a timestamp in another unit.
	Min, Max scalar.Scalar
	// NoNulls and OnlyNulls say that no row is null, or that all are.
	NoNulls, OnlyNulls bool
	// NoNaN says that a column of floats has no NaN. Most statistics do not tell.
	NoNaN bool
}

// Exactly returns the bounds of rows that all have one value, which may be null.
func Exactly(value scalar.Scalar) Bounds {
	if !value.IsValid() {
		return Bounds{OnlyNulls: true}
	}
	if v, _ := valueOf(value); v.isNaN() {
		return Bounds{NoNulls: true}
	}
	return Bounds{Min: value, Max: value, NoNulls: true, NoNaN: true}
}

// Summarizer is a partition that has statistics.
type Summarizer interface {
	// Bounds returns, for each column, one Bounds for each of the partition's blocks. It leaves out a column that it knows nothing of.
	Bounds(ctx context.Context, columns []string) (map[string][]Bounds, error)
}

// Verdict says which of some rows a predicate selects, as far as their bounds tell.
type Verdict int

// The verdicts.
const (
	Some Verdict = iota // the bounds do not tell
	None
	All
)

// BoundsOf returns the statistics of a partition's blocks, or none if it is no Summarizer.
func BoundsOf(ctx context.Context, p partition.Partition, columns []string) (map[string][]Bounds, error) {
	if summarizer, ok := p.(Summarizer); ok && len(columns) > 0 {
		return summarizer.Bounds(ctx, columns)
	}
	return nil, nil
}
