package coordinator

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/partition"
)

// share is a member's part of a set.
type share struct {
	protocol.Assignment
	rows int64
}

// divide shares out one set among the members that do not stand by. If groupColumn is set, queries stay whole.
func (g *group) divide(pools []pool, set int, groupColumn string) (map[*member]share, error) {
	shares, owners := map[*member]share{}, map[string]*member{}
	var first int64
	for _, p := range pools {
		takers := slices.DeleteFunc(slices.Clone(p.members), func(m *member) bool { return m.Standby })
		if len(takers) == 0 {
			if p.rows(set) > 0 {
				return nil, fault.Input("%s has validation rows but no training rows, so it cannot take part; move some of either", p.members[0].Host)
			}
			continue
		}
		sizes := p.sizes(set)
		parts := make([]share, len(takers))
		for i, rows := range partition.Plan(sizes, len(takers)) {
			parts[i] = share{protocol.Assignment{Share: rows}, rows.Rows()}
		}
		if groupColumn != "" {
			queries, err := g.census(takers, parts, set, groupColumn)
			if err != nil {
				return nil, err
			}
			if len(pools) > 1 {
				if err := claim(owners, queries, takers[0], groupColumn); err != nil {
					return nil, err
				}
			}
			parts = dealQueries(queries, sizes, len(takers))
		}
		for i, m := range takers {
			parts[i].First, first = first, first+parts[i].rows
			shares[m] = parts[i]
		}
	}
	return shares, nil
}

// census lists the queries of a pool, in the order in which they appear.
func (g *group) census(members []*member, parts []share, set int, column string) (dmatrix.Queries, error) {
	var all dmatrix.Queries
	found, err := ask[protocol.Queries](g, members, func(i int) any {
		return protocol.Census{Set: set, Share: parts[i].Share, Column: column}
	})
	if err != nil {
		return all, err
	}
	texts, ints := map[string]int{}, map[int64]int{}
	var offset int64
	for w, q := range found {
		for i, size := range q.Sizes {
			var at int
			if q.Keys.Text != nil {
				at = intern(texts, &all.Keys.Text, q.Keys.Text[i])
			} else {
				at = intern(ints, &all.Keys.Ints, q.Keys.Ints[i])
			}
			if at == len(all.Sizes) {
				all.Sizes, all.First, all.Last = append(all.Sizes, 0), append(all.First, offset+q.First[i]), append(all.Last, 0)
			}
			all.Sizes[at], all.Last[at] = all.Sizes[at]+size, offset+q.Last[i]
		}
		offset += parts[w].rows
	}
	return all, nil
}

func intern[K comparable](places map[K]int, keys *[]K, key K) int {
	at, ok := places[key]
	if !ok {
		at, *keys = len(*keys), append(*keys, key)
		places[key] = at
	}
	return at
}

// claim refuses a query that two hosts hold parts of, since neither can read the other's rows.
func claim(owners map[string]*member, q dmatrix.Queries, m *member, column string) error {
	for i := range q.Sizes {
		var key string
		if q.Keys.Text != nil {
			key = strconv.Quote(q.Keys.Text[i])
		} else {
			key = fmt.Sprint(q.Keys.Ints[i])
		}
		if other, taken := owners[key]; taken {
			return fault.File("", column, "query %s of column %q has rows with both %v and %v; where data is local to workers, each query must be in one place", key, column, other, m)
		}
		owners[key] = m
	}
	return nil
}

// dealQueries gives each worker consecutive queries, with about equal rows, and the span of rows that covers them.
func dealQueries(q dmatrix.Queries, sizes []int64, workers int) []share {
	var left int64
	for _, size := range q.Sizes {
		left += size
	}
	parts, from := make([]share, workers), 0
	for w := range parts {
		part, to := &parts[w], from
		// A query belongs here if its middle falls within a fair part of what is left.
		for to < len(q.Sizes) && (to == from || (2*part.rows+q.Sizes[to])*int64(workers-w) <= 2*left) {
			part.rows += q.Sizes[to]
			to++
		}
		if to == from {
			break
		}
		part.Share = partition.Span(sizes, q.First[from], slices.Max(q.Last[from:to])+1)
		part.Queries.Sizes = q.Sizes[from:to]
		if q.Keys.Text != nil {
			part.Queries.Keys.Text = q.Keys.Text[from:to]
		} else {
			part.Queries.Keys.Ints = q.Keys.Ints[from:to]
		}
		from, left = to, left-part.rows
	}
	return parts
}
