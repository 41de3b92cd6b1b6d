package tasks

import (
	"maps"
	"slices"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// Every worker must know all of a set's partitions. Those that see the same files divide the work of finding out,
// and then all of them get the results. A single worker does that work as it opens the sets.

// partsOnDisks returns, for each member, its number among the workers on its disk, and how many those are.
func partsOnDisks(g *group.Group) (part, parts []int) {
	workersOnDisk := map[int]int{}
	for _, m := range g.Members() {
		part = append(part, workersOnDisk[diskOf(g, m)])
		workersOnDisk[diskOf(g, m)]++
	}
	for _, m := range g.Members() {
		parts = append(parts, workersOnDisk[diskOf(g, m)])
	}
	return part, parts
}

// mergeByDisk returns all that the members on each disk have found. found returns what the i-th has.
func mergeByDisk[V any](g *group.Group, found func(i int) map[string]V) map[int]map[string]V {
	merged := map[int]map[string]V{}
	for i, m := range g.Members() {
		disk := diskOf(g, m)
		if merged[disk] == nil {
			merged[disk] = map[string]V{}
		}
		maps.Copy(merged[disk], found(i))
	}
	return merged
}

// skim has the workers describe the files, and returns what they found on each disk.
func skim(g *group.Group) (map[int]map[string][]byte, error) {
	if len(g.Members()) == 1 {
		return nil, nil
	}
	part, parts := partsOnDisks(g)
	replies, err := group.Ask(g, g.Members(), protocol.Skim, func(i int) protocol.SkimRequest {
		return protocol.SkimRequest{Part: part[i], Parts: parts[i]}
	})
	if err != nil {
		return nil, err
	}
	return mergeByDisk(g, func(i int) map[string][]byte { return replies[i].Files }), nil
}

// count has the workers count the rows that the job's filters leave, and returns what they found on each disk.
func count(g *group.Group, skimmed map[int]map[string][]byte) (map[int]protocol.Counts, error) {
	members := g.Members()
	if len(members) == 1 || !g.Input().Filters() {
		return nil, nil
	}
	part, parts := partsOnDisks(g)
	replies, err := group.Ask(g, members, protocol.Count, func(i int) protocol.CountRequest {
		return protocol.CountRequest{Skimmed: skimmed[diskOf(g, members[i])], Part: part[i], Parts: parts[i]}
	})
	if err != nil {
		return nil, err
	}
	return mergeByDisk(g, func(i int) protocol.Counts { return replies[i].Counts }), nil
}

// openSets returns each member's view of the sets. Only the first member on each disk sends its listings,
// and any other whose checksum shows that it sees something else.
func openSets(g *group.Group, skimmed map[int]map[string][]byte, counts map[int]protocol.Counts) ([]protocol.OpenReply, error) {
	members := g.Members()
	firstOnDisk := firstOnEachDisk(g)
	views, err := group.Ask(g, members, protocol.Open, func(i int) protocol.OpenRequest {
		disk := diskOf(g, members[i])
		return protocol.OpenRequest{Skimmed: skimmed[disk], Counts: counts[disk], ChecksumOnly: i != firstOnDisk[disk]}
	})
	if err != nil {
		return nil, err
	}
	var differing []*group.Member
	for i, m := range members {
		first := views[firstOnDisk[diskOf(g, m)]]
		switch {
		case first.Err != nil || views[i].Err != nil: // The job ends with that error.
		case views[i].Checksum == first.Checksum:
			views[i].Sets = first.Sets
		default:
			differing = append(differing, m)
		}
	}
	wholeViews, err := group.Ask(g, differing, protocol.Open, func(i int) protocol.OpenRequest {
		disk := diskOf(g, differing[i])
		return protocol.OpenRequest{Skimmed: skimmed[disk], Counts: counts[disk]}
	})
	if err != nil {
		return nil, err
	}
	for i, m := range differing {
		views[slices.Index(members, m)] = wholeViews[i]
	}
	return views, nil
}
