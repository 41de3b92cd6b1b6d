package delta

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
)

// resolve returns the version that asOf selects.
func (l *tableLog) resolve(ctx context.Context, asOf table.AsOf) (int64, error) {
	if !asOf.Time.IsZero() {
		return l.versionAt(ctx, asOf.Time)
	}
	if asOf.Version == "" {
		return l.latest, nil
	}
	version, err := strconv.ParseInt(asOf.Version, 10, 64)
	if err != nil || version < l.oldest() || version > l.latest {
		return 0, fault.File(l.root, "", "this Delta table has no version %s; its log has the versions %d to %d",
			asOf.Version, l.oldest(), l.latest)
	}
	return version, nil
}

// oldest returns the first version that can still be read. Writers remove old commits once a checkpoint covers them.
func (l *tableLog) oldest() int64 {
	starts := l.startsFor(l.latest)
	return max(starts[len(starts)-1].version, 0)
}

// versionAt returns the version that was the latest at a time. Writers' clocks may disagree, so
// a commit counts as made at least a millisecond after the one before it.
func (l *tableLog) versionAt(ctx context.Context, at time.Time) (int64, error) {
	first := l.oldest()
	if !slices.Contains(l.commits, first) { // A checkpoint does not tell when its version was made.
		first++
	}
	if first > l.latest {
		return 0, fault.File(l.root, "", "the log of this Delta table tells no times; give --as-of its version, %d", l.latest)
	}

	var found int64
	var previous time.Time
	err := l.eachCommit(ctx, first, l.latest, func(version int64, actions []action) error {
		made, known := commitTime(actions)
		if !known {
			return fault.File(l.root, "",
				"version %d of this Delta table does not tell when it was made; give --as-of a version from %d to %d",
				version, l.oldest(), l.latest)
		}
		if !made.After(previous) {
			made = previous.Add(time.Millisecond)
		}
		previous = made
		if !made.After(at) {
			found = version
			return nil
		}
		if version > first {
			return errEnough
		}
		return fault.File(l.root, "", "this Delta table has no version as of %s; its log has the versions %d to %d, and starts at %s",
			at.UTC().Format(time.RFC3339Nano), l.oldest(), l.latest, made.UTC().Format(time.RFC3339Nano))
	})
	if err != nil && !errors.Is(err, errEnough) {
		return 0, err
	}
	return found, nil
}

// commitTime returns a commit's in-commit timestamp, or else the time that its writer noted.
// For the second case the protocol names the time of the commit's file, which changes when a table is copied.
func commitTime(actions []action) (_ time.Time, known bool) {
	for _, a := range actions {
		var info struct{ InCommitTimestamp, Timestamp *int64 }
		if json.Unmarshal(a.CommitInfo, &info) != nil {
			continue
		}
		if info.InCommitTimestamp != nil {
			return time.UnixMilli(*info.InCommitTimestamp), true
		}
		if info.Timestamp != nil {
			return time.UnixMilli(*info.Timestamp), true
		}
	}
	return time.Time{}, false
}
