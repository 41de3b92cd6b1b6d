// Package files reads Parquet, Arrow IPC, CSV and LIBSVM files as partitions, from disks and from S3, and writes tables.
//
// It is the only public package that links a Parquet reader, since those of two
// Arrow versions cannot share a binary.
package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"github.com/xgbrun/xgbrun/internal/data/text"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// Store is the file system, as a partition.Store.
type Store struct {
	confined bool
	roots    []string
	format   partition.TextFormat
	surveys  Surveys
}

// Confine returns a store that reads only under the given folders, wherever links point.
func (s Store) Confine(roots []string) partition.Store {
	s.confined, s.roots = true, roots
	return s
}

// Open returns one partition for each file in paths, which are files, folders or
// globs. Paths keep their order; the files under one are in natural order, so
// part-2 comes before part-10. Hidden files and bookkeeping such as _SUCCESS are
// passed over, and any other file that is not data is an error. So is a file that
// is reached twice, by links or otherwise, because its rows would count double.
//
// The keys of folders such as region=eu are columns. Open reads all of a text file,
// but of others only the footer. The partitions hold no open files.
func (s Store) Open(ctx context.Context, paths []string) (partition.Frame, error) {
	entries, err := s.list(ctx, paths)
	if err != nil {
		return nil, err
	}
	frame, errs := make(partition.Frame, len(entries)), make([]error, len(entries))
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i, e := range entries {
		group.Go(func() error {
			if ctx.Err() == nil {
				frame[i], errs[i] = s.describe(ctx, e)
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var schema *arrow.Schema
	var texts []*text.File
	seen := map[string]string{}
	for i, p := range frame {
		path := entries[i].path
		if errs[i] != nil {
			return nil, unreadable(path, errs[i])
		}
		// Stores that go by content link all empty partitions to one file, which does no harm.
		target := resolve(path)
		if first, twice := seen[target]; twice && p.Info().Rows() > 0 {
			return nil, fault.File(path, "", "the file is listed twice, first as %s", first)
		}
		seen[target] = path
		switch f := p.(type) {
		case *text.File:
			texts = append(texts, f)
		case *file:
			if f.info.Schema.Equal(schema) {
				f.info.Schema = schema // Thousands of files need not each hold their own.
			} else {
				schema = f.info.Schema
			}
		}
	}
	text.Agree(texts)
	addKeys(frame, entries)
	return frame, nil
}

// A format opens a file of its kind.
type format func(source *io.SectionReader) (decoder, error)

// decoder is an open file.
type decoder interface {
	info() partition.Info
	// decode reads the given top-level columns, which ascend, in ranges of blocks.
	// It yields batches, each with the part of it that lies in those ranges.
	decode(ctx context.Context, columns []int, ranges partition.Share, yield func(r partition.Range, batch arrow.RecordBatch) error) error
}

type file struct {
	entry
	info   partition.Info
	format format
}

func (f *file) Info() partition.Info { return f.info }

var (
	errText    = errors.New("the file is text")
	errNoBytes = fault.Input("the file has 0 bytes, so writing it probably failed; write it again or remove it")
)

func (s Store) describe(ctx context.Context, e entry) (partition.Partition, error) {
	if text.Named(e.path) {
		return s.openText(ctx, e)
	}
	f := &file{entry: e}
	err := f.guarded(ctx, true, func(source *io.SectionReader) (err error) {
		// Hadoop tools leave files of no bytes for empty partitions, without an extension.
		if source.Size() == 0 && filepath.Ext(e.path) == "" {
			return nil
		}
		if f.format, err = detect(source, e); err != nil {
			return err
		}
		d, err := f.format(source)
		if err == nil {
			f.info = d.info()
			_, columnar := d.(*parquetDecoder)
			f.info.RowWise = e.remote != nil && !columnar
		}
		return err
	})
	if errors.Is(err, errText) {
		return s.openText(ctx, e)
	}
	f.info.Name = e.path
	return f, err
}

func detect(source *io.SectionReader, e entry) (format, error) {
	head := make([]byte, 8)
	n, err := source.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch starts := func(magic string) bool { return bytes.HasPrefix(head[:n], []byte(magic)) }; {
	case starts("PAR1"):
		return openParquet, nil
	case starts("ARROW1"):
		return openIPCFile, nil
	case starts("\xff\xff\xff\xff"):
		return openIPCStream, nil
	case starts("PARE"):
		return nil, fault.Input("encrypted Parquet is not supported")
	case starts("FEA1"):
		return nil, fault.Input("Feather version 1 is not supported; save the file again as version 2")
	case n == 0:
		return nil, errNoBytes
	case starts("PK\x03\x04") || starts("\xd0\xcf\x11\xe0"):
		return nil, fault.Input("the file is a workbook or a ZIP archive; save its table as CSV")
	case starts("BZh") || starts("\xfd7zXZ") || starts("\x28\xb5\x2f\xfd") || starts("\x04\x22\x4d\x18"):
		return nil, fault.Input("the file is compressed, but not by gzip; unpack it, or gzip it instead")
	case !e.named:
		return nil, fault.Input("the file is neither Parquet nor Arrow IPC, nor named as CSV, TSV or LIBSVM; move it away, or select the data files with a glob such as *.txt")
	case namedAsBinary(e.path):
		return nil, fault.Input("the file is neither Parquet nor Arrow IPC")
	}
	return nil, errText
}

func namedAsBinary(path string) bool {
	return slices.Contains([]string{".parquet", ".pq", ".arrow", ".arrows", ".feather", ".ipc"}, filepath.Ext(path))
}

// guarded is with, for Arrow's readers.
func (e entry) guarded(ctx context.Context, footer bool, use func(*io.SectionReader) error) (err error) {
	defer func() { // Arrow's readers panic on many kinds of damage.
		if cause := recover(); cause != nil {
			if theirs, ok := cause.(callerPanic); ok {
				panic(theirs.cause)
			}
			err = fmt.Errorf("%v", cause)
		}
	}()
	return e.with(ctx, footer, use)
}

// callerPanic carries a panic of a loop's body past the recovery that is meant for decoders.
type callerPanic struct{ cause any }

var errStopped = errors.New("the caller has read enough")

func (f *file) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		ranges := partition.Span(f.info.Blocks, start, end)
		if len(ranges) == 0 {
			return
		}
		err := f.guarded(ctx, false, func(source *io.SectionReader) error {
			return f.read(ctx, source, columns, ranges, func(batch arrow.RecordBatch) bool {
				defer func() {
					if cause := recover(); cause != nil {
						panic(callerPanic{cause})
					}
				}()
				return yield(batch, nil)
			})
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

func (f *file) read(ctx context.Context, source *io.SectionReader, columns []string, ranges partition.Share, yield func(arrow.RecordBatch) bool) error {
	d, err := f.format(source)
	if err != nil {
		return err
	}
	if d.info().Digest != f.info.Digest {
		return fault.Input("the file changed while the job ran")
	}
	wanted := make([]int, len(columns))
	for i, name := range columns {
		found := f.info.Schema.FieldIndices(name)
		if len(found) != 1 {
			return fault.File("", name, "found %d columns named %q", len(found), name)
		}
		wanted[i] = found[0]
	}
	ascending := slices.Compact(slices.Sorted(slices.Values(wanted)))
	for i := range wanted {
		wanted[i], _ = slices.BinarySearch(ascending, wanted[i])
	}

	var delivered int64
	err = d.decode(ctx, ascending, ranges, func(r partition.Range, batch arrow.RecordBatch) error {
		part, err := arrange(batch, wanted, r)
		if err != nil {
			return err
		}
		defer part.Release()
		if delivered += r.Rows(); !yield(part) {
			return errStopped
		}
		return ctx.Err()
	})
	if err == nil && delivered != ranges.Rows() {
		return fmt.Errorf("it gave %d rows where its footer promises %d", delivered, ranges.Rows())
	}
	return err
}

// arrange picks columns and the rows r of a batch, and checks that they are sound.
func arrange(batch arrow.RecordBatch, columns []int, r partition.Range) (arrow.RecordBatch, error) {
	fields, arrays := make([]arrow.Field, len(columns)), make([]arrow.Array, len(columns))
	for i, c := range columns {
		fields[i] = batch.Schema().Field(c)
		arrays[i] = array.NewSlice(batch.Column(c), r.Start, r.End)
		defer arrays[i].Release()
		if hasNullType(fields[i].Type) { // Arrow's check refuses such arrays as its own IPC reader makes them.
			continue
		}
		if err := array.ValidateFull(arrays[i]); err != nil {
			return nil, fault.File("", fields[i].Name, "column %q is damaged: %v", fields[i].Name, err)
		}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, r.Rows()), nil
}

func hasNullType(t arrow.DataType) bool {
	if nested, ok := t.(arrow.NestedType); ok {
		return slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool { return hasNullType(f.Type) })
	}
	return t.ID() == arrow.NULL
}

// unreadable blames a file for an error.
func unreadable(path string, err error) error {
	if known, ok := errors.AsType[*job.Error](err); ok && known.Kind != job.ErrorInput {
		return known
	} else if ok {
		return fault.Locate(err, path, 0)
	}
	if system, ok := errors.AsType[*fs.PathError](err); ok {
		return fault.File(system.Path, "", "%v", system.Err)
	}
	return fault.File(path, "", "the file is truncated, damaged or uses an unsupported feature: %v", err)
}
