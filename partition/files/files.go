// Package files reads Parquet, Arrow IPC, CSV and LIBSVM files, and Delta and Iceberg tables, as partitions, from disks
// and from buckets. It also writes files.
//
// It is the only public package that links a Parquet reader, since those of two
// Arrow versions cannot share a binary.
package files

import (
	"context"
	"errors"
	"io/fs"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/xgbrun/xgbrun/internal/data/subset"
	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/data/text"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// Store is the file system, as a partition.Store.
type Store struct {
	confined bool
	roots    []string
	format   partition.TextFormat
	surveys  Surveys
	// footers is shared by the stores that derive from one result of WithText. Without it, each Open has its own.
	footers *footerCache
	// plainFiles and warn are as WithListing takes them.
	plainFiles bool
	warn       func(string)
	// choice is as WithChoice takes it. firstVersions has, by its table.Key, the version at which a table was first read.
	choice        table.Choice
	firstVersions map[string]string
	// pinned, if set, has the files that the store keeps to; see Pin.
	pinned *listing
}

// Confine returns a store that reads only under the given folders, wherever links point.
func (s Store) Confine(roots []string) partition.Store {
	s.confined, s.roots = true, roots
	return s
}

// described is a listed file, and the partition that it is or the reason why it is none.
type described struct {
	listedFile
	partition partition.Partition
	err       error
	// undeleted is set if its table has deleted some of its rows. undeletedRows then counts the others, in each block.
	undeleted     *subset.Selector
	undeletedRows []int64
}

// describeAll describes several files at once. It fails only if the context ends.
func (s Store) describeAll(ctx context.Context, listed []*listedFile) ([]described, error) {
	if s.footers == nil {
		s.footers = newFooterCache()
	}
	known := newSurveyReader(s.surveys)
	files := make([]described, len(listed))
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i := range listed {
		f := &files[i]
		f.listedFile = *listed[i]
		match := f.match
		match.Named = match.Named || namedAsDocument(match) // It may be text, whatever its extension.
		group.Go(func() error {
			if ctx.Err() == nil {
				f.partition, f.err = s.describe(ctx, match, known)
			}
			if ctx.Err() == nil && f.err == nil && f.inTable != nil {
				f.err = f.applyDeletes(ctx, known)
			}
			return ctx.Err()
		})
	}
	return files, group.Wait()
}

// applyDeletes counts the rows that a table has left in one of its files, unless a survey has.
func (f *described) applyDeletes(ctx context.Context, known *surveyReader) (err error) {
	info := f.partition.Info()
	if _, isBinary := f.partition.(*binaryFile); !isBinary || info.Schema == nil {
		return fault.Input("its table takes it for Parquet, which it is not")
	}
	if f.inTable.Deletes == nil {
		return nil
	}
	f.undeleted = subset.Without(f.partition, f.inTable.Deletes.Load)
	if encoded, surveyed := known.surveys[f.deletesKey()]; surveyed {
		return decodeGob(encoded, &f.undeletedRows)
	}
	f.undeletedRows, err = f.undeleted.Count(ctx, 0, len(info.Blocks))
	return err
}

// describe makes a file a partition. It reads the file only if no survey describes this version of it.
func (s Store) describe(ctx context.Context, match storage.Match, known *surveyReader) (partition.Partition, error) {
	surveyed, err := known.find(match)
	if err != nil {
		return nil, err
	}
	if surveyed.Version == match.Version {
		return s.fromDescription(match, surveyed, known)
	}
	if text.Named(match.Path) {
		return s.openText(ctx, match, surveyed)
	}
	f, err := s.openBinary(ctx, match)
	if errors.Is(err, errText) {
		return s.openText(ctx, match, surveyed)
	}
	return f, err
}

// unreadable blames a file for an error, unless the error is known not to be the input's fault.
func unreadable(path string, err error) error {
	if known, ok := errors.AsType[*job.Error](err); ok {
		if known.Kind != job.ErrorInput {
			return known
		}
		return fault.Locate(err, path, 0)
	}
	if system, ok := errors.AsType[*fs.PathError](err); ok {
		return fault.File(system.Path, "", "%v", system.Err)
	}
	return fault.File(path, "", "the file is truncated, damaged or uses an unsupported feature: %v", err)
}
