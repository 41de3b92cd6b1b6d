package worker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/partition"
)

// skim describes this worker's part of the job's files. It leaves errors for open to find.
func (w *worker) skim(request protocol.SkimRequest) (protocol.SkimReply, error) {
	reply := protocol.SkimReply{Files: map[string][]byte{}}
	for i, set := range w.sources {
		surveyor, canSurvey := set.store.(surveyingStore)
		if !canSurvey || len(set.Paths) == 0 {
			continue
		}
		// Each set shifts the parts by one, so that sets of one file each go to different workers.
		part := (request.Part + i*(request.Parts-1)) % request.Parts
		maps.Copy(reply.Files, surveyor.Survey(w.session.Context(), set.Paths, part, request.Parts))
	}
	return reply, nil
}

// open makes partitions of the job's files. It reads the footers of those that no worker has described.
func (w *worker) open(request protocol.OpenRequest) (reply protocol.OpenReply, err error) {
	w.frames = nil
	for _, set := range w.sources {
		frame := set.Frame
		if len(set.Paths) > 0 {
			if frame, err = w.openFiles(set, request.Skimmed); err != nil {
				return protocol.OpenReply{Err: fault.From(err)}, nil
			}
		}
		frame = dmatrix.Flatten(w.session.Context(), frame)
		w.frames = append(w.frames, frame)
		if !request.ChecksumOnly {
			reply.Sets = append(reply.Sets, listingOf(w.session.Context(), frame, len(set.Paths) > 0))
		}
	}
	reply.Checksum = checksumOf(w.frames)
	return reply, nil
}

// checksumOf covers all that a protocol.Partition says, for each partition of each set.
func checksumOf(sets []partition.Frame) string {
	sum := sha256.New()
	for set, frame := range sets {
		for _, p := range frame {
			info := p.Info()
			sum.Write(fmt.Appendf(nil, "%d %q %q %d\n", set, info.Name, info.Digest, info.Rows()))
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func listingOf(ctx context.Context, frame partition.Frame, areFiles bool) protocol.Listing {
	set := protocol.Listing{Layout: layout.Of(frame), TextBytes: map[string]int64{}, Files: make([]string, len(frame))}
	for i, p := range frame {
		info := p.Info()
		set.Partitions = append(set.Partitions, protocol.Partition{Name: info.Name, Digest: info.Digest, Rows: info.Rows()})
		for name, bytes := range info.TextBytes {
			set.TextBytes[name] += bytes
		}
		if areFiles {
			set.Files[i] = storage.Resolve(ctx, info.Name)
		}
	}
	return set
}

// census lists the queries in a share of a set.
func (w *worker) census(request protocol.CensusRequest) (protocol.Queries, error) {
	queries, err := dmatrix.FindQueries(w.session.Context(), w.frames[request.Set], request.Share, request.Column)
	return protocol.Queries(queries), err
}

// retype tells the text files how their columns are to be read.
func (w *worker) retype(reading layout.Reading) {
	for _, frame := range w.frames {
		for i, p := range frame {
			frame[i] = layout.Retype(p, reading)
		}
	}
}

// surveyingStore is a store that reads text files, and lets workers divide the describing of files, as files.Store does.
type surveyingStore interface {
	WithText(format partition.TextFormat, surveys map[string][]byte) partition.Store
	Survey(ctx context.Context, paths []string, part, parts int) map[string][]byte
}

func (w *worker) openFiles(set source, surveys map[string][]byte) (partition.Frame, error) {
	store, err := w.withText(set.store, surveys)
	if err != nil {
		return nil, err
	}
	return store.Open(w.session.Context(), set.Paths)
}

// withText tells a store that reads text files how they are written, and what other workers have found in them.
func (w *worker) withText(store partition.Store, surveys map[string][]byte) (partition.Store, error) {
	texts, ok := store.(surveyingStore)
	if !ok {
		return store, nil
	}
	format, err := w.textFormat()
	if err != nil {
		return nil, err
	}
	return texts.WithText(format, surveys), nil
}

// textFormat returns how the job's text files are written, and what means missing in any format.
func (w *worker) textFormat() (format partition.TextFormat, err error) {
	if encoded := w.session.Order().Text; encoded != nil {
		err = json.Unmarshal(encoded, &format)
	}
	return format, err
}

// store returns the program's store, set to the job's options and confined to the agent's data roots.
func (w *worker) store() (partition.Store, error) {
	store, err := w.withText(w.config.Store, nil)
	if err != nil {
		return nil, err
	}
	if lister, ok := store.(interface {
		WithListing(plainFiles bool, warn func(string)) partition.Store
	}); ok {
		store = lister.WithListing(w.session.Order().PlainFiles, w.session.Warn)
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
