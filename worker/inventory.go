package worker

import (
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/control"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/layout"
	"github.com/xgbrun/xgbrun/partition"
)

// open reads the footers of the job's files, and learns of the driver's frames.
func (w *worker) open() (inventory control.Inventory) {
	sets, err := w.rows.Sets(w.ctx)
	if err != nil {
		return control.Inventory{Err: fault.From(err)}
	}
	for _, source := range sets {
		frame := source.Frame
		if len(source.Paths) > 0 {
			if frame, err = w.openFiles(source.Paths); err != nil {
				return control.Inventory{Err: fault.From(err)}
			}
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

func (w *worker) openFiles(paths []string) (partition.Frame, error) {
	store := w.config.Store
	if w.slot.Confined {
		confinable, ok := store.(interface {
			Confine(roots []string) partition.Store
		})
		if !ok {
			return nil, fault.Failed("this worker cannot keep to its agent's data roots")
		}
		store = confinable.Confine(w.slot.Roots)
	}
	return store.Open(w.ctx, paths)
}

// noStore is the Store of a program that has none.
type noStore struct{}

var errNoStore = fault.Input("the workers' program cannot read or write files; give worker.Main a Store, such as files.Store{}")

func (noStore) Open(context.Context, []string) (partition.Frame, error) { return nil, errNoStore }

func (noStore) NewWriter(io.Writer, string, *arrow.Schema) (partition.Writer, error) {
	return nil, errNoStore
}

func (w *worker) census(request control.Census) (control.Queries, error) {
	queries, err := dmatrix.FindQueries(w.ctx, w.frames[request.Set], request.Share, request.Column)
	return control.Queries{Queries: queries}, err
}
