package dmatrix

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/storage/scratch"
)

// SpoolOptions says where a Spool keeps its values.
type SpoolOptions struct {
	// OnDisk keeps them in a file without a name, which vanishes with the process, however that ends.
	OnDisk bool
	// Dir is the folder for that file; the default is the system's temporary one.
	Dir string
	// Sparse is the number of leading columns that come from layout.SparseColumn. They stay sparse, and in memory.
	Sparse int
}

// Spool holds encoded rows, column by column, outside Go's heap: Close returns
// the memory to the system at once. Different columns may be used concurrently.
type Spool struct {
	rows    int
	columns [][]float32
	// bins has an entry for each column, which replaces it once it is set.
	bins   []*bins
	region []byte
	stride int
	onDisk bool
	// byColumn holds the first sparse columns, each as one of its rows.
	sparse   int
	byColumn cgo.Sparse
}

// NewSpool makes room for a table.
func NewSpool(rows, columns int, options SpoolOptions) (*Spool, error) {
	s := &Spool{rows: rows, columns: make([][]float32, columns), bins: make([]*bins, columns), stride: 4 * stride(rows), onDisk: options.OnDisk}
	if s.sparse = options.Sparse; s.sparse > 0 {
		s.byColumn = transposed(nil, s.sparse, rows)
	}
	if rows == 0 {
		return s, nil
	}
	size, descriptor, flags := (columns-s.sparse)*s.stride, -1, unix.MAP_PRIVATE|unix.MAP_ANON
	if s.onDisk {
		f, err := scratch.Sized(options.Dir, int64(size))
		if err != nil {
			return nil, err
		}
		defer f.Close()
		descriptor, flags = int(f.Fd()), unix.MAP_SHARED
	}
	var err error
	if s.region, err = unix.Mmap(descriptor, 0, size, unix.PROT_READ|unix.PROT_WRITE, flags); err != nil {
		return nil, fmt.Errorf("no memory for %d MiB of decoded rows: %w", size>>20, err)
	}
	for i := s.sparse; i < columns; i++ {
		s.columns[i] = view[float32](s, i)
	}
	return s, nil
}

// stride returns the float32s from one column to the next. Columns a multiple of the
// page size apart would fight over the same cache sets.
func stride(rows int) int {
	const cacheLine = 16
	return (rows+cacheLine-1)/cacheLine*cacheLine | cacheLine
}

// view returns the start of a column's room, as one T for each row.
func view[T float32 | code](s *Spool, column int) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(&s.region[(column-s.sparse)*s.stride])), s.rows)
}

// Rows returns the number of rows.
func (s *Spool) Rows() int { return s.rows }

// Column returns the values of the i-th column, or nil if it is sparse or a Table has replaced them by
// their bins. Touching them after Close crashes the process.
func (s *Spool) Column(i int) []float32 { return s.columns[i] }

// Rest takes a spool on disk out of the process's resident memory, until its values
// are next used. Those who watch a process's size do not know that the kernel could do so itself.
func (s *Spool) Rest() {
	if s.onDisk && s.region != nil {
		_ = unix.Madvise(s.region, unix.MADV_DONTNEED) // It is only advice.
	}
}

// shrink gives back a column's room, past its first bytes.
func (s *Spool) shrink(column, bytes int) {
	page, advice := os.Getpagesize(), unix.MADV_DONTNEED
	if column -= s.sparse; s.onDisk {
		advice = unix.MADV_REMOVE
	}
	if from, to := (column*s.stride+bytes+page-1)/page*page, (column+1)*s.stride/page*page; from < to {
		_ = unix.Madvise(s.region[from:to], advice) // Not all file systems can.
	}
}

// Close releases the spool. It may be called again.
func (s *Spool) Close() {
	if s.region != nil {
		_ = unix.Munmap(s.region) // It fails only for memory that is not mapped.
	}
	*s = Spool{}
}
