package tasks

import (
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/gpus"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

// assignGPUs gives each working member a GPU of its own, if the job asks for GPUs, and returns the ordinal by which each knows it.
func assignGPUs(g *group.Group, working []*group.Member, p params.Values) ([]int, error) {
	ordinals := make([]int, len(working))
	if !p.OnCUDA() {
		for i, m := range working {
			ordinals[i] = m.LocalRank // Other kinds of device cannot be listed.
		}
		return ordinals, nil
	}
	if g.Cluster().Storage == job.StorageExternal {
		return nil, fault.Input("a GPU cannot use --storage external; use disk or memory")
	}
	replies, err := group.AskAll(g, working, protocol.FindGPUs, protocol.FindGPUsRequest{Several: len(working) > 1})
	if err != nil {
		return nil, err
	}

	device := p.ByName["device"]
	named, isNamed := p.Ordinal()
	choices := make([][]string, len(working))
	for i, reply := range replies {
		switch {
		case reply.Refusal != "":
			return nil, fault.Input("%v cannot use a GPU: %s", working[i], reply.Refusal)
		case !isNamed:
			choices[i] = reply.UUIDs
		case named < len(reply.UUIDs):
			choices[i] = reply.UUIDs[named : named+1]
		default:
			return nil, fault.Input("device=%s cannot be used: %v sees only %s; with device=cuda, each worker takes one that it sees",
				device, working[i], countGPUs(len(reply.UUIDs)))
		}
	}
	places, shortage := gpus.Divide(choices)
	if shortage != nil && isNamed {
		return nil, fault.Input("device=%s is the same GPU for %s, but each worker needs its own; use device=cuda",
			device, nameRanks(working, shortage.Workers))
	}
	if shortage != nil {
		return nil, fault.Input("%s see only %s between them, but each worker needs its own; use fewer workers there, or more GPUs",
			nameRanks(working, shortage.Workers), countGPUs(shortage.GPUs))
	}
	for i, m := range working {
		m.GPU = choices[i][places[i]]
		ordinals[i] = slices.Index(replies[i].UUIDs, m.GPU)
	}
	return ordinals, nil
}

// nameRanks names several of the members, which are on one machine.
func nameRanks(members []*group.Member, places []int) string {
	var ranks []string
	for _, place := range places {
		ranks = append(ranks, strconv.Itoa(members[place].Rank))
	}
	return "ranks " + strings.Join(ranks, ", ") + " on " + members[places[0]].Host
}

func countGPUs(count int) string {
	if count == 1 {
		return "1 GPU"
	}
	return strconv.Itoa(count) + " GPUs"
}
