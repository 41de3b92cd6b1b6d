package frames

import (
	"context"
	"errors"
	"iter"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"golang.org/x/sys/unix"

	"github.com/xgbrun/xgbrun/partition"
)

// location is where a partition is in the driver's scratch file.
type location struct {
	// Path leads to the file, which has no name, through the driver's entry in /proc.
	// On another machine it may lead to any other file. Only the right one begins with Token.
	Path, Token string
	// Start is a multiple of the page size.
	Start int64
	Spans []span
}

// span is where one batch is, in bytes from the start of its partition.
type span struct{ From, End int64 }

// spilled is a partition whose batches are in a mapped region of the scratch file.
type spilled struct {
	info partition.Info
	rows partition.Partition
	// region and location are nil if there are no rows.
	region   []byte
	location *location
}

// mapPartition maps a partition of the scratch file. It is valid until its region is unmapped, even if the file is closed.
func mapPartition(file *os.File, name string, at *location) (spilled, error) {
	size := int(at.Spans[len(at.Spans)-1].End)
	region, err := unix.Mmap(int(file.Fd()), at.Start, size, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return spilled{}, err
	}
	p := spilled{region: region, location: at}
	batches := make([]arrow.RecordBatch, len(at.Spans))
	for i, part := range at.Spans {
		if batches[i], err = viewBatch(region[part.From:part.End]); err != nil {
			return spilled{}, errors.Join(err, unix.Munmap(region))
		}
		dropPages(region, part)
	}
	dropPages(region, span{End: int64(size)}) // The kernel has also mapped the neighbours of what was read.
	p.rows = partition.FromBatches(name, batches...)
	p.info = p.rows.Info()
	return p, nil
}

// viewBatch returns the one batch of an IPC file, without copying its values.
func viewBatch(data []byte) (arrow.RecordBatch, error) {
	file, err := ipc.NewMappedFileReader(data)
	if err != nil {
		return nil, err
	}
	return file.RecordBatchAt(0)
}

// mapFromDriver maps a partition in a worker, for as long as its process lives.
// That fails unless the worker is on the driver's machine, and may look into its process.
func mapFromDriver(name string, at *location) (spilled, error) {
	errOtherFile := errors.New("it is not the driver's scratch file")
	if info, err := os.Stat(at.Path); err != nil || !info.Mode().IsRegular() { // Opening a pipe or a device could block.
		return spilled{}, errOtherFile
	}
	file, err := os.Open(at.Path)
	if err != nil {
		return spilled{}, err
	}
	defer file.Close()
	token := make([]byte, len(at.Token))
	if _, err := file.ReadAt(token, 0); err != nil || string(token) != at.Token {
		return spilled{}, errOtherFile
	}
	return mapPartition(file, name, at)
}

func (p spilled) Info() partition.Info { return p.info }

func (p spilled) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	return inSmallBatches(func(yield func(arrow.RecordBatch, error) bool) {
		defer dropPages(p.region, span{End: int64(len(p.region))})
		blocks := partition.Span(p.info.Blocks, start, end) // There is one for each batch that is read.
		for batch, err := range p.rows.Read(ctx, columns, start, end) {
			if !yield(batch, err) {
				return
			}
			dropPages(p.region, p.location.Spans[blocks[0].Partition])
			blocks = blocks[1:]
		}
	})
}

// dropPages makes some of a region stop counting as this process's memory. The kernel loads it again on demand.
func dropPages(region []byte, part span) {
	page := int64(os.Getpagesize())
	_ = unix.Madvise(region[part.From/page*page:part.End], unix.MADV_DONTNEED) // It is only advice.
}
