package worker

import (
	"runtime/debug"
	"strconv"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/objective"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/scratch"
	"github.com/xgbrun/xgbrun/internal/train/library"
	"github.com/xgbrun/xgbrun/job"
)

// build joins the ring, turns the spools into matrices, and makes the booster.
func (t *trainer) build(build protocol.Build) (err error) {
	defer t.meter.book("build")
	p, train := build.Params.ForLocalRank(t.plan.Worker.LocalRank), t.sets[0]
	if err := t.settleStorage(build); err != nil {
		return err
	}
	features := build.Twins.Extend(train.Features)
	var ref *cgo.Matrix
	if edges := build.Twins.Edges(build.Edges); edges != nil {
		for _, twin := range build.Twins.Twins { // It has one more bin, for its missing values.
			p = p.With("max_bin", strconv.Itoa(max(p.MaxBin(), len(edges[twin.Feature]))))
		}
		if ref, err = dmatrix.Reference(t.library, features, edges, p.MaxBin()); err != nil {
			return err
		}
		defer ref.Close()
	}
	if build.Ticket != nil {
		if err := t.joinRing(t.library, *build.Ticket); err != nil {
			return err
		}
	}
	if build.Model == nil && p.Values["base_score"] == "" && (ref != nil || build.Ticket != nil || build.CustomObjective != "") {
		score, err := objective.BaseScore(p, &objective.Rows{Labels: train.field(cgo.Label), Weights: train.weights(), Sum: t.library.Sum})
		if err != nil {
			return err
		}
		p = p.With("base_score", score)
	}
	for i, s := range t.sets {
		if (i == 0 && build.CustomObjective != "") || (i > 0 && len(build.CustomMetrics) > 0) {
			s.truth = s.copyTruth()
		}
	}
	matrices, err := t.buildMatrices(build, p.MaxBin(), ref)
	if err != nil {
		return err
	}

	if t.booster, err = t.library.NewBooster(matrices...); err != nil {
		return err
	}
	if build.Model != nil {
		if err := t.booster.Load(build.Model); err != nil {
			return err
		}
	}
	if t.model, err = t.booster.Configure(library.Arguments(p, t.plan.Worker.Threads)...); err != nil {
		return err
	}
	return t.booster.SetFeatures(features)
}

func (w *worker) joinRing(library *cgo.Thread, ticket protocol.Ticket) error {
	group, err := w.takeTicket(ticket)
	if err != nil {
		return err
	}
	return library.Join(group)
}

// buildMatrices releases each spool as soon as its matrix stands.
func (t *trainer) buildMatrices(build protocol.Build, maxBin int, ref *cgo.Matrix) (matrices []*cgo.Matrix, err error) {
	for _, s := range t.sets {
		s.dice, s.columns, s.selection, s.rows, s.Twins = nil, nil, dmatrix.Selection{}, s.Spool.Rows(), build.Twins
	}
	debug.FreeOSMemory()
	if train := t.sets[0]; ref != nil {
		if train.Bin(build.Edges, t.plan.Worker.Threads); build.Reorder {
			train.Order(t.plan.Worker.Threads)
			debug.FreeOSMemory()
		}
	}
	defer debug.FreeOSMemory()
	debug.SetGCPercent(100)
	for i, s := range t.sets {
		if t.storage == job.StorageExternal {
			f := t.footprint
			bytes, shape := f.PagedQuantile(), f.Train
			if i > 0 {
				bytes, shape = f.Plain(f.Valid[i-1]), f.Valid[i-1]
			}
			s.PageRows = f.PageRows(shape)
			if s.Pages, err = scratch.NewAlias(t.slot.Folder, t.scratchDir(), bytes); err != nil {
				return nil, err
			}
		}
		if i == 0 {
			s.matrix, err = s.Quantile(t.library, maxBin, ref)
		} else {
			s.matrix, err = s.Plain(t.library)
		}
		if err != nil {
			return nil, err
		}
		s.Spool.Close()
		matrices = append(matrices, s.matrix)
	}
	return matrices, nil
}
