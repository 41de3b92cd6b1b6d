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
	// bins has an entry for each column. Once that is set, the column is nil.
	bins []*bins
	// region is the mapped memory. In it, each column that is not sparse starts stride bytes after the one before.
	region []byte
	stride int
	onDisk bool
	// The first sparse columns are in byColumn instead, transposed: each is one of its rows.
	sparse   int
	byColumn cgo.Sparse
}

// NewSpool makes room for a table of at most 2^32-2 rows.
func NewSpool(rows, columns int, options SpoolOptions) (*Spool, error) {
	if err := checkRowCount(int64(rows)); err != nil {
		return nil, err
	}
	s := &Spool{
		rows:    rows,
		columns: make([][]float32, columns),
		bins:    make([]*bins, columns),
		stride:  4 * paddedRows(rows),
		onDisk:  options.OnDisk,
		sparse:  options.Sparse,
	}
	if s.sparse > 0 {
		s.byColumn = transposed(nil, s.sparse, rows)
	}
	if rows == 0 {
		return s, nil
	}
	size := (columns - s.sparse) * s.stride
	descriptor, flags := -1, unix.MAP_PRIVATE|unix.MAP_ANON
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

// paddedRows rounds the float32s of a column up to an odd number of cache lines. Columns
// that are a multiple of the page size apart would fight over the same cache sets.
func paddedRows(rows int) int {
	const perLine = 16
	lines := (rows + perLine - 1) / perLine
	return (lines | 1) * perLine
}

// view returns the start of a column's room, as one T for each row.
func view[T float32 | binCode](s *Spool, column int) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(&s.region[(column-s.sparse)*s.stride])), s.rows)
}

// Rows returns the number of rows.
func (s *Spool) Rows() int { return s.rows }

// Column returns the values of the i-th column, or nil if it is sparse or a Table has replaced them by
// their bins. Touching them after Close crashes the process.
func (s *Spool) Column(i int) []float32 { return s.columns[i] }

// Rest takes a spool on disk out of the process's resident memory, until its values are next used.
// The kernel could drop those pages at any time, but tools that watch a process's size count them.
func (s *Spool) Rest() {
	if s.onDisk && s.region != nil {
		_ = unix.Madvise(s.region, unix.MADV_DONTNEED) // It is only advice.
	}
}

// shrink gives a column's room back to the system, except for the first keep bytes.
func (s *Spool) shrink(column, keep int) {
	advice := unix.MADV_DONTNEED
	if s.onDisk {
		advice = unix.MADV_REMOVE
	}
	// Only whole pages can be given back.
	page := os.Getpagesize()
	start := (column - s.sparse) * s.stride
	from := (start + keep + page - 1) / page * page
	to := (start + s.stride) / page * page
	if from < to {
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
