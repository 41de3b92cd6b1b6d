package iceberg

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
)

// noSnapshot is the snapshot id of a table that was never written to.
const noSnapshot = -1

// state is a snapshot, which may be nil, and the schema to read it with. A schema can change without a new snapshot.
type state struct {
	snapshot *snapshot
	schema   *schema
}

// version returns what stateAsOf takes to return the same state.
func (s state) version() string {
	switch {
	case s.snapshot == nil:
		return strconv.Itoa(noSnapshot)
	case s.snapshot.SchemaID != nil && *s.snapshot.SchemaID == s.schema.ID:
		return strconv.FormatInt(s.snapshot.ID, 10)
	}
	return fmt.Sprintf("%d/%d", s.snapshot.ID, s.schema.ID)
}

func (m *metadata) stateAsOf(asOf table.AsOf) (state, error) {
	switch {
	case asOf.Version != "":
		return m.stateOfVersion(asOf.Version)
	case !asOf.Time.IsZero():
		return m.stateAt(asOf.Time)
	}
	return m.latest, nil
}

func (m *metadata) stateOfVersion(version string) (state, error) {
	snapshotID, schemaID, namesSchema := strings.Cut(version, "/")
	id, err := strconv.ParseInt(snapshotID, 10, 64)
	found := m.snapshot(id)
	if err != nil || (found == nil && id != noSnapshot) {
		return state{}, fault.Input("the Iceberg table has no snapshot %s, which may have expired; its latest is %s",
			snapshotID, m.latest.version())
	}
	if !namesSchema {
		return m.withOwnSchema(found)
	}
	number, err := strconv.Atoi(schemaID)
	if err != nil || m.schema(number) == nil {
		return state{}, fault.Input("the Iceberg table has no schema %s; give the snapshot id alone to use its own", schemaID)
	}
	return state{snapshot: found, schema: m.schema(number)}, nil
}

// stateAt goes by the log, and not by the snapshots' own times: a snapshot may be of a branch, or have been rolled back to.
func (m *metadata) stateAt(at time.Time) (state, error) {
	if len(m.SnapshotLog) == 0 {
		return state{}, fault.Input("the Iceberg table has no log of its snapshots, so --as-of cannot take a time; give a snapshot id")
	}
	for _, entry := range slices.Backward(m.SnapshotLog) {
		if entry.Millis <= at.UnixMilli() {
			return m.stateOfVersion(strconv.FormatInt(entry.ID, 10))
		}
	}
	return state{}, fault.Input("the Iceberg table has no snapshot as old as %s; its oldest is of %s",
		at.UTC().Format(time.RFC3339Nano), time.UnixMilli(m.SnapshotLog[0].Millis).UTC().Format(time.RFC3339Nano))
}

// withOwnSchema pairs a snapshot with the schema that it was written with. Early writers did not record that.
func (m *metadata) withOwnSchema(s *snapshot) (state, error) {
	if s == nil || s.SchemaID == nil {
		return state{snapshot: s, schema: m.latest.schema}, nil
	}
	own := m.schema(*s.SchemaID)
	if own == nil {
		return state{}, fault.Input("the Iceberg table no longer has the schema of snapshot %d; give --as-of %d/%d to use its current one",
			s.ID, s.ID, m.latest.schema.ID)
	}
	return state{snapshot: s, schema: own}, nil
}
