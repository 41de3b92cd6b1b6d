package coordinator

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/checkpoint"
	"github.com/xgbrun/xgbrun/internal/control"
	"github.com/xgbrun/xgbrun/internal/cuts"
	"github.com/xgbrun/xgbrun/internal/metric"
	"github.com/xgbrun/xgbrun/internal/parallel"
	"github.com/xgbrun/xgbrun/internal/twin"
	"github.com/xgbrun/xgbrun/job"
)

// scan has the workers read their rows, and agrees on categories and classes between training and validation rows.
func (t *training) scan(plans []control.Plan) ([]control.Survey, error) {
	found, err := ask[control.Found](t.group, t.working, func(i int) any { return plans[i] })
	if err != nil {
		return nil, err
	}
	r := t.recipe
	if err := r.Agree(found, t.rows[0]); err != nil {
		return nil, err
	}
	surveys, err := askAll[control.Survey](t.group, t.working, control.Agreed{
		Features: r.Roles.Features, Classes: r.Classes, Params: r.Params,
		Profiles: t.task.Job.Sketch != job.SketchLibrary, Labels: len(r.Areas()) > 0,
	})
	if err != nil {
		return nil, err
	}
	t.state.Data = t.fingerprint(surveys)
	if resume := t.task.Resume; resume != nil {
		if err := t.refuseChanges(checkpoint.Changes(resume.Data, t.state.Data)); err != nil {
			return nil, err
		}
	}
	unseen := map[string]int64{}
	for _, survey := range surveys {
		for _, set := range survey.Sets {
			addCounts(unseen, set.Unseen)
		}
	}
	t.warnOfUnseen(unseen)
	if len(r.Areas()) > 0 {
		t.collectLabels(surveys)
	}
	return surveys, nil
}

// fingerprint identifies the data by its values, so that it stays the same when files move or are rewritten.
func (t *training) fingerprint(surveys []control.Survey) map[string]string {
	data := map[string]string{}
	columns := t.recipe.Roles.Columns()
	if group := t.recipe.Roles.Group; group != "" {
		columns = append(columns, group)
	}
	for s := range t.sets {
		data["the row count of "+t.describe(s)] = strconv.FormatInt(t.rows[s], 10)
		for c, name := range columns {
			var sum uint64
			for _, survey := range surveys {
				sum += survey.Sets[s].Fingerprints[c]
			}
			data[fmt.Sprintf("column %q of %s", name, t.describe(s))] = fmt.Sprintf("#%016x", sum)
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

func (t *training) collectLabels(surveys []control.Survey) {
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
func (t *training) agreeCuts(surveys []control.Survey) ([][]float32, error) {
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
	// Samples come for a few features at a time, which bounds their memory.
	edges, step := make([][]float32, len(profiles)), max(1, 32*256/maxBin)
	for first := 0; first < len(profiles); first += step {
		draw := control.Draw{First: first}
		for _, profile := range profiles[first:min(first+step, len(profiles))] {
			draw.Rates = append(draw.Rates, profile.Rate(maxBin, weighted))
		}
		samples, err := askAll[control.Sample](t.group, t.working, draw)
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
func (t *training) agreeTwins(surveys []control.Survey, edges [][]float32) []byte {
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
