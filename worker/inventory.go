package worker

import (
	"context"
	"encoding/json"
	"io"
	"maps"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/layout"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/partition"
)

// skim leaves errors for open to find.
func (w *worker) skim(request protocol.Skim) protocol.Skimmed {
	skimmed := protocol.Skimmed{Surveys: map[string][]byte{}}
	sets, _ := w.rows.Sets(w.ctx)
	store, _ := w.store(nil)
	if texts, ok := store.(textStore); ok {
		for i, set := range sets { // Sets of one file each go to different workers.
			maps.Copy(skimmed.Surveys, texts.Survey(w.ctx, set.Paths, (request.Part+i*(request.Parts-1))%request.Parts, request.Parts))
		}
	}
	return skimmed
}

// open reads the footers of the job's files, and learns of the driver's frames.
func (w *worker) open(surveys map[string][]byte) (inventory protocol.Inventory) {
	sets, err := w.rows.Sets(w.ctx)
	if err != nil {
		return protocol.Inventory{Err: fault.From(err)}
	}
	for _, source := range sets {
		frame := source.Frame
		if len(source.Paths) > 0 {
			if frame, err = w.openFiles(source.Paths, surveys); err != nil {
				return protocol.Inventory{Err: fault.From(err)}
			}
		}
		frame = dmatrix.Flatten(w.ctx, frame)
		set := protocol.Set{Layout: layout.Of(frame)}
		for _, p := range frame {
			info := p.Info()
			set.Partitions = append(set.Partitions, protocol.Partition{Name: info.Name, Digest: info.Digest, Rows: info.Rows()})
		}
		w.frames, inventory.Sets = append(w.frames, frame), append(inventory.Sets, set)
	}
	return inventory
}

// readAsText undoes the types that were guessed for some columns.
func (w *worker) readAsText(names map[string]bool) {
	for _, frame := range w.frames {
		for i, p := range frame {
			frame[i] = layout.AsText(p, names)
		}
	}
}

// textStore is a store that reads text files, as files.Store does.
type textStore interface {
	WithText(format partition.TextFormat, surveys map[string][]byte) partition.Store
	Survey(ctx context.Context, paths []string, part, parts int) map[string][]byte
}

func (w *worker) openFiles(paths []string, surveys map[string][]byte) (partition.Frame, error) {
	store, err := w.store(surveys)
	if err != nil {
		return nil, err
	}
	return store.Open(w.ctx, paths)
}

// store returns the program's store, as the job and the agent want it.
func (w *worker) store(surveys map[string][]byte) (partition.Store, error) {
	store := w.config.Store
	if texts, ok := store.(textStore); ok {
		var format partition.TextFormat
		if err := json.Unmarshal(w.order.Text, &format); err != nil {
			return nil, err
		}
		store = texts.WithText(format, surveys)
	}
	if w.slot.Confined {
		confinable, ok := store.(interface {
			Confine(roots []string) partition.Store
		})
		if !ok {
			return nil, fault.Failed("this worker cannot keep to its agent's data roots")
		}
		store = confinable.Confine(w.slot.Roots)
	}
	return store, nil
}

// noStore is the Store of a program that has none.
type noStore struct{}

var errNoStore = fault.Input("the workers' program cannot read or write files; give worker.Main a Store, such as files.Store{}")

func (noStore) Open(context.Context, []string) (partition.Frame, error) { return nil, errNoStore }

func (noStore) NewWriter(io.Writer, string, *arrow.Schema) (partition.Writer, error) {
	return nil, errNoStore
}

func (w *worker) census(request protocol.Census) (protocol.Queries, error) {
	queries, err := dmatrix.FindQueries(w.ctx, w.frames[request.Set], request.Share, request.Column)
	return protocol.Queries{Queries: queries}, err
}
