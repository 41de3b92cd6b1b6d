package worker

import (
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/control"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/layout"
	"github.com/xgbrun/xgbrun/partition"
)

// open reads the footers of the job's files.
func (w *worker) open(request control.Open) (inventory control.Inventory) {
	store := w.store
	if w.slot.Confined {
		confinable, ok := store.(interface {
			Confine(roots []string) partition.Store
		})
		if !ok {
			return control.Inventory{Err: fault.Failed("this worker cannot keep to its agent's data roots")}
		}
		store = confinable.Confine(w.slot.Roots)
	}
	for _, paths := range request.Sets {
		frame, err := store.Open(w.ctx, paths)
		if err != nil {
			return control.Inventory{Err: fault.From(err)}
		}
		set := control.Set{Layout: layout.Of(frame)}
		for _, p := range frame {
			info := p.Info()
			set.Partitions = append(set.Partitions, control.Partition{Name: info.Name, Digest: info.Digest, Rows: info.Rows()})
		}
		w.frames, inventory.Sets = append(w.frames, frame), append(inventory.Sets, set)
	}
	return inventory
}

func (w *worker) census(request control.Census) (control.Queries, error) {
	queries, err := dmatrix.FindQueries(w.ctx, w.frames[request.Set], request.Share, request.Column)
	return control.Queries{Queries: queries}, err
}
