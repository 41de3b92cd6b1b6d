package files

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/partition"
)

// binaryFile is a Parquet or Arrow IPC file, as a partition.
type binaryFile struct {
	match   storage.Match
	info    partition.Info
	footers *footerCache
}

func (f *binaryFile) Info() partition.Info { return f.info }

// openBinary reads a file's footer. It returns errText for a file that is to be read as text.
func (s Store) openBinary(ctx context.Context, match storage.Match) (*binaryFile, error) {
	f := &binaryFile{match: match, footers: s.footers}
	err := readRecovering(ctx, match.OpenMetadata, func(source storage.Reader) error {
		// Hadoop tools leave files of no bytes for empty partitions, without an extension.
		if source.Size() == 0 && filepath.Ext(match.Path) == "" {
			return nil
		}
		footer, err := s.footers.load(match, source)
		if err != nil {
			return err
		}
		f.info = footer.info()
		_, prefetches := footer.decoder.(*parquetDecoder) // The IPC decoder makes a read for each buffer.
		f.info.RowWise = f.info.RowWise || match.CostlyReads() && !prefetches
		return nil
	})
	f.info.Name = match.Path
	return f, err
}

// opener is the Open or OpenMetadata method of a storage.File.
type opener func(context.Context) (storage.Reader, error)

// withReader opens a file, calls use, and closes the file.
func withReader(ctx context.Context, open opener, use func(storage.Reader) error) error {
	reader, err := open(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	return use(reader)
}

// readRecovering is withReader, and turns a decoder's panic into an error. Arrow's readers panic on many kinds of damage.
func readRecovering(ctx context.Context, open opener, use func(storage.Reader) error) (err error) {
	defer func() {
		cause := recover()
		if theirs, ok := cause.(callerPanic); ok {
			panic(theirs.cause)
		}
		if cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return withReader(ctx, open, use)
}

// callerPanic wraps a panic in the body of the caller's loop over Read, so that readRecovering lets it through.
type callerPanic struct{ cause any }

var errStopped = errors.New("the caller has read enough")

func (f *binaryFile) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		ranges := partition.Span(f.info.Blocks, start, end)
		if len(ranges) == 0 {
			return
		}
		deliver := func(batch arrow.RecordBatch) bool {
			defer func() {
				if cause := recover(); cause != nil {
					panic(callerPanic{cause})
				}
			}()
			return yield(batch, nil)
		}
		err := readRecovering(ctx, f.match.Open, func(source storage.Reader) error {
			return f.read(ctx, source, columns, ranges, deliver)
		})
		switch {
		case err == nil, errors.Is(err, errStopped):
		case ctx.Err() != nil:
			yield(nil, ctx.Err())
		default:
			yield(nil, unreadable(f.info.Name, err))
		}
	}
}

func (f *binaryFile) read(
	ctx context.Context, source storage.Reader, columns []string, ranges partition.Share, deliver func(arrow.RecordBatch) bool,
) error {
	footer, err := f.footers.load(f.match, source)
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(footer) // That keeps it in the cache, for the reads that start meanwhile.
	if footer.info().Digest != f.info.Digest {
		return fault.Input("the file changed while the job ran")
	}
	toDecode, order, err := f.findColumns(columns)
	if err != nil {
		return err
	}

	var delivered int64
	wanted := selection{columns: toDecode, ranges: ranges, prefetch: source.Prefetch}
	err = footer.decode(ctx, source.SectionReader, wanted, func(rows partition.Range, batch arrow.RecordBatch) error {
		part, err := arrange(batch, order, rows)
		if err != nil {
			return err
		}
		defer part.Release()
		delivered += rows.Rows()
		if !deliver(part) {
			return errStopped
		}
		return ctx.Err()
	})
	if err == nil && delivered != ranges.Rows() {
		return fmt.Errorf("it gave %d rows where its footer promises %d", delivered, ranges.Rows())
	}
	return err
}

// findColumns returns the file's columns that must be decoded, in ascending order, and the place of each name among those.
func (f *binaryFile) findColumns(names []string) (toDecode, order []int, err error) {
	inFile := make([]int, len(names))
	for i, name := range names {
		found := f.info.Schema.FieldIndices(name)
		if len(found) != 1 {
			return nil, nil, fault.File("", name, "found %d columns named %q", len(found), name)
		}
		inFile[i] = found[0]
	}
	toDecode = slices.Compact(slices.Sorted(slices.Values(inFile)))
	order = make([]int, len(names))
	for i, column := range inFile {
		order[i], _ = slices.BinarySearch(toDecode, column)
	}
	return toDecode, order, nil
}

// arrange picks some columns and rows of a batch, and checks that they are sound.
func arrange(batch arrow.RecordBatch, columns []int, rows partition.Range) (arrow.RecordBatch, error) {
	fields := make([]arrow.Field, len(columns))
	arrays := make([]arrow.Array, len(columns))
	for i, column := range columns {
		fields[i] = batch.Schema().Field(column)
		arrays[i] = array.NewSlice(batch.Column(column), rows.Start, rows.End)
		defer arrays[i].Release()
		if hasNullType(fields[i].Type) { // Arrow's check refuses the null arrays that its own IPC reader makes.
			continue
		}
		if err := array.ValidateFull(arrays[i]); err != nil {
			return nil, fault.File("", fields[i].Name, "column %q is damaged: %v", fields[i].Name, err)
		}
		if err := checkCells(arrays[i].Data()); err != nil {
			return nil, blameColumn(fields[i].Name, err)
		}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, rows.Rows()), nil
}

func hasNullType(t arrow.DataType) bool {
	if nested, ok := t.(arrow.NestedType); ok {
		return slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool { return hasNullType(f.Type) })
	}
	return t.ID() == arrow.NULL
}
