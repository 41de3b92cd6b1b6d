package rolling

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

var (
	int64s   = arrow.PrimitiveTypes.Int64
	float64s = arrow.PrimitiveTypes.Float64
	dates    = arrow.FixedWidthTypes.Date32
	texts    = arrow.BinaryTypes.String
)

func parse(t *testing.T, kind arrow.DataType, values string) arrow.Array {
	t.Helper()
	a, _, err := array.FromJSON(memory.DefaultAllocator, kind, strings.NewReader("["+values+"]"))
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func inOrder(n int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for i := range n {
			if !yield(i, i) {
				return
			}
		}
	}
}

// counterOf divides the times among some workers. It also counts its calls.
func counterOf(times []Time, workers int, calls *int) Counter {
	return func(edges []Time) ([]Bucket, error) {
		*calls++
		total := make([]Bucket, len(edges)+1)
		for w := range workers {
			Merge(total, Count(times[w*len(times)/workers:(w+1)*len(times)/workers], edges, 2))
		}
		return total, nil
	}
}

// periodsOf returns the folds of a column as "FROM..TO/ROWS FROM..TO/ROWS", or the error.
func periodsOf(values arrow.Array, folds int, gap string) string {
	l := layout.OfSchema("file", arrow.NewSchema([]arrow.Field{{Name: "t", Type: values.DataType()}}, nil))
	axis, err := NewAxis(l, "t", gap)
	if err != nil {
		return fault.From(err).Message
	}
	times := make([]Time, values.Len())
	if err := Read(times, "t", values, inOrder(len(times))); err != nil {
		return fmt.Sprintf("row %d: %s", fault.From(err).Row, fault.From(err).Message)
	}
	_, periods, err := axis.Folds(folds, counterOf(times, 2, new(0)))
	if err != nil {
		return fault.From(err).Message
	}
	var lines []string
	for _, p := range periods {
		train, valid := p.Train, p.Valid
		lines = append(lines, fmt.Sprintf("%s..%s/%d %s..%s/%d", train.From, train.To, train.Rows, valid.From, valid.To, valid.Rows))
	}
	return strings.Join(lines, "; ")
}

func TestPeriods(t *testing.T) {
	nanos := &arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "Asia/Tokyo"}
	week := `"2024-02-26", "2024-02-27", "2024-02-28", "2024-02-29", "2024-03-01", "2024-03-02"`
	for _, c := range []struct {
		kind      arrow.DataType
		values    string
		folds     int
		gap, want string
	}{
		{int64s, "7, 1, 2, 6, 3, 5, 4", 2, "", "1..3/3 4..5/2; 1..5/5 6..7/2"},
		{int64s, "1, 2, 3, 4, 5, 6, 7", 2, "2", "1..1/1 4..5/2; 1..3/3 6..7/2"},
		{int64s, "1, 2, 3, 3, 3, 4, 5, 6, 7", 2, "0d", "1..2/2 3..4/4; 1..4/6 5..7/3"},
		// A time with most of the rows leaves the other stretches even, wherever it is.
		{int64s, "0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 4", 2, "", "0..0/8 1..2/2; 0..2/10 3..4/2"},
		{int64s, "1, 2, 3, 4, 9, 9, 9, 9, 9, 9, 9, 9", 2, "", "1..2/2 3..4/2; 1..4/4 9..9/8"},
		{int64s, "1700000000000000001, 1700000000000000002, 1700000000000000003", 1, "1",
			"1700000000000000001..1700000000000000001/1 1700000000000000003..1700000000000000003/1"},
		{int64s, "-9223372036854775808, -9223372036854775807, -1, 9223372036854775807", 1, "",
			"-9223372036854775808..-9223372036854775807/2 -1..9223372036854775807/2"},
		{arrow.PrimitiveTypes.Uint64, "18446744073709551615, 18446744073709551614", 1, "",
			"18446744073709551614..18446744073709551614/1 18446744073709551615..18446744073709551615/1"},
		{arrow.PrimitiveTypes.Int8, "-128, -1, 127, 0", 1, "", "-128..-1/2 0..127/2"},
		{float64s, "0.1, 0.2, 0.3, 0.4, 0.5, 0.6", 1, "0.1", "0.1..0.2/2 0.4..0.6/3"},
		{float64s, "-1e308, 0.0, -0.0, 1e308", 2, "", "-1e+308..-1e+308/1 0..0/2; -1e+308..0/3 1e+308..1e+308/1"},
		{&arrow.Decimal128Type{Precision: 19, Scale: 9}, `"1700000000.000000002", "1700000000.000000001"`, 1, "",
			"1700000000.000000001..1700000000.000000001/1 1700000000.000000002..1700000000.000000002/1"},
		{dates, week, 1, "2d", "2024-02-26..2024-02-26/1 2024-02-29..2024-03-02/3"},
		{dates, week, 1, "1d12h", "2024-02-26..2024-02-27/2 2024-02-29..2024-03-02/3"},
		{arrow.FixedWidthTypes.Date64, week, 1, "1440m", "2024-02-26..2024-02-27/2 2024-02-29..2024-03-02/3"},
		{&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: texts}, week + "," + week, 1, "0.2w",
			"2024-02-26..2024-02-27/4 2024-02-29..2024-03-02/6"},
		{nanos, "-2, -1, 0", 1, "1ns",
			"1969-12-31T23:59:59.999999998Z..1969-12-31T23:59:59.999999998Z/1 1970-01-01T00:00:00Z..1970-01-01T00:00:00Z/1"},
		{texts, `"2024-03-01T09:00:00+09:00", "20240301", "2024-03", "2024-03-01T05"`, 1, "",
			"2024-03-01T00:00:00Z..2024-03-01T00:00:00Z/3 2024-03-01T05:00:00Z..2024-03-01T05:00:00Z/1"},

		{int64s, "1, 1, 2, 2, 2", 2, "", `2 folds need at least 3 distinct times, but "t" has 2; use fewer folds, or a finer time`},
		{dates, week, 1, "3d", `--gap 3d leaves the first fold no rows to train on: "t" starts at 2024-02-26, ` +
			"and that fold validates from 2024-02-29; use a shorter gap, or fewer folds"},
		{dates, week, 1, "3", `time "t" holds dates or times, so --gap 3 needs a unit, as in 3d or 3h`},
		{int64s, "1, 2", 1, "3d", `time "t" holds numbers, so --gap must be a plain number in their unit, not 3d`},
		{int64s, "1, null", 1, "", `row 2: time "t" is null; drop or fill such rows`},
		{arrow.Null, "null", 1, "7d", `row 1: time "t" is null; drop or fill such rows`},
		{float64s, `1, 2, "NaN"`, 1, "", `row 3: time "t" is NaN; drop or fill such rows`},
		{texts, `"2024-03-01", "May"`, 1, "",
			`row 2: time "t" is "May", but text must be a date or a time such as 2024-03-01 or 2024-03-01T12:30:00Z`},
		{arrow.FixedWidthTypes.Boolean, "true", 1, "", `time "t" has the type bool, but must hold dates, timestamps or numbers`},
	} {
		if got := periodsOf(parse(t, c.kind, c.values), c.folds, c.gap); got != c.want {
			t.Errorf("%v %s, gap %q:\n got %s\nwant %s", c.kind, c.values, c.gap, got, c.want)
		}
	}
}

func TestDistinctTimesGiveTheFoldsOfTimeSeriesSplitInFewPasses(t *testing.T) {
	const rows, folds = 100_003, 5
	times := make([]Time, rows)
	for i, n := range rand.New(rand.NewPCG(1, 2)).Perm(rows) {
		times[i] = Time{High: float64(n) * float64(n)}
	}
	times[slices.Index(times, Time{})] = Time{High: -1e300} // An outlier must not slow the search.
	axis, calls := Axis{gap: must(parseGap(""))}, 0
	_, periods, err := axis.Folds(folds, counterOf(times, 3, &calls))
	if err != nil || calls > 7 {
		t.Fatalf("%d passes: %v", calls, err)
	}
	for k, p := range periods {
		if size := int64(rows / (folds + 1)); p.Valid.Rows != size || p.Train.Rows != rows-int64(folds-k)*size {
			t.Errorf("fold %d is %+v", k, p)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAnyTimesGiveTheFoldsThatSortingThemWould(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		times := make([]Time, 1+random.IntN(300))
		spread, folds := 4*random.Float64(), 1+random.IntN(8)
		for i := range times {
			times[i] = Time{High: math.Round(math.Exp(spread * random.NormFloat64()))}
		}
		var each []Bucket // of each distinct time
		for _, at := range slices.SortedFunc(slices.Values(times), Time.Compare) {
			if len(each) == 0 || each[len(each)-1].First != at {
				each = append(each, Bucket{First: at, Last: at})
			}
			each[len(each)-1].Rows++
		}
		want, _ := placeStarts(each, folds+1)

		got, err := Axis{}.findStarts(folds, counterOf(times, 1+random.IntN(4), new(0)))
		if !slices.Equal(got, want) || (err != nil) != (len(each) <= folds) {
			t.Fatalf("seed %d: %d folds of %d times start at %v, not %v: %v", seed, folds, len(each), got, want, err)
		}
		if err == nil && (len(sorted(got)) != folds || !each[0].First.Before(got[0])) {
			t.Fatalf("seed %d: a stretch is empty: %v", seed, got)
		}
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		j               job.Job
		time, gap, want string
	}{
		{job.Job{}, "", "7d", "--gap needs --time"},
		{job.Job{}, "t", "-1", `--gap "-1" must be`},
		{job.Job{}, "t", "1mo", `--gap "1mo" must be`},
		{job.Job{}, "t", "1e999999999", "must be"},
		{job.Job{SplitBy: "id"}, "t", "", "give only one"},
		{job.Job{Weight: "t"}, "t", "", "cannot also be"},
		{job.Job{Features: []string{"t"}}, "t", "", "cannot be among the --features"},
		{job.Job{Categorical: []string{"t"}}, "t", "", "--categorical does not apply"},
	} {
		if err := Check(c.j, c.time, c.gap); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if err := fault.All(Check(job.Job{}, "", ""), Check(job.Job{Group: "t"}, "t", "1.5e3")); err != nil {
		t.Error(err)
	}
}
