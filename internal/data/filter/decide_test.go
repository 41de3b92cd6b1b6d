package filter_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/xgbrun/xgbrun/internal/data/filter"
)

// boundsOfRow gives the values of one row as those of a partition.
func boundsOfRow(table arrow.RecordBatch, row int) func(string) filter.Bounds {
	return func(column string) filter.Bounds {
		if slices.Contains([]string{"runs", "union", "empty", "dict"}, column) { // Arrow's scalars miss the nulls inside these.
			return filter.Bounds{}
		}
		return filter.Exactly(must(scalar.GetScalar(table.Column(table.Schema().FieldIndices(column)[0]), row)))
	}
}

func TestDecide(t *testing.T) {
	between := func(low, high any) filter.Bounds {
		return filter.Bounds{Min: scalar.MakeScalar(low), Max: scalar.MakeScalar(high), NoNulls: true}
	}
	second := func(n arrow.Timestamp) scalar.Scalar { return scalar.NewTimestampScalar(n, fixed.Timestamp_s) }
	withNulls := filter.Bounds{Min: scalar.MakeScalar(10), Max: scalar.MakeScalar(20)}
	withoutNaN := between(1.0, 2.0)
	withoutNaN.NoNaN = true

	for _, c := range []struct {
		bounds          filter.Bounds
		none, some, all string // predicates, with semicolons between them
	}{
		{filter.Bounds{}, "FALSE; n = NULL; n NOT IN (1, NULL); nothing = 1", "n = 1; list IS NULL; 'a' = 'b'", "TRUE; nothing IS NULL"},
		{
			between(10, 20),
			"n < 10; n > 20; n = 20.5; n IN (9, 21); n IS NULL; N BETWEEN 21 AND 30; gone = 1 AND n = 0",
			"n <= 10; n >= 20; n IN (9, 15); n <> 15; gone = 1; gone IS NULL; n = 'a'; NOT n LIKE 'a'; gone = 1 AND n > 0; s = 'a'; n = id",
			"n >= 10; n < 20.5; n NOT IN (9, 21); n <> 9; n IS NOT NULL; gone = 1 OR n > 0",
		},
		{withNulls, "n > 20; NOT n > 0", "n > 0; n IS NULL", "n > 0 IS NOT FALSE; n > 20 IS NOT TRUE"},
		{filter.Bounds{OnlyNulls: true}, "n = 1; n <> 1; s LIKE '%'; n = id; list IS NOT NULL", "gone IS NULL", "n IS NULL"},
		{between(7, 7), "n <> 7; n NOT IN (7); n < id", "", "n = 7; n IN (1, 7, NULL); n = id"},
		{between(20, 10), "n IS NULL", "n = 5; n = 15", ""},
		{between(1.0, 2.0), "x < 1; x = 3; x IN (0, 3)", "x > 2; x < 3; x = 'NaN'", "x >= 1; x <> 3"},
		{withoutNaN, "x > 2; x = 'NaN'; n > 2", "x > 1", "x < 3"},
		{between(1.0, math.NaN()), "", "x < 1; x > 2", ""},
		{filter.Exactly(scalar.MakeScalar(math.NaN())), "x IS NULL", "x = 'NaN'", ""},
		{between(0.0, 0.0), "x < 0", "", "x >= -0.0"},
		{between(0.1, 0.1), "f < 0.1", "f = 0.1", "f >= 0.1"},
		{between("ab1", "ab9"), "s LIKE 'ac%'; s LIKE 'aa_'; s = 'ab'", "s LIKE 'ab1%'; s LIKE 'ab_'; s LIKE '%z'; n = 1", "s LIKE 'ab%'"},
		{between("ab1", "ab1"), "s LIKE '%2'", "", "s LIKE '_b%1'"},
		{
			filter.Bounds{Min: second(86400), Max: second(1e11), NoNulls: true}, // The greatest is beyond what nanoseconds can hold.
			"timestamp < '1970-01-02'; date = '1970-01-01'", "timestamp > '3000-01-01'", "timestamp < '9999-01-01'",
		},
	} {
		for want, texts := range map[filter.Verdict]string{filter.None: c.none, filter.Some: c.some, filter.All: c.all} {
			for text := range strings.FieldsFuncSeq(texts, func(r rune) bool { return r == ';' }) {
				got := must(filter.Parse(text)).Decide(sampleTable().Schema(), func(string) filter.Bounds { return c.bounds })
				if got != want {
					t.Errorf("%s within %v: got the verdict %d, want %d", text, c.bounds, got, want)
				}
			}
		}
	}
}

func TestDecideFollowsAChangeOfSchema(t *testing.T) {
	p := must(filter.Parse("a < '9'"))
	for range 2 {
		for want, ten := range map[filter.Verdict]scalar.Scalar{filter.None: scalar.MakeScalar(10), filter.All: scalar.MakeScalar("10")} {
			schema := arrow.NewSchema([]arrow.Field{{Name: "a", Type: ten.DataType()}}, nil)
			if got := p.Decide(schema, func(string) filter.Bounds { return filter.Exactly(ten) }); got != want {
				t.Errorf("%s: got the verdict %d, want %d", ten.DataType(), got, want)
			}
		}
	}
}
