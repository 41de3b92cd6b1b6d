package frames

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"golang.org/x/sys/unix"

	"github.com/xgbrun/xgbrun/internal/data/sample"
	"github.com/xgbrun/xgbrun/job"
)

func TestAWorkerMapsTheScratchFileOnlyIfItIsTheDrivers(t *testing.T) {
	dir := t.TempDir()
	otherFile, pipe := filepath.Join(dir, "other"), filepath.Join(dir, "pipe")
	if err := os.WriteFile(otherFile, make([]byte, 1<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := unix.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	// What the path leads to on the worker's machine. If it is empty, that is the driver's.
	for _, path := range []string{"", otherFile, pipe, filepath.Join(dir, "nothing")} {
		ids, fetched := readSpilledIDs(t, path, 7, 12)
		if want := []int64{7, 8, 9, 10, 11}; !slices.Equal(ids, want) {
			t.Errorf("with the path %q, got the ids %v, want %v", path, ids, want)
		}
		if fetched != (path != "") {
			t.Errorf("with the path %q, the driver was asked for the rows: %v", path, fetched)
		}
	}
}

// readSpilledIDs reads some of 20 rows as a worker does, and reports whether it has asked the driver for them.
func readSpilledIDs(t *testing.T, path string, start, end int64) (ids []int64, fetched bool) {
	t.Helper()
	batches := []arrow.RecordBatch{sample.Batch(memory.DefaultAllocator, 0, 10), sample.Batch(memory.DefaultAllocator, 10, 20)}
	reader, err := array.NewRecordReader(batches[0].Schema(), batches)
	if err != nil {
		t.Fatal(err)
	}
	source, release := Gather(t.Context(), []job.Data{{Readers: []array.RecordReader{reader}}}, t.TempDir())
	defer release()
	held, err := source(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if path != "" {
		held[0].Frame[0].(spilled).location.Path = path
	}

	client, server := connect(t.Context(), source, func(message any) {
		_, isFetch := message.(fetch)
		fetched = fetched || isFetch
	})
	defer server.Wait()
	sets, err := client.Sets(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for batch, err := range sets[0].Frame[0].Read(t.Context(), []string{"id"}, start, end) {
		if err != nil {
			t.Fatal(err)
		}
		ids = append(ids, batch.Column(0).(*array.Int64).Int64Values()...)
	}
	return ids, fetched
}

// connect returns a client and the server that answers it. asked sees each message of the client.
func connect(ctx context.Context, source Source, asked func(message any)) (client *Client, server *Server) {
	server = NewServer(source, func(message any) error {
		if m, ok := message.(chunk); ok {
			m.Data = slices.Clone(m.Data)
			message = m
		}
		client.Handle(message)
		return nil
	})
	client = NewClient(func(message any) error {
		asked(message)
		server.Handle(ctx, message)
		return nil
	})
	return client, server
}
