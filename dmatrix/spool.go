package dmatrix

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/xgbrun/xgbrun/internal/scratch"
)

// SpoolOptions says where a Spool keeps its values.
type SpoolOptions struct {
	// Memory is the most bytes to keep in memory. Columns past that go to a file.
	Memory int64
	// Dir is the folder for that file; the default is the system's temporary one.
	// The file has no name, so it vanishes with the process, however that ends.
	Dir string
}

// Spool holds encoded rows, column by column, outside Go's heap: Close returns
// the memory to the system at once.
type Spool struct {
	rows         int
	columns      [][]float32
	memory, disk []byte
}

// NewSpool makes room for a table. Disk space is claimed here, so a full disk is an error and not a crash.
func NewSpool(rows, columns int, options SpoolOptions) (*Spool, error) {
	s := &Spool{rows: rows, columns: make([][]float32, columns)}
	if rows == 0 {
		return s, nil
	}
	// Columns a multiple of the page size apart would fight over the same cache sets.
	const cacheLine = 64
	stride := (4*rows+cacheLine-1)/cacheLine*cacheLine | cacheLine
	resident := int(min(int64(columns), options.Memory/int64(stride)))
	var err error
	if resident > 0 {
		if s.memory, err = unix.Mmap(-1, 0, resident*stride, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON); err != nil {
			return nil, fmt.Errorf("no memory for %d MiB of decoded rows: %w", resident*stride>>20, err)
		}
	}
	if size := (columns - resident) * stride; size > 0 {
		if s.disk, err = mapFile(options.Dir, size); err != nil {
			s.Close()
			return nil, fmt.Errorf("cannot keep %d MiB of decoded rows in %s: %w", size>>20, cmp.Or(options.Dir, os.TempDir()), err)
		}
	}
	for i := range s.columns {
		region, at := s.memory, i
		if i >= resident {
			region, at = s.disk, i-resident
		}
		s.columns[i] = unsafe.Slice((*float32)(unsafe.Pointer(&region[at*stride])), rows)
	}
	return s, nil
}

func mapFile(dir string, size int) ([]byte, error) {
	f, err := scratch.File(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	err = unix.Fallocate(int(f.Fd()), 0, 0, int64(size))
	if errors.Is(err, unix.EOPNOTSUPP) {
		_, err = io.CopyN(f, zeros{}, int64(size))
	}
	if err != nil {
		return nil, err
	}
	return unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// Rows returns the number of rows.
func (s *Spool) Rows() int { return s.rows }

// Column returns the values of the i-th column. Touching them after Close crashes the process.
func (s *Spool) Column(i int) []float32 { return s.columns[i] }

// Resident returns the bytes that the spool keeps in memory.
func (s *Spool) Resident() int64 { return int64(len(s.memory)) }

// Close releases the spool. It may be called again.
func (s *Spool) Close() {
	for _, region := range [][]byte{s.memory, s.disk} {
		if region != nil {
			_ = unix.Munmap(region) // It fails only for memory that is not mapped.
		}
	}
	*s = Spool{}
}
