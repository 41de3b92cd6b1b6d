package tasks

import (
	"testing"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/job"
)

func TestOnlyACheckpointWithRoundsLeftKeepsItsTables(t *testing.T) {
	tables := map[string]string{"/t": "3"}
	for _, c := range []struct {
		rounds   int
		finished bool
		want     map[string]string
	}{{3, false, tables}, {3, true, nil}, {2, false, nil}, {1, false, nil}} {
		header := checkpoint.Header{Tables: tables, Finished: c.finished, History: make([]job.Metrics, 2)}
		task := protocol.Train{Job: job.Job{Rounds: c.rounds}, Resume: &checkpoint.Checkpoint{Header: header}}
		expectEqual(t, versionsToResume(task), c.want)
	}
}

func TestHostsWithTablesOfTheirOwnEachGiveAnInputAndACheckpointKeepsNoVersion(t *testing.T) {
	host := func(ownVersion string) pool {
		return pool{sets: []protocol.Listing{{
			Partitions: []protocol.Partition{fileA, fileB, fileA},
			Origins: []table.Origin{
				{Path: "own", Key: "/own", Format: "delta", Version: ownVersion, Partitions: 2},
				{Path: "same", Key: "/same", Format: "iceberg", Version: "77", Partitions: 1},
			},
		}}}
	}
	inv := inventory{pools: []pool{host("1"), host("2")}, layouts: make([]layout.Layout, 1)}
	expectEqual(t, inv.versions(), map[string]string{"/same": "77"})
	same := job.Input{Set: "data", Path: "same", Format: "iceberg", Version: "77", Rows: 10}
	expectEqual(t, inv.inputs(nil), []job.Input{
		{Set: "data", Path: "own", Format: "delta", Version: "1", Rows: 15}, same,
		{Set: "data", Path: "own", Format: "delta", Version: "2", Rows: 15}, same,
	})
}
