package files

import (
	"cmp"
	"context"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/bucket"
)

// entry is a file to open.
type entry struct {
	path string
	// root is the start of path that the user gave.
	root string
	// named says that the user named this very file, or its kind as in *.txt, so it must be data.
	named bool
	// remote is set for a file in a bucket.
	remote *remote
}

// picksByName reports whether a glob asks for more than every file in a folder.
func picksByName(pattern string) bool { return strings.Trim(path.Base(pattern), "*") != "" }

// with opens the file for use. If footer is set, what use reads from a bucket is not fetched again.
func (e entry) with(ctx context.Context, footer bool, use func(*io.SectionReader) error) error {
	if e.remote != nil {
		return use(io.NewSectionReader(&download{remote: e.remote, ctx: ctx, remember: footer}, 0, e.remote.Size))
	}
	stat, err := os.Stat(e.path)
	if err != nil {
		return err
	}
	if !stat.Mode().IsRegular() { // Opening a pipe would block.
		return fault.Input("it is not a regular file; save the data to one, since workers read it by ranges")
	}
	f, err := os.Open(e.path)
	if err != nil {
		return err
	}
	defer f.Close()
	return use(io.NewSectionReader(f, 0, stat.Size()))
}

// remote is a file in a bucket, and the parts of it that Open has read, by their offsets.
type remote struct {
	bucket.Object
	known map[int64][]byte
}

// download reads a remote for one goroutine.
type download struct {
	*remote
	ctx      context.Context
	remember bool
	held     []span
}

// span is a column chunk, or a run of them.
type span struct {
	from, to, values int64
	data             []byte
}

func (d *download) ReadAt(p []byte, offset int64) (int, error) {
	if known := d.known[offset]; len(known) >= len(p) {
		return copy(p, known), nil
	}
	for _, s := range d.held {
		if s.from <= offset && offset+int64(len(p)) <= s.to {
			return copy(p, s.data[offset-s.from:]), nil
		}
	}
	if err := d.Object.ReadAt(d.ctx, p, offset); err != nil {
		return 0, err
	}
	if d.remember {
		d.known[offset] = slices.Clone(p)
	}
	return len(p), nil
}

// expect fetches the spans that will be read next, each run of them in one request. It does nothing for a local file.
func expect(source *io.SectionReader, spans []span) error {
	outer, _, _ := source.Outer()
	d, ok := outer.(*download)
	if !ok {
		return nil
	}
	d.held = nil
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	for _, s := range spans {
		switch last := len(d.held) - 1; {
		case s.from < 0 || s.to < s.from || s.to > d.Size:
			return io.ErrUnexpectedEOF
		case last >= 0 && s.from <= d.held[last].to:
			d.held[last].to = max(d.held[last].to, s.to)
		default:
			d.held = append(d.held, s)
		}
	}
	for i := range d.held {
		s := &d.held[i]
		s.data = make([]byte, s.to-s.from)
		if err := d.Object.ReadAt(d.ctx, s.data, s.from); err != nil {
			return err
		}
	}
	return nil
}
