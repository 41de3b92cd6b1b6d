package coordinator

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/checkpoint"
	"github.com/xgbrun/xgbrun/internal/cuts"
	"github.com/xgbrun/xgbrun/internal/layout"
	"github.com/xgbrun/xgbrun/internal/metric"
	"github.com/xgbrun/xgbrun/internal/parallel"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/twin"
	"github.com/xgbrun/xgbrun/job"
)

// read has the workers read their training rows, and agrees on categories and classes.
func (t *training) read() error {
	found, err := ask[protocol.Found](t.group, t.working, func(i int) any { return t.plans[i] })
	for i := 0; err == nil && i < len(t.recipes); i++ {
		t.recipes[i], err = t.recipes[i].Agree(found, t.rows[0])
	}
	t.recipe = t.recipes[0]
	return err
}

func (t *training) agreed() protocol.Agreed {
	r := t.recipe
	return protocol.Agreed{
		Features: r.Roles.Features, Classes: r.Classes, Params: r.Params,
		Profiles: t.task.Job.Sketch != job.SketchLibrary, Labels: len(r.Areas()) > 0, ByClass: r.Classifies(),
	}
}

// survey has the workers get their validation rows, and describe all sets.
func (t *training) survey() ([]protocol.Survey, error) {
	if t.rule.Share() == 0 {
		return askAll[protocol.Survey](t.group, t.working, t.agreed())
	}
	if err := t.countStrata(); err != nil {
		return nil, err
	}
	return t.holdOut(t.rule)
}

// review checks the rows against the checkpoint, and keeps what the metrics need.
func (t *training) review(surveys []protocol.Survey) error {
	t.state.Data = t.fingerprint(surveys)
	if resume := t.task.Resume; resume != nil {
		if err := t.refuseChanges(checkpoint.Changes(resume.Data, t.state.Data)); err != nil {
			return err
		}
	}
	unseen := map[string]int64{}
	for _, survey := range surveys {
		for _, set := range survey.Sets {
			addCounts(unseen, set.Unseen)
		}
	}
	t.warnOfUnseen(unseen)
	if len(t.recipe.Areas()) > 0 {
		t.collectLabels(surveys)
	}
	return nil
}

// fingerprint identifies the data by its values, so that it stays the same when files move or are rewritten.
func (t *training) fingerprint(surveys []protocol.Survey) map[string]string {
	data := map[string]string{}
	columns := t.recipe.Roles.Columns()
	if group := t.recipe.Roles.Group; group != "" {
		columns = append(columns, group)
	}
	for s := range t.sets {
		data["the row count of "+t.describe(s)] = strconv.FormatInt(t.rows[s], 10)
		var all uint64
		for c, name := range columns {
			var sum uint64
			for _, survey := range surveys {
				sum += survey.Sets[s].Fingerprints[c]
			}
			if features := len(t.recipe.Roles.Features); c >= features || features <= layout.MaxColumns {
				data[fmt.Sprintf("column %q of %s", name, t.describe(s))] = fmt.Sprintf("#%016x", sum)
			} else if all += sum * uint64(2*c+1); c == features-1 { // An entry for each would outweigh the model.
				data["the features of "+t.describe(s)] = fmt.Sprintf("#%016x", all)
			}
		}
	}
	maps.Copy(data, t.recipe.Vocabulary())
	return data
}

func addCounts(total, more map[string]int64) {
	for name, n := range more {
		total[name] += n
	}
}

func (g *group) warnOfUnseen(counts map[string]int64) {
	var total int64
	var columns []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		total, columns = total+counts[name], append(columns, fmt.Sprintf("%d in %q", counts[name], name))
	}
	if total > 0 {
		g.warn("values of categories unseen in training count as missing: %d in all (%s)", total, strings.Join(columns, ", "))
	}
}

func (t *training) collectLabels(surveys []protocol.Survey) {
	t.areas = make([]metric.Areas, len(t.sets)-1)
	for v := range t.areas {
		areas := &t.areas[v]
		areas.Labels = make([][]float32, len(t.recipe.Roles.Fields[cgo.Label]))
		for _, survey := range surveys {
			set := survey.Sets[v+1]
			for target, labels := range set.Labels {
				areas.Labels[target] = append(areas.Labels[target], labels...)
			}
			areas.Weights = append(areas.Weights, set.Weights...)
		}
	}
}

// agreeCuts returns the edges of each feature's bins, or nil if the library is to sketch.
func (t *training) agreeCuts(surveys []protocol.Survey) ([][]float32, error) {
	if t.task.Job.Sketch == job.SketchLibrary {
		return nil, nil
	}
	maxBin, weighted := t.recipe.Params.MaxBin(), t.task.Job.Weight != ""
	profiles := make([]cuts.Profile, len(t.recipe.Roles.Features))
	for _, survey := range surveys {
		for f, profile := range survey.Profiles {
			profiles[f] = profiles[f].Merge(profile, maxBin)
		}
	}
	edges := make([][]float32, len(profiles))
	for first, next := 0, 0; first < len(profiles); first = next {
		// Samples come for a few features at a time, which bounds their memory.
		draw := protocol.Draw{First: first}
		for bins := 0; next < len(profiles) && bins < 16*256; next++ {
			rate := profiles[next].Rate(maxBin, weighted)
			if draw.Rates = append(draw.Rates, rate); rate > 0 {
				bins += maxBin
			}
		}
		samples, err := askAll[protocol.Sample](t.group, t.working, draw)
		if err != nil {
			return nil, err
		}
		parallel.For(len(draw.Rates), len(t.members[0].Allotment.CPUs), func(i int) {
			parts := make([][]float32, len(samples))
			for w, sample := range samples {
				parts[w] = sample.Values[i]
			}
			edges[first+i] = cuts.Edges(profiles[first+i], parts, maxBin)
		})
	}
	return edges, nil
}

// agreeTwins settles the twins, and returns the model to go on from as the workers are to load it.
func (t *training) agreeTwins(surveys []protocol.Survey, edges [][]float32) []byte {
	t.twins = twin.Set{}
	model := t.recipe.InitialModel()
	if t.task.Resume != nil {
		model = t.task.Resume.Model // It starts with the initial one, so every attempt decides alike.
	}
	if edges == nil || t.exposed || !t.recipe.Params.TreatsFeaturesAlike() {
		return model
	}
	incomplete := make([]bool, len(edges))
	for _, survey := range surveys {
		for f, n := range survey.Sets[0].Missing {
			incomplete[f] = incomplete[f] || n > 0
		}
	}
	twins := twin.Choose(t.recipe.Roles.Features, incomplete, edges)
	if model != nil {
		wide, fits := twins.Widen(model)
		if !fits {
			return model
		}
		model = wide
	}
	t.twins = twins
	return model
}
