// Package delta reads the log of a Delta Lake table, as PROTOCOL.md of github.com/delta-io/delta describes it.
//
// The log is a folder of commits, one for each version, and of checkpoints, each of which sums up all commits to its version.
// A commit is a list of actions, which add and remove data files, or replace the schema or the protocol.
// Read starts at the newest checkpoint that suits, and applies the commits after it.
package delta

import (
	"context"
	"errors"
	"strconv"

	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
)

// Read returns a snapshot of the table in the folder request.Path. It never calls request.Keep from two goroutines at once.
func Read(ctx context.Context, request table.Request) (*table.Snapshot, error) {
	log, err := listLog(ctx, request)
	if err != nil {
		return nil, err
	}
	version, err := log.resolve(ctx, request.AsOf)
	if err != nil {
		return nil, err
	}

	// A checkpoint that cannot be read may just be unfinished. An older start gives the same snapshot, if the log still has one.
	var firstErr error
	for _, start := range log.startsFor(version) {
		snapshot, err := log.snapshot(ctx, start, version)
		if err == nil || !fault.IsInput(err) {
			return snapshot, err
		}
		if firstErr == nil {
			firstErr = err
		}
		if _, tryOlder := errors.AsType[checkpointError](err); !tryOlder {
			break
		}
	}
	return nil, fault.From(firstErr)
}

// checkpointError marks the failure to read a checkpoint.
type checkpointError struct{ error }

func (e checkpointError) Unwrap() error { return e.error }

// snapshot returns the table at a version, from a checkpoint and the commits after it.
func (l *tableLog) snapshot(ctx context.Context, start checkpoint, version int64) (*table.Snapshot, error) {
	head, err := l.readHead(ctx, start)
	if err != nil {
		return nil, checkpointError{err}
	}
	state := newReplay(l.root, head)
	err = l.eachCommit(ctx, start.version+1, version, state.apply)
	if err != nil {
		return nil, err
	}
	if state.protocol == nil || state.metadata == nil {
		return nil, l.refuse("its log is damaged: it has no schema or no protocol up to version %d", version)
	}
	if err := state.protocol.check(); err != nil {
		return nil, l.refuse("%v", err)
	}
	columns, err := parseSchema(state.metadata, state.protocol)
	if err != nil {
		return nil, l.refuse("%v", err)
	}

	chosen := newChooser(l, columns)
	for path, file := range state.added {
		if file != nil {
			chosen.offer(path, file)
		}
	}
	err = l.eachCheckpointFile(ctx, start, head, func(file *fileAction) {
		if path := resolvePath(l.root, file.Path); !state.supersedes(path, file) {
			chosen.offer(path, file)
		}
	})
	if err != nil {
		return nil, checkpointError{err}
	}
	if chosen.err != nil {
		return nil, l.refuse("its log is damaged: %v", chosen.err)
	}
	return &table.Snapshot{
		Version: strconv.FormatInt(version, 10),
		Latest:  strconv.FormatInt(l.latest, 10),
		Columns: columns.columns,
		Files:   chosen.files,
	}, nil
}
