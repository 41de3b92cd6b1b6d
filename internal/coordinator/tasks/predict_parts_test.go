package tasks

import (
	"testing"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/data/parts"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// poolOfFiles returns so many new members that see files of some sizes.
func poolOfFiles(members int, sizes ...int64) pool {
	p := pool{sets: make([]protocol.Listing, 1)}
	for range members {
		p.members = append(p.members, &group.Member{})
	}
	for _, rows := range sizes {
		p.sets[0].Partitions = append(p.sets[0].Partitions, protocol.Partition{Rows: rows})
	}
	return p
}

func TestPartsAreTheSameOnAnyNumberOfWorkers(t *testing.T) {
	want := []parts.Part{{Number: 0, Rows: 250}, {Number: 1, Rows: 250}, {Number: 2, Rows: 250}, {Number: 3, Rows: 251}}
	for workers := 1; workers <= 6; workers++ {
		p := poolOfFiles(workers, 300, 0, 701)
		work := dealParts(inventory{pools: []pool{p}}, nil)
		var all []parts.Part
		var rows partition.Share
		for i, m := range p.members {
			all = append(all, work[m].parts...)
			expectEqual(t, len(work[m].parts) > 0, i < 4)
			if work[m].share != nil {
				rows = joinRanges(rows, work[m].share)
			}
		}
		expectEqual(t, all, want)
		expectEqual(t, rows, partition.Share{{End: 300}, {Partition: 2, End: 701}})
	}
}

func TestOnlyUnfinishedPartsAreDealtAndEachPoolKeepsToItsOwn(t *testing.T) {
	first, empty, last := poolOfFiles(1, 1000), poolOfFiles(1), poolOfFiles(2, 600)
	work := dealParts(inventory{pools: []pool{first, empty, last}}, []parts.Part{{Number: 1}, {Number: 5}})
	expectEqual(t, work[first.members[0]].parts, []parts.Part{{Number: 0, Rows: 250}, {Number: 2, Rows: 250}, {Number: 3, Rows: 250}})
	expectEqual(t, work[first.members[0]].share, partition.Share{{End: 250}, {Start: 500, End: 1000}})
	expectEqual(t, len(work[empty.members[0]].parts), 0)
	expectEqual(t, work[last.members[0]].share, partition.Share{{End: 200}})
	expectEqual(t, work[last.members[1]].parts, []parts.Part{{Number: 6, Rows: 200}})
	expectEqual(t, work[last.members[1]].share, partition.Share{{Start: 400, End: 600}})
}

func TestNoRowsGiveOneEmptyPartOnce(t *testing.T) {
	p := poolOfFiles(2, 0)
	expectEqual(t, dealParts(inventory{pools: []pool{p}}, nil)[p.members[0]].parts, []parts.Part{{}})
	expectEqual(t, len(dealParts(inventory{pools: []pool{p}}, []parts.Part{{}})[p.members[0]].parts), 0)
}

func TestUnseenCategoriesAreCountedOverThePartsOfAllAttempts(t *testing.T) {
	g := assemble(t, job.Cluster{}, []string{"a", "b"}, func(_ int, request any) any {
		write, ok := request.(protocol.WritePartsRequest)
		if !ok {
			return protocol.Nothing{}
		}
		for i := range write.Parts {
			write.Parts[i].Unseen = map[string]int64{"city": 1}
		}
		return protocol.WritePartsReply{Parts: write.Parts}
	})
	task := protocol.Predict{Folder: &parts.Target{}, Finished: []parts.Part{{Number: 2, Unseen: map[string]int64{"city": 10}}}}
	written, err := scoreToFolder(g.Group, sharedInventory(g, 1000), task, protocol.ScoreRequest{})
	succeed(t, err)
	expectEqual(t, len(written), 3)
	expectEqual(t, g.messages(job.EventWarning),
		[]string{`values of categories unseen in training count as missing: 13 in all (13 in "city")`})
}
