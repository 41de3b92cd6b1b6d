package files

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/data/text"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/partition"
)

// Open returns one partition for each file in paths, which are files, folders, globs or
// tables. Paths keep their order; the files under one are in natural order, so
// part-2 comes before part-10. Names that start with _ or . are skipped, and so are
// checksums and documents such as a README. Any other file that is not data is an error.
// So is a file that is reached twice, by links or otherwise, because its rows would count double.
//
// A Delta or Iceberg table gives the rows and columns that it has now. A part of such a table's folder is
// an error, and so is a Hudi table: see WithListing.
//
// The keys of folders such as region=eu are columns. Open reads all of a text file,
// but of others only the footer, and nothing of those that the surveys of WithText cover.
// The partitions hold no open files.
func (s Store) Open(ctx context.Context, paths []string) (partition.Frame, error) {
	frame, _, err := s.OpenWithOrigins(ctx, paths)
	return frame, err
}

// OpenWithOrigins is for workers. It is Open, and also tells what each path has turned out to be.
func (s Store) OpenWithOrigins(ctx context.Context, paths []string) (partition.Frame, []table.Origin, error) {
	l, err := s.list(ctx, paths)
	if err != nil {
		return nil, nil, err
	}
	files, err := s.describeWanted(ctx, l)
	if err != nil {
		return nil, nil, err
	}
	files = s.withoutCompanions(files)
	if err := checkDescribed(ctx, files); err != nil {
		return nil, nil, err
	}
	shareSchemas(files)
	agreeOnTextTypes(files)
	frame, origins := l.assemble(files)
	return frame, origins, nil
}

// describeWanted describes the files that the keys of their folders do not rule out.
func (s Store) describeWanted(ctx context.Context, l listing) ([]described, error) {
	wanted, usedKeys := s.pruneByKeys(l.files)
	files, err := s.describeAll(ctx, wanted)
	if err != nil || len(wanted) == len(l.files) || !hidesKey(files, usedKeys) {
		return files, err
	}
	// The filter means the files' own column, of which their folders tell nothing.
	all := pointersTo(l.files)
	if err := s.refind(ctx, all); err != nil {
		return nil, err
	}
	return s.describeAll(ctx, all)
}

// checkDescribed returns the first problem in the files' order, whichever goroutine has met one first.
func checkDescribed(ctx context.Context, files []described) error {
	seen := map[string]string{}
	for _, f := range files {
		path := f.match.Path
		if f.err != nil {
			return unreadable(path, f.err)
		}
		// Stores that keep files by their content link all empty partitions to one file, which does no harm.
		target := storage.Resolve(ctx, path)
		if first, twice := seen[target]; twice && f.partition.Info().Rows() > 0 {
			return fault.File(path, "", "the file is listed twice, first as %s", first)
		}
		seen[target] = path
	}
	return nil
}

// shareSchemas lets neighbouring files with equal schemas hold one copy, as there may be thousands of files.
func shareSchemas(files []described) {
	var previous *arrow.Schema
	for _, file := range files {
		f, ok := file.partition.(*binaryFile)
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
func agreeOnTextTypes(files []described) {
	var texts []*text.File
	for _, file := range files {
		if f, ok := file.partition.(*text.File); ok {
			texts = append(texts, f)
		}
	}
	text.Agree(texts)
}

// assemble gives described files the columns that their folders or their tables add.
func (l listing) assemble(files []described) (frame partition.Frame, origins []table.Origin) {
	_, keyColumns := keysOfAll(l.files)
	for i, source := range l.sources {
		end := slices.IndexFunc(files, func(f described) bool { return f.source != i })
		if end < 0 {
			end = len(files)
		}
		before := len(frame)
		if source.Format != "" {
			frame = append(frame, source.tablePartitions(files[:end])...)
		} else {
			for _, f := range files[:end] {
				frame = append(frame, withKeys(f.partition, keysOf(f.match), keyColumns))
			}
		}
		files = files[end:]
		source.Partitions = len(frame) - before
		origins = append(origins, source.Origin)
	}
	return frame, origins
}

// tablePartitions returns the rows that a table has in some of its files.
func (s source) tablePartitions(files []described) (frame partition.Frame) {
	if len(files) == 0 {
		return partition.Frame{emptyTable{partition.Info{Name: s.Path, Schema: newMapping(s.columns, nil).schema}}}
	}
	mappings := map[*arrow.Schema]*mapping{}
	for _, f := range files {
		stored := f.partition.Info().Schema
		if mappings[stored] == nil {
			mappings[stored] = newMapping(s.columns, stored)
		}
		rows := f.partition
		if f.undeleted != nil {
			rows = f.undeleted.Partition(f.undeletedRows)
		}
		frame = append(frame, newTableFile(rows, mappings[stored], f.inTable.Constants))
	}
	return frame
}
