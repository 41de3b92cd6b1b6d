package tasks

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/data/parts"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/partition"
)

// scoreToFolder has the workers write the parts that no earlier attempt has, and returns those.
func scoreToFolder(g *group.Group, inv inventory, task protocol.Predict, scoring protocol.ScoreRequest) ([]parts.Part, error) {
	_, err := group.Ask(g, g.Members(), protocol.CheckFolder, func(i int) protocol.CheckFolderRequest {
		return protocol.CheckFolderRequest{Target: *task.Folder, Host: g.Members()[i].Host}
	})
	if err != nil {
		return nil, err
	}
	work := dealParts(inv, task.Finished)
	var working []*group.Member
	for _, m := range g.Members() {
		m.Rows = work[m].share.Rows()
		m.Standby = len(work[m].parts) == 0
		if !m.Standby {
			working = append(working, m)
		}
	}
	g.AllotThreads(working)
	g.EndPhase("plan")

	replies, err := group.Ask(g, working, protocol.WriteParts, func(i int) protocol.WritePartsRequest {
		m := working[i]
		request := protocol.WritePartsRequest{Scoring: scoring, Parts: work[m].parts}
		request.Scoring.Threads = m.Threads
		request.Scoring.Share = work[m].share
		return request
	})
	if err != nil {
		return nil, err
	}
	var written []parts.Part
	for _, reply := range replies {
		written = append(written, reply.Parts...)
	}
	unseen := map[string]int64{}
	for _, part := range slices.Concat(task.Finished, written) {
		addCounts(unseen, part.Unseen)
	}
	warnOfUnseen(g, unseen)
	g.EndPhase("score")
	return written, nil
}

// partWork is the parts that one member is to write, and all of their rows.
type partWork struct {
	parts []parts.Part
	share partition.Share
}

// dealParts cuts each pool's rows into parts, and divides the unfinished ones among its members.
// Each gets consecutive ones, since a row group or a compressed file is costly to enter in the middle.
func dealParts(inv inventory, finished []parts.Part) map[*group.Member]partWork {
	isFinished := map[int]bool{}
	for _, part := range finished {
		isFinished[part.Number] = true
	}
	if inv.rows(0) == 0 && !isFinished[0] { // One empty part gives readers the columns.
		return map[*group.Member]partWork{inv.pools[0].members[0]: {parts: []parts.Part{{}}}}
	}

	work := map[*group.Member]partWork{}
	size := parts.Size(inv.rows(0))
	firstOfPool := 0 // the number of its first part
	for _, p := range inv.pools {
		rows, sizes := p.rows(0), p.sizes(0)
		count := int((rows + size - 1) / size)
		startOf := func(number int) int64 { return int64(number-firstOfPool) * rows / int64(count) }
		var unfinished []int
		for number := firstOfPool; number < firstOfPool+count; number++ {
			if !isFinished[number] {
				unfinished = append(unfinished, number)
			}
		}
		for i, m := range p.members {
			takersLeft := len(p.members) - i
			taken := (len(unfinished) + takersLeft - 1) / takersLeft
			var own partWork
			for _, number := range unfinished[:taken] {
				start, end := startOf(number), startOf(number+1)
				own.parts = append(own.parts, parts.Part{Number: number, Rows: end - start})
				own.share = joinRanges(own.share, partition.Span(sizes, start, end))
			}
			work[m] = own
			unfinished = unfinished[taken:]
		}
		firstOfPool += count
	}
	return work
}

// joinRanges appends more to share. Ranges that meet become one, and so are read in one pass.
func joinRanges(share, more partition.Share) partition.Share {
	if last := len(share) - 1; last >= 0 && share[last].Partition == more[0].Partition && share[last].End == more[0].Start {
		share[last].End = more[0].End
		more = more[1:]
	}
	return append(share, more...)
}
