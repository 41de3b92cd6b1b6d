package dmatrix

import (
	"testing"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/partition"
)

const tooManyRows = "4294967295 rows are too many for one worker, which can hold at most 4294967294; use more workers"

func TestASpoolRefusesRowsThat32BitsCannotNumber(t *testing.T) {
	for _, options := range []SpoolOptions{{}, {Sparse: 1}, {OnDisk: true, Dir: t.TempDir()}} {
		_, err := NewSpool(1<<32-1, 2, options)
		expect(t, options, err, tooManyRows)
	}
	expect(t, "one row fewer", checkRowCount(1<<32-2), "<nil>")
}

func TestQueriesWithTooManyRowsAreNotSelected(t *testing.T) {
	frame := partition.Frame{part("one", 2, parse(int64s, "5, 7"))}
	q := Queries{Keys: cgo.Categories{Ints: []int64{5, 7}}, Sizes: []int64{1 << 31, 1<<31 - 1}}
	_, err := SelectQueries(t.Context(), frame, everything(frame), "a", q)
	expect(t, "error", err, tooManyRows)
}

// oneLongBlock claims more rows than its partition has.
type oneLongBlock struct {
	partition.Partition
	rows int64
}

func (p oneLongBlock) Info() partition.Info {
	info := p.Partition.Info()
	info.Blocks = []int64{p.rows}
	return info
}

func TestAFewRowsCannotBePickedFromAPieceOfTooMany(t *testing.T) {
	frame := partition.Frame{oneLongBlock{part("long", 2, parse(int64s, "5, 5")), 1<<32 + 1}}
	q := Queries{Keys: cgo.Categories{Ints: []int64{5}}, Sizes: []int64{2}}
	_, err := SelectQueries(t.Context(), frame, everything(frame), "a", q)
	expect(t, "error", err, "long: 4294967297 of its rows would be searched for queries in one piece, "+
		"but the limit is 4294967294; divide it into smaller files")
}

func TestTooManyQueriesAreRefused(t *testing.T) {
	const want = `group "a" has more than 2 queries on one worker; use more workers`
	frame := partition.Frame{part("one", 2, parse(int64s, "5, 7, 5, 9"))}
	q := must(findQueries(t.Context(), frame, everything(frame), "a", 3))
	expect(t, "selecting as many as the limit", checkQueries("a", q.Sizes, 3), "<nil>")

	_, err := findQueries(t.Context(), frame, everything(frame), "a", 2)
	expect(t, "finding", err, "one: "+want)
	expect(t, "selecting", checkQueries("a", q.Sizes, 2), want)
}
