package tracker

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/sorting"
	"github.com/xgbrun/xgbrun/job"
)

// Member is one worker of a group.
type Member struct {
	// ID tells workers apart and orders them. Digits in it compare as numbers.
	ID string
	// Node names the machine, or the pod's machine, that the worker runs on.
	Node string
	// Address is where peers reach the worker. The default is the address that
	// its connection to the tracker comes from.
	Address string
}

// Place returns the placement of each member. The member with the lowest ID gets
// rank 0, nodes follow in the order of their lowest IDs, and the ranks of one
// node are adjacent. With distinct IDs, the order of members does not matter.
func Place(members []Member) []job.Placement {
	order := make([]int, len(members))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return sorting.CompareNatural(members[a].ID, members[b].ID) })

	var nodes [][]int // the indexes of each node's members
	nodeRanks := map[string]int{}
	for _, i := range order {
		nodeRank, known := nodeRanks[members[i].Node]
		if !known {
			nodeRank = len(nodes)
			nodeRanks[members[i].Node] = nodeRank
			nodes = append(nodes, nil)
		}
		nodes[nodeRank] = append(nodes[nodeRank], i)
	}

	placements := make([]job.Placement, len(members))
	rank := 0
	for nodeRank, node := range nodes {
		for localRank, i := range node {
			placements[i] = job.Placement{
				Rank: rank, LocalRank: localRank, NodeRank: nodeRank, WorldSize: len(members), Host: members[i].Node,
			}
			rank++
		}
	}
	return placements
}
