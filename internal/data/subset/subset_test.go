package subset

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/partition"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// cells gives, for each type, the JSON of a value. Its verbs all take the number of the row.
var cells = []struct {
	as   arrow.DataType
	json string
}{
	{arrow.PrimitiveTypes.Int64, "%[1]d"},
	{arrow.PrimitiveTypes.Int16, "%[1]d"},
	{arrow.PrimitiveTypes.Float32, "%[1]d.5"},
	{arrow.FixedWidthTypes.Float16, "%[1]d"},
	{arrow.FixedWidthTypes.Timestamp_us, "%[1]d"},
	{&arrow.Decimal64Type{Precision: 9, Scale: 1}, `"%[1]d.5"`},
	{&arrow.Decimal128Type{Precision: 20, Scale: 1}, `"%[1]d.5"`},
	{arrow.FixedWidthTypes.Boolean, "%[2]t"},
	{arrow.BinaryTypes.String, `"row %[1]d"`},
	{arrow.BinaryTypes.LargeString, `"row %[1]d"`},
	{arrow.BinaryTypes.StringView, `"a row with a long name, %[1]d"`},
	{&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}, `"row %[1]d"`},
	{arrow.ListOf(arrow.PrimitiveTypes.Float64), "[%[1]d, 1]"},
	{arrow.FixedSizeListOf(2, arrow.PrimitiveTypes.Float32), "[%[1]d, 1]"},
	{arrow.StructOf(arrow.Field{Name: "v", Type: arrow.ListOf(arrow.BinaryTypes.String), Nullable: true}), `{"v": ["%[1]d"]}`},
	{layout.SparseType, `[{"key": %[1]d, "value": 2}]`},
	{arrow.Null, ""},
}

// sample returns rows of all types. The column c0 has the number of the row, and the others have some nulls.
func sample(rows int) arrow.RecordBatch {
	var fields []arrow.Field
	var columns []arrow.Array
	for c, cell := range cells {
		values := slices.Repeat([]string{"null"}, rows)
		for row := range values {
			if cell.as.ID() != arrow.NULL && (c == 0 || (row+c)%7 != 0) {
				values[row] = fmt.Sprintf(cell.json, row, row%3 == 0)
			}
		}
		column, _, err := array.FromJSON(memory.DefaultAllocator, cell.as, strings.NewReader("["+strings.Join(values, ",")+"]"))
		columns = append(columns, must(column, err))
		fields = append(fields, arrow.Field{Name: fmt.Sprint("c", c), Type: cell.as, Nullable: true})
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, int64(rows))
}

// inBlocks returns a partition whose blocks end at the given rows.
func inBlocks(whole arrow.RecordBatch, ends ...int64) partition.Partition {
	var batches []arrow.RecordBatch
	var start int64
	for _, end := range ends {
		batches = append(batches, whole.NewSlice(start, end))
		start = end
	}
	return partition.FromBatches("sample", batches...)
}

func allOf(t *testing.T, s *Selector) partition.Partition {
	return s.Partition(must(s.Count(t.Context(), 0, len(s.blocks))))
}

func where(p partition.Partition, text string) *Selector {
	return must(Where(partition.Frame{p}, must(filter.Parse(text))))[0]
}

func deleting(p partition.Partition, rows ...uint64) *Selector {
	return Without(p, func(context.Context) (*roaring64.Bitmap, error) { return roaring64.BitmapOf(rows...), nil })
}

func TestAnyRangeOfASubsetHasItsRowsInEveryType(t *testing.T) {
	const rows = 2600
	whole := sample(rows)
	var names []string
	for _, field := range whole.Schema().Fields() {
		names = append(names, field.Name)
	}
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		ends := []int64{random.Int64N(40), 40 + random.Int64N(40), 100 + random.Int64N(300), rows}
		// Rows are deleted one by one, and a filter then takes a stretch of the others.
		density, from, to := random.Float64(), random.Int64N(200), 200+random.Int64N(rows)
		var deleted []uint64
		var want []int64
		for row := range int64(rows) {
			if random.Float64() < density {
				deleted = append(deleted, uint64(row))
			} else if from <= row && row <= to {
				want = append(want, row)
			}
		}
		source := allOf(t, deleting(inBlocks(whole, ends...), deleted...))
		text := fmt.Sprintf("c0 BETWEEN %d AND %d", from, to)
		counts := must(where(source, text).Count(t.Context(), 0, len(ends)))
		p := where(source, text).Partition(counts) // as in a worker that has not counted
		if p.Info().Rows() != int64(len(want)) {
			t.Fatalf("seed %d: %d rows, want %d", seed, p.Info().Rows(), len(want))
		}

		start := random.Int64N(int64(len(want)/2) + 1)
		end := int64(len(want)) - random.Int64N(int64(len(want)/4)+1)
		next := start
		for batch, err := range p.Read(t.Context(), names, start, end) {
			for i := range int(must(batch, err).NumRows()) {
				for c, column := range batch.Columns() {
					if got, want := column.ValueStr(i), whole.Column(c).ValueStr(int(want[next])); got != want {
						t.Fatalf("seed %d: row %d of the type %v is %s, want %s", seed, next, column.DataType(), got, want)
					}
				}
				if got := p.Info().SourceRow(next); got != want[next] {
					t.Fatalf("seed %d: row %d is said to come from %d, not %d", seed, next, got, want[next])
				}
				next++
			}
		}
		if next != end {
			t.Fatalf("seed %d: the rows from %d ended at %d, not %d", seed, start, next, end)
		}
	}
}

// summarized has statistics of its column c0, and counts the rows that are read.
type summarized struct {
	partition.Partition
	read *atomic.Int64
}

func (s summarized) Bounds(context.Context, []string) (map[string][]filter.Bounds, error) {
	var bounds []filter.Bounds
	var start int64
	for _, rows := range s.Info().Blocks {
		first, last := scalar.NewInt64Scalar(start), scalar.NewInt64Scalar(start+rows-1)
		bounds = append(bounds, filter.Bounds{Min: first, Max: last, NoNulls: true})
		start += rows
	}
	return map[string][]filter.Bounds{"c0": bounds}, nil
}

func (s summarized) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	s.read.Add(end - start)
	return s.Partition.Read(ctx, columns, start, end)
}

func TestOnlyBlocksThatStatisticsLeaveOpenAreEvaluatedAndOnlyOnce(t *testing.T) {
	source := summarized{inBlocks(sample(100), 10, 30, 60, 100), &atomic.Int64{}}
	p := allOf(t, where(source, "c0 >= 25 AND c0 < 60"))
	if blocks := p.Info().Blocks; !slices.Equal(blocks, []int64{0, 5, 30, 0}) || source.read.Load() != 20 {
		t.Errorf("counted %v by reading %d rows", blocks, source.read.Load())
	}
	for batch, err := range p.Read(t.Context(), []string{"c1"}, 0, 35) {
		must(batch, err)
	}
	if source.read.Load() != 20+35 {
		t.Errorf("read %d rows in all", source.read.Load())
	}
}

func TestCountsAndDeletesThatDoNotFitTheFileAreErrors(t *testing.T) {
	source := inBlocks(sample(10), 10)
	if _, err := deleting(source, 10).Count(t.Context(), 0, 1); err == nil || !strings.Contains(err.Error(), "deleted row 11") {
		t.Errorf("a delete past the end gave %v", err)
	}
	var got error
	for _, err := range where(source, "c0 < 5").Partition([]int64{6}).Read(t.Context(), []string{"c0"}, 0, 6) {
		got = err
	}
	if got == nil || !strings.Contains(got.Error(), "changed while the job ran") {
		t.Errorf("another count gave %v", got)
	}
}
