package tasks

import (
	"fmt"
	"strconv"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/internal/train/scoring"
)

// survey is the workers' descriptions of their rows, one for each working member.
type survey []protocol.SurveyReply

// fingerprints identifies the data in a checkpoint. It goes by the values, so that it stays the same when
// files move or are rewritten. rows counts the rows of each set. The keys are part of the checkpoint format.
func (s survey) fingerprints(j trainingJob, spec *modelspec.Spec, rows []int64) map[string]string {
	columns := spec.Roles.Columns()
	if spec.Roles.Group != "" {
		columns = append(columns, spec.Roles.Group)
	}
	// An entry for each feature of very wide data would outweigh the model, so those share one.
	shared := 0
	if features := len(spec.Roles.Features); features > layout.MaxColumns {
		shared = features
	}

	entries := spec.Vocabulary()
	for set := range rows {
		name := j.describeSet(set)
		entries["the row count of "+name] = strconv.FormatInt(rows[set], 10)
		if shared > 0 {
			entries["the features of "+name] = fmt.Sprintf("#%016x", s.combinedFingerprint(set, shared))
		}
		for c := shared; c < len(columns); c++ {
			entries[fmt.Sprintf("column %q of %s", columns[c], name)] = fmt.Sprintf("#%016x", s.columnFingerprint(set, c))
		}
	}
	return entries
}

// columnFingerprint is a sum over rows, and so does not depend on how those are split.
func (s survey) columnFingerprint(set, column int) uint64 {
	var sum uint64
	for _, reply := range s {
		sum += reply.Sets[set].Fingerprints[column]
	}
	return sum
}

// combinedFingerprint identifies the first columns of a set together. Each has an odd factor of its own, so their order counts.
func (s survey) combinedFingerprint(set, columns int) uint64 {
	var sum uint64
	for c := range columns {
		sum += s.columnFingerprint(set, c) * uint64(2*c+1)
	}
	return sum
}

// unseen counts, by column, the validation values of categories that the training rows lack.
func (s survey) unseen() map[string]int64 {
	counts := map[string]int64{}
	for _, reply := range s {
		for _, set := range reply.Sets {
			addCounts(counts, set.Unseen)
		}
	}
	return counts
}

func addCounts(total, more map[string]int64) {
	for name, n := range more {
		total[name] += n
	}
}

func warnOfUnseen(g *group.Group, counts map[string]int64) {
	if warning := scoring.DescribeUnseen(counts); warning != "" {
		g.Warn(warning)
	}
}

// hasMissing tells for each feature whether any training row lacks its value.
func (s survey) hasMissing(features int) []bool {
	hasMissing := make([]bool, features)
	for _, reply := range s {
		for f, n := range reply.Sets[0].Missing {
			hasMissing[f] = hasMissing[f] || n > 0
		}
	}
	return hasMissing
}
