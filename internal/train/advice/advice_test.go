package advice

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/go-cmp/cmp"
)

// summarize sums up so many values, in batches of a size.
func summarize[T int64 | float64](rows, batch int, value func(i int) T) (all Values) {
	for from := 0; from < rows; from += batch {
		ints, floats := array.NewInt64Builder(memory.DefaultAllocator), array.NewFloat64Builder(memory.DefaultAllocator)
		var encoded []float32
		for i := from; i < min(from+batch, rows); i++ {
			v := value(i)
			ints.Append(int64(v))
			floats.Append(float64(v))
			encoded = append(encoded, float32(v))
		}
		if _, whole := any(T(0)).(int64); whole {
			all.Merge(ValuesOf(ints.NewArray(), encoded))
		} else {
			all.Merge(ValuesOf(floats.NewArray(), encoded))
		}
	}
	return all
}

func seeded(i int) *rand.Rand { return rand.New(rand.NewPCG(1, uint64(i))) }

func dayAsNumber(i int) int64 {
	day := time.Date(2023, 1, 1+i%700, 0, 0, 0, 0, time.UTC)
	return int64(day.Year()*10000 + int(day.Month())*100 + day.Day())
}

func TestIDsAreToldFromAmounts(t *testing.T) {
	shuffled := seeded(0).Perm(5000)
	amount := func(i int) int64 { return seeded(i).Int64N(10_000_000) }
	for _, c := range []struct {
		name  string
		value func(i int) int64
		want  bool
	}{
		{"row", func(i int) int64 { return int64(1000 + 7*i) }, true},
		{"shuffled", func(i int) int64 { return int64(shuffled[i]) }, true},
		{"long", func(i int) int64 { return 1e15 + int64(shuffled[i]) }, true},
		{"customer_id", amount, true},
		{"orderId", amount, true},
		{"ID", amount, true},
		{"customerid", amount, true},
		{"order_no", amount, true},
		{"price_index", amount, false},
		{"sorted_income", func(i int) int64 { return int64(i*i/7 + 30*i) }, false},
		{"paid", amount, false},
		{"turkey", amount, false},
		{"store_id", func(i int) int64 { return seeded(i).Int64N(500) }, false},
		{"sorted", func(i int) int64 { return int64(i / 3) }, false},
		{"dense", func(i int) int64 { return seeded(i).Int64N(9000) }, false},
	} {
		if got := summarize(5000, 1000, c.value).LooksLikeID(c.name); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func TestOnlyALossThatTreesWouldNoticeIsReported(t *testing.T) {
	for name, c := range map[string]struct {
		values Values
		want   bool
	}{
		"dates as numbers":      {summarize(5000, 1000, dayAsNumber), true},
		"the same, as floats":   {summarize(5000, 1000, func(i int) float64 { return float64(dayAsNumber(i)) }), true},
		"long ids":              {summarize(50_000, 9000, func(i int) int64 { return 1e9 + int64(i) }), true},
		"a large offset":        {summarize(5000, 1000, func(i int) float64 { return 1e8 + 100*seeded(i).Float64() }), true},
		"too small for float32": {summarize(5000, 1000, func(i int) float64 { return 1e-50 * seeded(i).Float64() }), true},
		"large amounts":         {summarize(5000, 1000, func(i int) int64 { return seeded(i).Int64N(1e12) }), false},
		"dense measurements":    {summarize(50_000, 9000, func(i int) float64 { return 47.6 + seeded(i).Float64()/100 }), false},
		"sums of tenths":        {summarize(5000, 1000, func(i int) float64 { return float64(i%7)*0.1 + float64(i%11)*0.1 }), false},
	} {
		if got := c.values.Merged(); (got != "") != c.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
	three := summarize(30, 30, func(i int) int64 { return int64(20240315 + i%3) })
	if got, want := three.Merged(), "several become 20240316, for example"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheSampleDoesNotDependOnTheBatches(t *testing.T) {
	if diff := cmp.Diff(summarize(5000, 5000, dayAsNumber).Sample, summarize(5000, 37, dayAsNumber).Sample); diff != "" {
		t.Error(diff)
	}
}

func TestSpreadsMergeToThatOfAllRows(t *testing.T) {
	labels, weights := []float32{1e6, 1e6 + 2, 1e6 + 4, 1e6 + 10}, []float32{1, 2, 1, 0}
	for size := 1; size <= len(labels); size++ {
		var all Spread
		parts := slices.Collect(slices.Chunk(weights, size))
		for i, part := range slices.Collect(slices.Chunk(labels, size)) {
			all.Merge(SpreadOf(part, parts[i]))
		}
		if all.Weight != 4 || math.Abs(all.Mean-(1e6+2)) > 1e-6 || math.Abs(all.Squares-8) > 1e-6 {
			t.Errorf("in parts of %d: %+v", size, all)
		}
	}
	var constant Spread
	constant.Merge(SpreadOf([]float32{0.1, 0.1, 0.1}, nil))
	constant.Merge(SpreadOf([]float32{0.1}, nil))
	if constant.TooSmall() || !SpreadOf([]float32{1e-5, 2e-5}, nil).TooSmall() {
		t.Errorf("a constant label has %+v, and only one that varies can be too small", constant)
	}
}
