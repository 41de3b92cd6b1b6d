package worker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/missing"
	"github.com/xgbrun/xgbrun/internal/data/subset"
	"github.com/xgbrun/xgbrun/internal/data/table"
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

// open makes partitions of the rows that the job selects. It reads the footers of the files that no worker has described,
// and counts the rows that no worker has counted.
func (w *worker) open(request protocol.OpenRequest) (reply protocol.OpenReply, err error) {
	ctx := w.session.Context()
	if err := w.openSets(request.Skimmed); err != nil {
		return protocol.OpenReply{Err: fault.From(err)}, nil
	}
	frames, err := applyFilters(ctx, w.opened, request.Counts)
	if err != nil {
		return protocol.OpenReply{Err: fault.From(err)}, nil
	}
	w.frames = nil
	for i, frame := range frames {
		frame = dmatrix.FlattenExcept(ctx, frame, w.session.Order().Columns.UnusedLists(frame))
		w.frames = append(w.frames, frame)
		if !request.ChecksumOnly {
			reply.Sets = append(reply.Sets, listingOf(ctx, frame, w.opened[i]))
		}
	}
	reply.Checksum = checksumOf(w.frames)
	return reply, nil
}

// openedSet is the partitions of a set, with all their rows.
type openedSet struct {
	frame    partition.Frame
	areFiles bool
	origins  []table.Origin
	// selectors has one for each partition, if the job has a filter. That of a partition without rows is nil.
	selectors []*subset.Selector
}

// openSets fills w.opened, unless that has been done.
func (w *worker) openSets(surveys map[string][]byte) (err error) {
	if w.opened != nil {
		return nil
	}
	input := w.session.Order().Input
	sets := make([]openedSet, len(w.sources))
	for i, source := range w.sources {
		set := openedSet{frame: source.Frame, areFiles: len(source.Paths) > 0}
		if set.areFiles {
			if set.frame, set.origins, err = w.openFiles(source, surveys); err != nil {
				return err
			}
		}
		set.frame = withAllFields(set.frame, input)
		sets[i] = set
	}
	w.opened, err = withFilters(sets, input)
	return err
}

// withAllFields gives each partition the fields of its structs as columns and, if the job allows that, those that it lacks.
func withAllFields(frame partition.Frame, input protocol.Input) partition.Frame {
	frame = slices.Clone(frame)
	for i, p := range frame {
		frame[i] = layout.WithFields(p)
	}
	if input.AllowMissingColumns {
		return missing.WithAllColumns(frame)
	}
	return frame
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

func listingOf(ctx context.Context, frame partition.Frame, opened openedSet) protocol.Listing {
	set := protocol.Listing{Layout: layout.Of(frame), TextBytes: map[string]int64{}, Files: make([]string, len(frame))}
	set.Origins = opened.origins
	if opened.selectors != nil {
		set.Layout.TypeNullsAs(layout.Of(opened.frame))
	}
	for i, p := range frame {
		info := p.Info()
		set.Partitions = append(set.Partitions, protocol.Partition{Name: info.Name, Digest: info.Digest, Rows: info.Rows()})
		for name, bytes := range info.TextBytes {
			set.TextBytes[name] += bytes
		}
		if opened.areFiles {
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
