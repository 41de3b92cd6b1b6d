package tasks

import (
	"slices"
	"strconv"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/partition"
)

// shares is each member's rows of one set. A member without an entry has none.
type shares map[*group.Member]protocol.Assignment

// divide shares out the first set among the members that do not stand by. If groupColumn is set, queries stay whole.
func divide(g *group.Group, inv inventory, groupColumn string) (shares, error) {
	return divideInStripes(g, inv, 0, groupColumn, 1)
}

// divideInStripes is divide for any set, and gives each member so many runs of consecutive rows or queries.
func divideInStripes(g *group.Group, inv inventory, set int, groupColumn string, stripes int) (shares, error) {
	all := shares{}
	owners := queryOwners{}
	var firstRow int64
	for _, p := range inv.pools {
		takers := slices.DeleteFunc(slices.Clone(p.members), func(m *group.Member) bool { return m.Standby })
		if len(takers) == 0 {
			if p.rows(set) > 0 && g.Input().ValidWhere != "" {
				return nil, fault.Input("all rows that %v holds satisfy --valid-where, and without training rows it cannot take part; "+
					"give those rows as --valid instead", p.members[0])
			}
			if p.rows(set) > 0 {
				return nil, fault.Input("%s has validation rows but no training rows, so it cannot take part; move some of either",
					p.members[0].Host)
			}
			continue
		}
		sizes := p.sizes(set)
		count := len(takers)
		if count > 1 {
			count *= stripes
		}
		parts := dealRows(sizes, count)
		if groupColumn != "" {
			queries, err := findQueries(g, takers, dealRows(sizes, len(takers)), set, groupColumn)
			if err != nil {
				return nil, err
			}
			if len(inv.pools) > 1 {
				if err := owners.claim(queries, takers[0], groupColumn); err != nil {
					return nil, err
				}
			}
			parts = dealQueries(queries, sizes, count)
		}
		for i := range parts {
			parts[i].First = firstRow
			firstRow += parts[i].Rows()
		}
		if count > len(takers) {
			parts = dealStripes(parts, sizes, len(takers))
		}
		for i, m := range takers {
			all[m] = parts[i]
		}
	}
	return all, nil
}

// dealRows cuts partitions of the given sizes into so many parts of consecutive rows.
func dealRows(sizes []int64, count int) []protocol.Assignment {
	parts := make([]protocol.Assignment, count)
	for i, share := range partition.Plan(sizes, count) {
		parts[i].Share = share
	}
	return parts
}

// putToWork notes the rows of each member, makes those without any stand by, and returns the others.
func putToWork(members []*group.Member, rows shares) (working []*group.Member) {
	for _, m := range members {
		m.Rows = rows[m].Rows()
		m.Standby = m.Rows == 0
		if !m.Standby {
			working = append(working, m)
		}
	}
	return working
}

// findQueries has each member look at its part of a pool's rows, and lists all queries in the order in which they appear.
func findQueries(g *group.Group, members []*group.Member, parts []protocol.Assignment, set int, column string) (protocol.Queries, error) {
	var all protocol.Queries
	replies, err := group.Ask(g, members, protocol.Census, func(i int) protocol.CensusRequest {
		return protocol.CensusRequest{Set: set, Share: parts[i].Share, Column: column}
	})
	if err != nil {
		return all, err
	}
	textPlaces, intPlaces := map[string]int{}, map[int64]int{}
	var offset int64
	for w, found := range replies {
		for i, size := range found.Sizes {
			var at int
			if found.Keys.Text != nil {
				at = placeOf(textPlaces, &all.Keys.Text, found.Keys.Text[i])
			} else {
				at = placeOf(intPlaces, &all.Keys.Ints, found.Keys.Ints[i])
			}
			if at == len(all.Sizes) { // The query is new.
				all.Sizes = append(all.Sizes, 0)
				all.First = append(all.First, offset+found.First[i])
				all.Last = append(all.Last, 0)
			}
			all.Sizes[at] += size
			all.Last[at] = offset + found.Last[i]
		}
		offset += parts[w].Rows()
	}
	return all, nil
}

// placeOf returns the place of key in keys, and first appends it if it is new. places is the index of keys.
func placeOf[K comparable](places map[K]int, keys *[]K, key K) int {
	at, known := places[key]
	if !known {
		at = len(*keys)
		places[key] = at
		*keys = append(*keys, key)
	}
	return at
}

// queryOwners has, for each query, a member of the pool that holds its rows.
type queryOwners map[string]*group.Member

// claim refuses a query that two pools hold parts of, since neither can read the other's rows.
func (owners queryOwners) claim(queries protocol.Queries, m *group.Member, column string) error {
	for i := range queries.Sizes {
		var key string
		if queries.Keys.Text != nil {
			key = strconv.Quote(queries.Keys.Text[i])
		} else {
			key = strconv.FormatInt(queries.Keys.Ints[i], 10)
		}
		if other, taken := owners[key]; taken {
			return fault.File("", column, "query %s of column %q has rows with both %v and %v; "+
				"where data is local to workers, each query must be in one place", key, column, other, m)
		}
		owners[key] = m
	}
	return nil
}

// dealQueries gives each worker consecutive queries, with about equal rows, and the span of rows that covers them.
// sizes has the rows of each partition.
func dealQueries(queries protocol.Queries, sizes []int64, workers int) []protocol.Assignment {
	var rowsLeft int64
	for _, size := range queries.Sizes {
		rowsLeft += size
	}
	parts := make([]protocol.Assignment, workers)
	from := 0
	for w := 0; w < workers && from < len(queries.Sizes); w++ {
		// A worker takes at least one query, and then each whose middle falls within a fair part of what is left.
		to, rows := from+1, queries.Sizes[from]
		for to < len(queries.Sizes) && (2*rows+queries.Sizes[to])*int64(workers-w) <= 2*rowsLeft {
			rows += queries.Sizes[to]
			to++
		}
		part := &parts[w]
		part.Share = partition.Span(sizes, queries.First[from], slices.Max(queries.Last[from:to])+1)
		part.Queries.Sizes = queries.Sizes[from:to]
		if queries.Keys.Text != nil {
			part.Queries.Keys.Text = queries.Keys.Text[from:to]
		} else {
			part.Queries.Keys.Ints = queries.Keys.Ints[from:to]
		}
		from = to
		rowsLeft -= rows
	}
	return parts
}
