package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/cluster/driver"
	"github.com/xgbrun/xgbrun/internal/data/parts"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// partitionsForParts gives 9 parts.
var partitionsForParts = []int64{700, 0, 5, 1500}

// writeParts makes each row's number its prediction.
func (w *worker) writeParts(request protocol.WritePartsRequest) (reply protocol.WritePartsReply, err error) {
	rows := w.rowsOf(request.Scoring.Share)
	for _, part := range request.Parts {
		w.compute(roundTime)
		if w.ctx.Err() != nil {
			return reply, w.ctx.Err()
		}
		part.Files = []string{strconv.Itoa(part.Number)}
		w.world.mu.Lock()
		w.world.written[part.Files[0]] = rows[:part.Rows]
		w.world.partsWritten++
		w.world.mu.Unlock()
		rows = rows[part.Rows:]
		w.session.ReportPart(part)
		reply.Parts = append(reply.Parts, part)
	}
	return reply, nil
}

// folderTask is for the next attempt. Under a scheduler that has a new driver, which knows of no parts.
func (f *frontEnd) folderTask() protocol.Predict {
	if f.finished == nil || f.world.job.scheduled {
		f.finished = map[int]parts.Part{}
	}
	return protocol.Predict{Folder: &parts.Target{Folder: "/scores/"}, Finished: slices.Collect(maps.Values(f.finished))}
}

// partKeeper returns a driver's Outputs.Part.
func (f *frontEnd) partKeeper(mode driver.Mode) func(parts.Part) error {
	if rank, scheduled := mode.(driver.OneRank); scheduled && rank.Index > 0 {
		return func(parts.Part) error { return nil }
	}
	return func(part parts.Part) error {
		if _, had := f.finished[part.Number]; had {
			return fmt.Errorf("part %d was finished, and is written again", part.Number)
		}
		f.finished[part.Number] = part
		return nil
	}
}

// readFolder reads the parts that the driver knows of, in their order.
func (f *frontEnd) readFolder(done protocol.Done) error {
	for _, part := range done.Parts {
		f.finished[part.Number] = part
	}
	f.world.mu.Lock()
	defer f.world.mu.Unlock()
	f.result.Predictions = nil
	for _, number := range slices.Sorted(maps.Keys(f.finished)) {
		f.result.Predictions = append(f.result.Predictions, f.world.written[f.finished[number].Files[0]]...)
	}
	return nil
}

func allRows(count int64) (rows result) {
	for row := range count {
		rows.Predictions = append(rows.Predictions, row)
	}
	return rows
}

func TestALossCostsOnlyThePartsInProgress(t *testing.T) {
	j := simulatedJob{task: folderTask, hosts: 3, slots: 1, partitions: partitionsForParts}
	undisturbed := simulate(t, j, schedule{})
	expectResult(t, undisturbed, allRows(2205))
	for _, kind := range []faultKind{kill, freeze} {
		for victim := range 3 {
			// Each worker is then at its third and last part.
			f := &injection{kind: kind, victim: hostName(victim), after: undisturbed.lastAnswer[hostName(victim)] - roundTime/2}
			o := simulate(t, j, schedule{faults: [][]*injection{{f}}})
			expectResult(t, o, allRows(2205))
			if len(o.losses) != 1 || undisturbed.partsWritten != 9 || o.partsWritten > 9+3 {
				t.Errorf("with the fault %v, %d parts were written, and the losses are %v", f, o.partsWritten, o.losses)
			}
		}
	}
}

func TestEachFinishedPartRenewsTheRestarts(t *testing.T) {
	j := simulatedJob{task: folderTask, hosts: 1, slots: 1, partitions: []int64{100_000}}
	end := simulate(t, j, schedule{}).lastAnswer[hostName(0)]
	s := schedule{policy: &job.Cluster{}}
	for range job.DefaultMaxRestarts + 2 { // Of 16 parts, each attempt gets one done.
		s.faults = append(s.faults, []*injection{{kind: kill, victim: hostName(0), after: end - 15*roundTime + time.Millisecond}})
	}
	o := simulate(t, j, s)
	expectResult(t, o, allRows(100_000))
	if len(o.losses) != len(s.faults) {
		t.Errorf("the losses are %v", o.losses)
	}
}
