package parts

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/partition"
)

// Writer writes the files of parts, one part after the other: Begin, any number of Writes, and End.
// Set its exported fields before the first Begin, and call Close in any case.
type Writer struct {
	Target Target
	// Store encodes the files.
	Store  partition.Store
	Schema *arrow.Schema
	// PartitionBy names the columns that become folders. The files do not have them.
	PartitionBy []string
	// Scratch is the folder in which the rows of a part wait to be sorted into those.
	Scratch string

	number int
	// Either file takes the rows of the part, or sorter does.
	file   *draft
	sorter *sorter
}

// Begin starts a part. One without rows is a single file with all columns, so that readers find the schema.
func (w *Writer) Begin(ctx context.Context, part Part) (err error) {
	w.number = part.Number
	if len(w.PartitionBy) == 0 || part.Rows == 0 {
		w.file, err = newDraft(ctx, w.Target, fileName(part.Number), w.Store, w.Schema)
	} else if w.sorter == nil {
		w.sorter, err = newSorter(w.Schema, w.PartitionBy, w.Scratch)
	}
	return err
}

// Write adds rows to the part. An error about one of them has its place in the batch.
func (w *Writer) Write(ctx context.Context, batch arrow.RecordBatch) error {
	if w.file != nil {
		return w.file.write(batch)
	}
	return w.sorter.add(ctx, batch)
}

// End stores the part, and returns its files.
func (w *Writer) End(ctx context.Context) ([]string, error) {
	name := fileName(w.number)
	if only := w.file; only != nil {
		w.file = nil
		defer only.discard()
		return []string{name}, only.commit()
	}

	subfolders := w.sorter.subfolders()
	err := forEach(subfolders, func(subfolder string) error {
		f, err := newDraft(ctx, w.Target, subfolder+name, w.Store, w.sorter.stored)
		if err != nil {
			return err
		}
		defer f.discard()
		if err := w.sorter.replay(subfolder, f.write); err != nil {
			return err
		}
		return f.commit()
	})
	if err != nil {
		return nil, err
	}
	files := slices.Clone(subfolders)
	for i := range files {
		files[i] += name
	}
	return files, w.sorter.clear()
}

// Close drops a part that has not ended.
func (w *Writer) Close() {
	if w.file != nil {
		w.file.discard()
	}
	if w.sorter != nil {
		w.sorter.close()
	}
}
