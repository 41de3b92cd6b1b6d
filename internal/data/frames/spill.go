package frames

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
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
	token   string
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
		if err := s.create(); err != nil {
			return nil, err
		}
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
		spans = append(spans, span{From: next - start, End: end - start})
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
	path := fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), s.file.Fd())
	p, err := mapPartition(s.file, name, &location{Path: path, Token: s.token, Start: start, Spans: spans})
	if err != nil {
		return nil, err
	}
	s.regions = append(s.regions, p.region)
	return p, nil
}

// create makes the scratch file, which begins with its token.
func (s *spill) create() (err error) {
	if s.file, err = scratch.File(s.dir); err != nil {
		return err
	}
	s.out = bufio.NewWriterSize(s.file, chunks.Size/4)
	s.token = rand.Text()
	_, err = s.file.WriteString(s.token)
	return err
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

// close releases the partitions.
func (s *spill) close() {
	for _, region := range s.regions {
		_ = unix.Munmap(region) // It fails only for memory that is not mapped.
	}
	if s.file != nil {
		_ = s.file.Close()
	}
}
