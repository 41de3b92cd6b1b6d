package tasks

import (
	"testing"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

func TestStripesGiveEachWorkerEarlyAndLateRowsWithTheirOwnNumbers(t *testing.T) {
	g := assemble(t, job.Cluster{}, []string{"a", "b"}, nil)
	files := []protocol.Partition{{Rows: 5}, {Rows: 3}}
	inv := inventory{pools: []pool{{members: g.Members(), sets: []protocol.Listing{{Partitions: files}}}}}
	rows, err := divideInStripes(g.Group, inv, 0, "", 2)
	succeed(t, err)
	first, second := rows[g.Members()[0]], rows[g.Members()[1]]
	expectEqual(t, first.Share, partition.Share{{Start: 0, End: 2}, {Start: 4, End: 5}, {Partition: 1, Start: 0, End: 1}})
	expectEqual(t, second.Share, partition.Share{{Start: 2, End: 4}, {Partition: 1, Start: 1, End: 3}})
	expectEqual(t, second.Hashes(), rowhash.Hashes{rowhash.Of(2), rowhash.Of(3), rowhash.Of(6), rowhash.Of(7)})
}
