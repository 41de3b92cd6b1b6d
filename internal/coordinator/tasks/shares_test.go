package tasks

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/roles"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// queriesOf lists the queries of rows with these keys, in the order in which they appear.
func queriesOf(keys []int64, asText bool) (queries protocol.Queries) {
	var seen []int64
	for row, key := range keys {
		if !slices.Contains(seen, key) {
			seen = append(seen, key)
			queries.First = append(queries.First, int64(row))
			queries.Last = append(queries.Last, 0)
			queries.Sizes = append(queries.Sizes, 0)
		}
		at := slices.Index(seen, key)
		queries.Sizes[at]++
		queries.Last[at] = int64(row)
	}
	if !asText {
		queries.Keys.Ints = seen
		return queries
	}
	for _, key := range seen {
		queries.Keys.Text = append(queries.Keys.Text, strconv.FormatInt(key, 10))
	}
	return queries
}

// censusOf returns a script in which each rank sees one partition, whose rows have these keys.
func censusOf(asText bool, keysOfRank ...[]int64) script {
	return func(rank int, request any) any {
		var keys []int64
		for _, rows := range request.(protocol.CensusRequest).Share {
			keys = append(keys, keysOfRank[rank][rows.Start:rows.End]...)
		}
		return queriesOf(keys, asText)
	}
}

func TestTheQueriesThatWorkersFindMergeIntoThoseOfTheWholeSet(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 20 {
		keys := make([]int64, 1+random.IntN(30))
		for i := range keys {
			keys[i] = random.Int64N(8)
		}
		asText := trial%2 == 1
		g := assemble(t, job.Cluster{}, []string{"a", "a", "a"}, censusOf(asText, keys, keys, keys))
		var parts []protocol.Assignment
		for _, share := range partition.Plan([]int64{int64(len(keys))}, 3) {
			parts = append(parts, protocol.Assignment{Share: share})
		}
		merged, err := findQueries(g.Group, g.Members(), parts, 0, "query")
		succeed(t, err)
		expectEqual(t, merged, queriesOf(keys, asText))
	}
}

func TestQueriesAreDealtInRunsOfAboutEqualRows(t *testing.T) {
	for _, c := range []struct {
		sizes []int64
		want  [][]int64
	}{
		{[]int64{2, 2, 2, 2, 2, 2}, [][]int64{{2, 2}, {2, 2}, {2, 2}}},
		{[]int64{20, 1, 1, 1, 1}, [][]int64{{20}, {1, 1}, {1, 1}}},
		{[]int64{1, 1, 20}, [][]int64{{1, 1}, {20}, nil}},
		{[]int64{5}, [][]int64{{5}, nil, nil}},
	} {
		var keys []int64
		for key, size := range c.sizes {
			keys = append(keys, slices.Repeat([]int64{int64(key)}, int(size))...)
		}
		var got [][]int64
		for _, part := range dealQueries(queriesOf(keys, false), []int64{int64(len(keys))}, 3) {
			got = append(got, part.Queries.Sizes)
		}
		expectEqual(t, got, c.want)
	}
}

func TestAShareSpansAllRowsOfItsScatteredQueries(t *testing.T) {
	parts := dealQueries(queriesOf([]int64{7, 8, 9, 7, 9, 9}, true), []int64{2, 4}, 2)
	expectEqual(t, parts[0].Queries.Keys.Text, []string{"7", "8"})
	expectEqual(t, parts[0].Share, partition.Share{{Partition: 0, End: 2}, {Partition: 1, End: 2}})
	expectEqual(t, parts[1].Queries.Keys.Text, []string{"9"})
	expectEqual(t, parts[1].Share, partition.Share{{Partition: 1, End: 4}})
}

// localInventory makes a pool of each member, with sets of so many rows.
func localInventory(g *scriptedGroup, rowsOfMember ...[]int64) (inv inventory) {
	for i, rows := range rowsOfMember {
		own := sharedInventory(g, rows...)
		inv.pools = append(inv.pools, pool{members: g.Members()[i : i+1], sets: own.pools[0].sets})
		inv.layouts = own.layouts
	}
	return inv
}

func TestRowsAreNumberedAcrossPools(t *testing.T) {
	g := assemble(t, localData, []string{"a", "b"}, nil)
	rows, err := divide(g.Group, localInventory(g, []int64{7}, []int64{3}), "")
	succeed(t, err)
	expectEqual(t, rows[g.Members()[0]], protocol.Assignment{Share: partition.Share{{End: 7}}})
	expectEqual(t, rows[g.Members()[1]], protocol.Assignment{Share: partition.Share{{End: 3}}, First: 7})
}

func TestAQueryCannotHaveRowsInTwoPools(t *testing.T) {
	const rest = ` of column "query" has rows with both rank 0 on a and rank 1 on b; ` +
		"where data is local to workers, each query must be in one place"
	for key, asText := range map[string]bool{`2`: false, `"2"`: true} {
		g := assemble(t, localData, []string{"a", "b"}, censusOf(asText, []int64{1, 2}, []int64{3, 2}))
		_, err := divide(g.Group, localInventory(g, []int64{2}, []int64{2}), "query")
		expectRefusal(t, err, "query "+key+rest)
	}
}

func TestAHostWithOnlyValidationRowsIsRefused(t *testing.T) {
	g := assemble(t, localData, []string{"a", "b"}, nil)
	_, _, err := assignRows(g.Group, localInventory(g, []int64{7, 1}, []int64{0, 1}), roles.Roles{}, 1)
	expectRefusal(t, err, "b has validation rows but no training rows, so it cannot take part; move some of either")
}
