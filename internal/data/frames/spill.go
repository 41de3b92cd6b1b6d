package frames

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"golang.org/x/sys/unix"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/scratch"
	"github.com/xgbrun/xgbrun/internal/transport/chunks"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// Named is a record reader that knows what its partition is called.
type Named interface{ PartitionName() string }

// spill makes partitions of record readers. A reader can be read only once, but
// a job needs to know its rows in advance and to read them again after a loss.
// So they go to a scratch file, which is then mapped.
type spill struct {
	// dir is the folder for that file.
	dir string

	file    *os.File
	out     *bufio.Writer
	regions [][]byte
}

// partition reads a reader to its end, and returns its rows as a partition, which is valid until close.
func (s *spill) partition(ctx context.Context, name string, reader array.RecordReader) (p partition.Partition, err error) {
	if named, ok := reader.(Named); ok {
		name = cmp.Or(named.PartitionName(), name)
	}
	err = recovering(func() error {
		p, err = s.add(ctx, name, reader)
		return err
	})
	// An error that comes neither from the reader nor from the context is one of the scratch file.
	if err != nil && err != reader.Err() && ctx.Err() == nil { //nolint:errorlint // It is the same value.
		return nil, fmt.Errorf("cannot keep the rows of %s in %s: %w", name, cmp.Or(s.dir, os.TempDir()), err)
	}
	if err != nil {
		return nil, &job.Error{Kind: job.ErrorInput, File: name, Message: "cannot read it: " + fault.From(err).Message, Err: err}
	}
	return p, nil
}

// add appends a reader's batches to the scratch file, and maps them.
func (s *spill) add(ctx context.Context, name string, reader array.RecordReader) (_ partition.Partition, err error) {
	if s.file == nil {
		if s.file, err = scratch.File(s.dir); err != nil {
			return nil, err
		}
		s.out = bufio.NewWriterSize(s.file, chunks.Size/4)
	}
	start, err := s.align(os.Getpagesize())
	if err != nil {
		return nil, err
	}
	// Each batch is an IPC file of its own, since dictionaries cannot change within one.
	var spans []span
	next := start
	for ctx.Err() == nil && reader.Next() {
		batch := reader.RecordBatch()
		if batch.NumRows() == 0 {
			continue
		}
		end, err := s.write(batch)
		if err != nil {
			return nil, err
		}
		spans = append(spans, span{from: next - start, end: end - start})
		next, err = s.align(64)
		if err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(ctx.Err(), reader.Err()); err != nil {
		return nil, err
	}
	if len(spans) == 0 {
		return spilled{info: partition.Info{Name: name, Schema: reader.Schema()}, rows: partition.FromBatches(name)}, nil
	}
	return s.load(name, start, spans)
}

// write appends a batch to the file, and returns the offset at which it ends.
func (s *spill) write(batch arrow.RecordBatch) (int64, error) {
	writer, err := ipc.NewFileWriter(s.out, ipc.WithSchema(batch.Schema()))
	if err != nil {
		return 0, err
	}
	if err := cmp.Or(writer.Write(batch), writer.Close(), s.out.Flush()); err != nil {
		return 0, err
	}
	return s.file.Seek(0, io.SeekCurrent)
}

// align moves on in the file to the next multiple of to, which is a power of two, and returns that offset.
func (s *spill) align(to int) (int64, error) {
	at, err := s.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	return s.file.Seek(-at&int64(to-1), io.SeekCurrent)
}

// span is where one batch is, in bytes from the start of its partition.
type span struct{ from, end int64 }

// load maps the batches of the partition that begins at the offset start.
func (s *spill) load(name string, start int64, spans []span) (partition.Partition, error) {
	size := int(spans[len(spans)-1].end)
	region, err := unix.Mmap(int(s.file.Fd()), start, size, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	s.regions = append(s.regions, region)
	batches := make([]arrow.RecordBatch, len(spans))
	for i, span := range spans {
		file, err := ipc.NewMappedFileReader(region[span.from:span.end])
		if err != nil {
			return nil, err
		}
		if batches[i], err = file.RecordBatchAt(0); err != nil {
			return nil, err
		}
	}
	rows := partition.FromBatches(name, batches...)
	return spilled{info: rows.Info(), rows: rows, region: region}, nil
}

// close releases the partitions.
func (s *spill) close() {
	for _, region := range s.regions {
		_ = unix.Munmap(region) // It fails only for memory that is not mapped.
	}
	if s.file != nil {
		_ = s.file.Close()
	}
}

// spilled is a partition whose batches are in a mapped region of the scratch file.
type spilled struct {
	info   partition.Info
	rows   partition.Partition
	region []byte
}

func (p spilled) Info() partition.Info { return p.info }

func (p spilled) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		p.rows.Read(ctx, columns, start, end)(yield)
		// Drop the pages, so that they stop counting as this process's memory. The kernel loads them again on demand.
		_ = unix.Madvise(p.region, unix.MADV_DONTNEED)
	}
}
