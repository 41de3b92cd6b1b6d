package worker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"

	"github.com/xgbrun/xgbrun/internal/data/frames"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/partition"
)

// source is where the rows of a set are.
type source struct {
	frames.Input
	// store opens the Paths, if there are any. It keeps to the files of pin, if it is a pinningStore.
	store partition.Store
	pin   []byte
	files int
}

// pinningStore is a store that can keep to the files that it has once listed, as files.Store does.
type pinningStore interface {
	Pin(ctx context.Context, paths []string) (pinned partition.Store, pin []byte, count int, err error)
	Recall(ctx context.Context, pin []byte) (partition.Store, error)
}

// list settles which files each set has, and learns of the driver's frames.
func (w *worker) list(request protocol.ListRequest) (reply protocol.ListReply, err error) {
	w.session.WatchReads(request.Worker)
	if w.sources == nil || request.Recall != nil {
		w.opened = nil
		if w.sources, err = w.findSources(request); err != nil {
			return protocol.ListReply{Err: fault.From(err), Missing: errors.Is(err, fs.ErrNotExist)}, nil
		}
	}
	sum := sha256.New()
	for set, s := range w.sources {
		sum.Write(fmt.Appendf(nil, "%d ", len(s.pin)))
		sum.Write(s.pin)
		reply.Files += s.files
		if request.SendPins && s.pin != nil {
			if reply.Pins == nil {
				reply.Pins = make(protocol.Pins, len(w.sources))
			}
			reply.Pins[set] = s.pin
		}
	}
	reply.Checksum = string(sum.Sum(nil))
	return reply, nil
}

// findSources lists the files of each set, or finds those of earlier pins again.
func (w *worker) findSources(request protocol.ListRequest) ([]source, error) {
	earlier := request.Recall
	sets, err := w.session.Sets()
	if err != nil {
		return nil, err
	}
	store, storeErr := w.store(request.Resumed)
	pinner, canPin := store.(pinningStore)
	sources := make([]source, len(sets))
	for i, set := range sets {
		s := source{Input: set, store: store}
		switch {
		case len(set.Paths) == 0:
		case storeErr != nil:
			err = storeErr
		case canPin && earlier != nil:
			s.pin = earlier[i]
			s.store, err = pinner.Recall(w.session.Context(), s.pin)
		case canPin:
			s.store, s.pin, s.files, err = pinner.Pin(w.session.Context(), set.Paths)
		}
		if err != nil {
			return nil, err
		}
		sources[i] = s
	}
	return sources, nil
}
