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

// Named is a record reader that brings the name of its partition.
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

// partition reads a reader to its end. The partition lasts until close.
func (s *spill) partition(ctx context.Context, name string, reader array.RecordReader) (p partition.Partition, err error) {
	if named, ok := reader.(Named); ok {
		name = cmp.Or(named.PartitionName(), name)
	}
	err = guard(func() error {
		p, err = s.add(ctx, name, reader)
		return err
	})
	if err != nil && err != reader.Err() && ctx.Err() == nil { //nolint:errorlint // It is the same value.
		return nil, fmt.Errorf("cannot keep the rows of %s in %s: %w", name, cmp.Or(s.dir, os.TempDir()), err)
	}
	if err != nil {
		return nil, &job.Error{Kind: job.ErrorInput, File: name, Message: "cannot read it: " + fault.From(err).Message, Err: err}
	}
	return p, nil
}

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
	// Each batch is an IPC file of its own, since those cannot change their dictionaries.
	var spans [][2]int64
	for end := start; ctx.Err() == nil && reader.Next(); {
		batch := reader.RecordBatch()
		if batch.NumRows() == 0 {
			continue
		}
		from := end
		if end, err = s.write(batch); err != nil {
			return nil, err
		}
		spans = append(spans, [2]int64{from - start, end - start})
		if end, err = s.align(64); err != nil {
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

// write returns the offset at which the batch ends.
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

func (s *spill) align(to int) (int64, error) {
	at, err := s.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	return s.file.Seek(-at&int64(to-1), io.SeekCurrent)
}

func (s *spill) load(name string, start int64, spans [][2]int64) (partition.Partition, error) {
	region, err := unix.Mmap(int(s.file.Fd()), start, int(spans[len(spans)-1][1]), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	s.regions = append(s.regions, region)
	batches := make([]arrow.RecordBatch, len(spans))
	for i, span := range spans {
		file, err := ipc.NewMappedFileReader(region[span[0]:span[1]])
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

type spilled struct {
	info   partition.Info
	rows   partition.Partition
	region []byte
}

func (p spilled) Info() partition.Info { return p.info }

func (p spilled) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		p.rows.Read(ctx, columns, start, end)(yield)
		_ = unix.Madvise(p.region, unix.MADV_DONTNEED) // The pages stop counting as this process's. Other readers get them back.
	}
}
