package coordinator

import (
	"maps"
	"slices"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/layout"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// pool is the workers that see the same files: all of them, unless data is local to each host.
type pool struct {
	members []*member
	sets    []protocol.Set
}

func (p pool) sizes(set int) []int64 {
	sizes := make([]int64, len(p.sets[set].Partitions))
	for i, file := range p.sets[set].Partitions {
		sizes[i] = file.Rows
	}
	return sizes
}

func (p pool) rows(set int) int64 {
	var rows int64
	for _, n := range p.sizes(set) {
		rows += n
	}
	return rows
}

// inventory has every worker open the sets. It returns the pools, in the order of their rows, and each set's layout.
func (g *group) inventory() ([]pool, []layout.Layout, error) {
	skimmed, err := g.skim()
	if err != nil {
		return nil, nil, err
	}
	views, err := ask[protocol.Inventory](g, g.members, func(i int) any { return protocol.Open{Skimmed: skimmed[g.diskOf(g.members[i])]} })
	if err != nil {
		return nil, nil, err
	}
	if err := g.unreadable(views); err != nil {
		return nil, nil, err
	}

	var pools []pool
	for i, m := range g.members {
		at := slices.IndexFunc(pools, func(p pool) bool { return g.diskOf(p.members[0]) == g.diskOf(m) })
		if at < 0 {
			at, pools = len(pools), append(pools, pool{sets: views[i].Sets})
		} else if err := compareViews(pools[at].members[0], pools[at].sets, m, views[i].Sets); err != nil {
			return nil, nil, err
		}
		pools[at].members = append(pools[at].members, m)
	}

	slices.SortStableFunc(pools, func(a, b pool) int { return a.members[0].HostIndex - b.members[0].HostIndex })

	layouts := make([]layout.Layout, len(views[0].Sets))
	for s := range layouts {
		holders := map[protocol.Partition]*member{}
		for _, p := range pools {
			if p.rows(s) > 0 {
				layouts[s] = layouts[s].Merge(p.sets[s].Layout)
			}
			g.warnOfCopies(holders, p, s)
		}
		for _, p := range pools {
			if layouts[s].First == "" {
				layouts[s] = p.sets[s].Layout
			}
		}
	}
	return pools, layouts, nil
}

// diskOf is the same for workers that see the same files.
func (g *group) diskOf(m *member) int {
	if g.Cluster.LocalData {
		return m.HostIndex
	}
	return 0
}

// skim divides the first pass over text files among the workers, and returns what they found on each disk.
func (g *group) skim() (map[int]protocol.Skimmed, error) {
	all, parts, taken := map[int]protocol.Skimmed{}, map[int]int{}, map[int]int{}
	if len(g.members) == 1 {
		return all, nil
	}
	for _, m := range g.members {
		parts[g.diskOf(m)]++
		all[g.diskOf(m)] = protocol.Skimmed{Surveys: map[string][]byte{}}
	}
	answers, err := ask[protocol.Skimmed](g, g.members, func(i int) any {
		disk := g.diskOf(g.members[i])
		taken[disk]++
		return protocol.Skim{Part: taken[disk] - 1, Parts: parts[disk]}
	})
	for i, answer := range answers {
		maps.Copy(all[g.diskOf(g.members[i])].Surveys, answer.Surveys)
	}
	return all, err
}

// unreadable names the host only if the problem is not the same everywhere.
func (g *group) unreadable(views []protocol.Inventory) error {
	i := slices.IndexFunc(views, func(v protocol.Inventory) bool { return v.Err != nil })
	if i < 0 {
		return nil
	}
	m, err := g.members[i], views[i].Err
	if slices.ContainsFunc(views, func(v protocol.Inventory) bool { return v.Err == nil || *v.Err != *err }) {
		err.Message += " (on " + m.Host + ")"
	}
	return fault.At(err, m.Rank, m.Host)
}

func compareViews(a *member, ours []protocol.Set, b *member, theirs []protocol.Set) error {
	for s := range ours {
		if slices.Equal(ours[s].Partitions, theirs[s].Partitions) {
			continue
		}
		const advice = "; all workers must see the same files, unless --local-data says that each host has its own"
		for _, pair := range []struct {
			has, lacks   *member
			files, other []protocol.Partition
		}{{a, b, ours[s].Partitions, theirs[s].Partitions}, {b, a, theirs[s].Partitions, ours[s].Partitions}} {
			others := map[string]protocol.Partition{}
			for _, file := range pair.other {
				others[file.Name] = file
			}
			for _, file := range pair.files {
				if other, ok := others[file.Name]; !ok {
					return fault.File(file.Name, "", "%v sees this file, but %v does not"+advice, pair.has, pair.lacks)
				} else if other != file {
					return fault.File(file.Name, "", "%v and %v see different files under this name"+advice, pair.has, pair.lacks)
				}
			}
		}
	}
	return nil
}

// warnOfCopies catches --local-data on a shared file system. Footers cannot prove that files are equal, so it only warns.
func (g *group) warnOfCopies(holders map[protocol.Partition]*member, p pool, set int) {
	warned := false
	for _, file := range p.sets[set].Partitions {
		if other, ok := holders[file]; ok && file.Rows > 0 && file.Digest != "" && !warned {
			g.warn("%v and %v seem to hold the same %s, so its rows count twice; if the hosts share their files, leave out --local-data", other, p.members[0], file.Name)
			warned = true
		}
		holders[file] = p.members[0]
	}
}
