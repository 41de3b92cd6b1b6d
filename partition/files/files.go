// Package files reads Parquet, Arrow IPC, CSV and LIBSVM files as partitions, from disks and from S3, and writes tables.
//
// It is the only public package that links a Parquet reader, since those of two
// Arrow versions cannot share a binary.
package files

import (
	"context"
	"errors"
	"io/fs"
	"runtime"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/xgbrun/xgbrun/internal/data/layout"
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
	// pinned, if set, has the files that the store keeps to; see Pin.
	pinned *[]storage.Match
}

// Confine returns a store that reads only under the given folders, wherever links point.
func (s Store) Confine(roots []string) partition.Store {
	s.confined, s.roots = true, roots
	return s
}

// Open returns one partition for each file in paths, which are files, folders or
// globs. Paths keep their order; the files under one are in natural order, so
// part-2 comes before part-10. Names that start with _ or . are skipped, and so are
// checksums and documents such as a README. Any other file that is not data is an error.
// So is a file that is reached twice, by links or otherwise, because its rows would count
// double, and a folder of a Delta, Iceberg or Hudi table: see WithListing.
//
// The keys of folders such as region=eu are columns. Open reads all of a text file,
// but of others only the footer, and nothing of those that the surveys of WithText cover.
// The partitions hold no open files.
func (s Store) Open(ctx context.Context, paths []string) (partition.Frame, error) {
	matches, err := s.list(ctx, paths)
	if err != nil {
		return nil, err
	}
	files, err := s.describeAll(ctx, matches)
	if err != nil {
		return nil, err
	}
	files = s.withoutCompanions(files)

	// The error that is reported is the first in the files' order, whichever goroutine was first.
	frame := make(partition.Frame, len(files))
	matches = make([]storage.Match, len(files))
	seen := map[string]string{}
	for i, f := range files {
		path := f.match.Path
		if f.err != nil {
			return nil, unreadable(path, f.err)
		}
		// Stores that keep files by their content link all empty partitions to one file, which does no harm.
		target := storage.Resolve(ctx, path)
		if first, twice := seen[target]; twice && f.partition.Info().Rows() > 0 {
			return nil, fault.File(path, "", "the file is listed twice, first as %s", first)
		}
		seen[target] = path
		frame[i] = f.partition
		matches[i] = f.match
	}
	shareSchemas(frame)
	agreeOnTextTypes(frame)
	addKeys(frame, matches)
	return frame, nil
}

// describeAll describes several files at once. It fails only if the context ends.
func (s Store) describeAll(ctx context.Context, matches []storage.Match) ([]described, error) {
	if s.footers == nil {
		s.footers = newFooterCache()
	}
	known := newSurveyReader(s.surveys)
	files := make([]described, len(matches))
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i, match := range matches {
		files[i].match = match
		match.Named = match.Named || namedAsDocument(match) // It may be text, whatever its extension.
		group.Go(func() error {
			if ctx.Err() == nil {
				files[i].partition, files[i].err = s.describe(ctx, match, known)
			}
			return ctx.Err()
		})
	}
	return files, group.Wait()
}

// shareSchemas lets neighbouring files with equal schemas hold one copy, as there may be thousands of files.
func shareSchemas(frame partition.Frame) {
	var previous *arrow.Schema
	for _, p := range frame {
		f, ok := p.(*binaryFile)
		if !ok {
			continue
		}
		if f.info.Schema != nil && layout.Same(f.info.Schema, previous) {
			f.info.Schema = previous
		}
		previous = f.info.Schema
	}
}

// agreeOnTextTypes gives a column the same type in all text files.
func agreeOnTextTypes(frame partition.Frame) {
	var texts []*text.File
	for _, p := range frame {
		if f, ok := p.(*text.File); ok {
			texts = append(texts, f)
		}
	}
	text.Agree(texts)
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
