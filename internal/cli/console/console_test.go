package console

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/job"
)

// expectText compares text with want, whose first line break only serves the layout.
func expectText(t *testing.T, got, want string) {
	t.Helper()
	if diff := cmp.Diff(strings.TrimPrefix(want, "\n"), got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// show returns what a console writes to a file, which is no terminal.
func show(t *testing.T, options Options, events []job.Event) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "stream"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	c := New(file, options)
	for _, event := range events {
		c.Show(event)
	}
	c.Close()
	text, err := os.ReadFile(file.Name())
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func worker(rank int, rows int64, storage job.Storage) *job.Worker {
	placement := job.Placement{Rank: rank, LocalRank: rank, WorldSize: 2, Host: "node-a"}
	return &job.Worker{Placement: placement, Threads: 4, Rows: rows, Storage: storage}
}

var eventfulJob = []job.Event{
	{Kind: job.EventResume, Round: 1},
	{Kind: job.EventWorker, Worker: worker(0, 51, "")},
	{Kind: job.EventWorker, Worker: worker(1, 50, "")},
	{Kind: job.EventStorage, Worker: worker(0, 51, job.StorageMemory), Message: "rank 0 is in memory"},
	{Kind: job.EventStorage, Worker: worker(1, 50, job.StorageMemory), Message: "rank 1 is in memory"},
	{Kind: job.EventWarning, Message: "mind the gap"},
	{Kind: job.EventRound, Round: 2, Metrics: job.Metrics{"valid": {"rmse": 0.5, "mae": 1234.56789}, "test": {"rmse": 2}}},
	{Kind: job.EventCheckpoint, Round: 2},
	{Kind: job.EventRestart, Round: 2, Cause: "rank 1"},
	{Kind: job.EventStorage, Worker: worker(1, 50, job.StorageDisk), Message: "rank 1 is on disk"},
	{Kind: job.EventRound, Round: 3},
	{Kind: job.EventDone},
}

func TestWithoutATerminalEventsArePlainLines(t *testing.T) {
	stderr := show(t, Options{Rounds: 3}, eventfulJob)
	expectText(t, stderr, `
resuming from the checkpoint of round 1
rank  host    node  local  threads  rows
0     node-a  0     0      4        51
1     node-a  0     1      4        50
rank 0 is in memory
warning: mind the gap
round 2/3  test-rmse 2.00000  valid-mae 1234.57  valid-rmse 0.500000
lost rank 1
restarting from the checkpoint of round 2
rank 1 is on disk
round 3/3
`)
}

func TestQuietLeavesWarningsAndLosses(t *testing.T) {
	events := append([]job.Event{
		{Kind: job.EventRestart, Cause: "rank 0"},
	}, eventfulJob...)
	stderr := show(t, Options{Rounds: 3, Quiet: true}, events)
	expectText(t, stderr, `
lost rank 0
starting over
warning: mind the gap
lost rank 1
restarting from the checkpoint of round 2
`)
}

func TestCrossValidationShowsFoldsInPlaceOfRounds(t *testing.T) {
	metrics := job.Metrics{"valid": {"auc": 0.75}}
	stderr := show(t, Options{Rounds: 1, Fits: 2}, []job.Event{
		{Kind: job.EventStorage, Worker: worker(0, 51, job.StorageMemory), Message: "rank 0 is in memory"},
		{Kind: job.EventStorage, Worker: worker(1, 50, job.StorageDisk), Message: "rank 1 is on disk"},
		{Kind: job.EventStorage, Worker: worker(1, 50, job.StorageDisk), Message: "rank 1 is on disk again"},
		{Kind: job.EventRound, Round: 1, Metrics: metrics},
		{Kind: job.EventFold, Round: 1, Metrics: metrics, Message: "fold 1 of 2"},
		{Kind: job.EventRestart, Cause: "rank 1"},
	})
	expectText(t, stderr, `
rank 1 is on disk
fold 1 of 2  round 1  valid-auc 0.750000
lost rank 1
going on with the unfinished fits
`)
}

func TestEachAttemptHasATableOfItsOwn(t *testing.T) {
	alone := worker(0, 0, "")
	alone.WorldSize = 1
	stderr := show(t, Options{}, []job.Event{
		{Kind: job.EventWorker, Worker: worker(0, 51, "")}, // This attempt ends before its second worker is reported.
		{Kind: job.EventWorker, Worker: alone},
	})
	expectText(t, stderr, `
rank  host    node  local  threads
0     node-a  0     0      4
`)
}
