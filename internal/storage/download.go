package storage

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
)

// objectFile is a File in a bucket.
type objectFile struct {
	store  ObjectStore
	object Object
	// metadata has what was read through OpenMetadata, by its offset.
	metadata map[int64][]byte
}

// objectMatch returns an object as Find reports it.
func objectMatch(store ObjectStore, object Object, base string, named bool) Match {
	f := &objectFile{store: store, object: object, metadata: map[int64][]byte{}}
	return Match{File: f, Path: object.Path, Size: object.Size, Version: f.version(), Base: base, Named: named}
}

func (f *objectFile) version() string { return fmt.Sprint(f.object.Size, " ", f.object.Version) }

func (f *objectFile) Open(ctx context.Context) (Reader, error) {
	return newReader(&download{file: f, ctx: ctx}, f.object.Size, f.version()), nil
}

func (f *objectFile) OpenMetadata(ctx context.Context) (Reader, error) {
	return newReader(&download{file: f, ctx: ctx, isMetadata: true}, f.object.Size, f.version()), nil
}

func (*objectFile) CostlyReads() bool { return true }

// download reads an objectFile for one goroutine.
type download struct {
	file       *objectFile
	ctx        context.Context
	isMetadata bool
	prefetched []fetchedRange
}

type fetchedRange struct {
	Range
	data []byte
}

func (d *download) ReadAt(p []byte, offset int64) (int, error) {
	if kept := d.file.metadata[offset]; len(kept) >= len(p) {
		return copy(p, kept), nil
	}
	for _, r := range d.prefetched {
		if r.From <= offset && offset+int64(len(p)) <= r.To {
			return copy(p, r.data[offset-r.From:]), nil
		}
	}
	if err := d.fetch(p, offset); err != nil {
		return 0, err
	}
	if d.isMetadata {
		d.file.metadata[offset] = slices.Clone(p)
	}
	return len(p), nil
}

func (d *download) fetch(p []byte, offset int64) error {
	return d.file.store.ReadAt(d.ctx, d.file.object, p, offset)
}

func (d *download) prefetch(ranges []Range) error {
	d.prefetched = nil
	for _, r := range ranges {
		if r.From < 0 || r.To < r.From || r.To > d.file.object.Size {
			return io.ErrUnexpectedEOF
		}
	}
	for _, run := range mergeAdjacent(ranges) {
		data := make([]byte, run.To-run.From)
		if err := d.fetch(data, run.From); err != nil {
			return err
		}
		d.prefetched = append(d.prefetched, fetchedRange{Range: run, data: data})
	}
	return nil
}

func (*download) Close() error { return nil }

// mergeAdjacent joins the ranges that touch or overlap.
func mergeAdjacent(ranges []Range) []Range {
	var runs []Range
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b Range) int { return cmp.Compare(a.From, b.From) }) {
		last := len(runs) - 1
		if last >= 0 && r.From <= runs[last].To {
			runs[last].To = max(runs[last].To, r.To)
		} else {
			runs = append(runs, r)
		}
	}
	return runs
}
