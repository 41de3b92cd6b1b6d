package tasks

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// tables returns each Delta or Iceberg table that the job reads. With local data, one path may be several.
func (inv inventory) tables() (tables []table.Origin) {
	for _, p := range inv.pools {
		for _, set := range p.sets {
			for _, origin := range set.Origins {
				isSame := func(other table.Origin) bool { return other.Key == origin.Key && other.Version == origin.Version }
				if origin.Format != "" && !slices.ContainsFunc(tables, isSame) {
					tables = append(tables, origin)
				}
			}
		}
	}
	return tables
}

// versions returns the Tables of a checkpoint. It leaves out a path under which hosts have different versions.
func (inv inventory) versions() map[string]string {
	versions := map[string]string{}
	for _, t := range inv.tables() {
		if _, twice := versions[t.Key]; twice {
			t.Version = ""
		}
		versions[t.Key] = t.Version
	}
	maps.DeleteFunc(versions, func(_, version string) bool { return version == "" })
	return versions
}

// versionsToResume returns the versions of the tables in a task's checkpoint, if that has rounds left to train.
// A job that has finished takes its tables as they are now, so that it cannot pass off an old model for new rows.
func versionsToResume(task protocol.Train) map[string]string {
	if task.Resume == nil || task.Resume.Finished || len(task.Resume.History) >= task.Job.Rounds {
		return nil
	}
	return task.Resume.Tables
}

// checkVersions refuses a choice of versions that has not had its effect, and tells the user which are read.
func checkVersions(g *group.Group, inv inventory) error {
	input, tables := g.Input(), inv.tables()
	var chosenByAsOf, unused []string
	for path := range input.TableVersions {
		if !slices.ContainsFunc(tables, func(t table.Origin) bool { return slices.Contains(t.NamedBy, path) }) {
			unused = append(unused, path)
		}
	}
	for _, t := range tables {
		if len(t.NamedBy) == 0 && !slices.Contains(chosenByAsOf, t.Key) {
			chosenByAsOf = append(chosenByAsOf, t.Key)
		}
	}
	asOf, _ := table.ParseAsOf(input.AsOf) // The workers have parsed it.
	switch {
	case len(unused) > 0:
		return fault.Input("table_versions names %s, which is none of the job's tables", slices.Min(unused))
	case input.AsOf != "" && len(tables) == 0:
		return fault.Input("--as-of needs a Delta or Iceberg table, and the job reads none")
	case asOf.Version != "" && len(chosenByAsOf) > 1:
		return fault.Input("--as-of %s can be the version of only one table, and the job reads %s; "+
			"give a time, or table_versions in a job file", asOf.Version, fault.List(chosenByAsOf))
	}

	for _, t := range tables {
		if t.Resumed && t.Version != t.Latest && !g.Restarted() {
			g.Warnf("%s is at version %s by now, but the job goes on with version %s, which its checkpoint was trained on; "+
				"use an empty folder to train on the table as it is", t.Path, t.Latest, t.Version)
		} else {
			g.Notef("%s is read at version %s", t.Path, t.Version)
		}
	}
	return nil
}

// movedTable describes a table that a job reads at another version than its checkpoint has, or returns "".
func movedTable(stored, current map[string]string) string {
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		if now, isRead := current[key]; isRead && now != stored[key] {
			return fmt.Sprintf("it was trained on version %s of %s, and the job reads version %s", stored[key], key, now)
		}
	}
	return ""
}

// inputs returns those of the job's lineage. valid names the sets after the first.
func (inv inventory) inputs(valid []job.Data) (inputs []job.Input) {
	for set := range inv.layouts {
		name := "data"
		if set > 0 {
			name = valid[set-1].Name
		}
		if inv.pools[0].sets[set].Origins == nil {
			inputs = append(inputs, job.Input{Set: name, Format: "frame", Rows: inv.rows(set)})
			continue
		}
		for _, p := range inv.pools {
			partitions := p.sets[set].Partitions
			for _, origin := range p.sets[set].Origins {
				inputs = append(inputs, inputOf(name, origin, partitions[:origin.Partitions]))
				partitions = partitions[origin.Partitions:]
			}
		}
	}
	return inputs
}

func inputOf(set string, origin table.Origin, partitions []protocol.Partition) job.Input {
	input := job.Input{Set: set, Path: origin.Path, Format: cmp.Or(origin.Format, "files"), Version: origin.Version}
	sum := sha256.New()
	for _, file := range partitions {
		input.Rows += file.Rows
		if file.Rows > 0 {
			sum.Write(fmt.Appendf(nil, "%q\n", file.Digest))
		}
	}
	if origin.Format == "" {
		input.Version = fmt.Sprintf("%x", sum.Sum(nil)[:16])
	}
	return input
}
