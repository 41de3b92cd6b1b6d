package tasks

import (
	"maps"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// warnOfOverlap warns of validation files that are trained on too, which makes the metrics look better than they are.
// To give the very same files as both sets is how one asks for the training loss, so that gets no warning.
func warnOfOverlap(g *group.Group, inv inventory, j trainingJob) {
	if j.Job.ValidWhere != "" { // The sets share their files, but no row.
		return
	}
	for s := 1; s < len(inv.layouts); s++ {
		var shared []string
		same := true
		for _, p := range inv.pools {
			train, valid := filesWithRows(p.sets[0]), filesWithRows(p.sets[s])
			same = same && maps.Equal(train, valid)
			for i, file := range p.sets[s].Files {
				if train[file] {
					shared = append(shared, p.sets[s].Partitions[i].Name)
				}
			}
		}
		if len(shared) > 0 && !same {
			g.Warnf("%s is trained on: --data also has %s; narrow --data, or hold rows out with --valid-fraction",
				j.describeSet(s), fault.List(shared))
		}
	}
}

func filesWithRows(set protocol.Listing) map[string]bool {
	files := map[string]bool{}
	for i, file := range set.Files {
		if file != "" && set.Partitions[i].Rows > 0 {
			files[file] = true
		}
	}
	return files
}
