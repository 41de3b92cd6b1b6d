package files

import (
	"io"
	"sync"
	"weak"

	"github.com/xgbrun/xgbrun/internal/storage"
)

// The footers that a cache keeps for good are bounded by their stored size. Parsed, they take several times as much.
const (
	keptFooterBytes  = 4 << 20
	leastFooterBytes = 4 << 10 // what a footer counts as, however small it is
)

// footerCache saves reading and parsing a file's footer again for each piece of its rows and each group of its columns.
// It keeps the first footers for good, since files are read in the order in which they were described.
// Any later one lasts until the garbage collector finds that no read is using it.
type footerCache struct {
	mu        sync.Mutex
	byPath    map[string]*footerSlot
	keptBytes int64
}

// footerSlot is the cache's place for one file.
type footerSlot struct {
	// mu is held while the footer is read, so that other reads of the file wait for the result.
	mu     sync.Mutex
	latest weak.Pointer[parsedFooter]
	// kept is set only to keep the footer from the garbage collector.
	kept *parsedFooter
}

// parsedFooter is the decoder of one version of a file.
type parsedFooter struct {
	decoder
	version string
}

func newFooterCache() *footerCache { return &footerCache{byPath: map[string]*footerSlot{}} }

// load returns the footer of an open file. It reads it unless the cache has that of the same version.
func (c *footerCache) load(match storage.Match, source storage.Reader) (*parsedFooter, error) {
	slot := c.slotOf(match.Path)
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if footer := slot.latest.Value(); footer != nil && source.Version != "" && footer.version == source.Version {
		return footer, nil
	}

	open, err := detect(source.SectionReader, match)
	if err != nil {
		return nil, err
	}
	counter := &countingReader{ReaderAt: source}
	d, err := open(io.NewSectionReader(counter, 0, source.Size()))
	if err != nil {
		return nil, err
	}
	footer := &parsedFooter{decoder: d, version: source.Version}
	slot.latest = weak.Make(footer)
	if slot.kept != nil || c.reserve(max(counter.bytes, leastFooterBytes)) {
		slot.kept = footer
	}
	return footer, nil
}

func (c *footerCache) slotOf(path string) *footerSlot {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byPath[path] == nil {
		c.byPath[path] = &footerSlot{}
	}
	return c.byPath[path]
}

// reserve reports whether there is room to keep a footer of some size, and takes that room.
func (c *footerCache) reserve(bytes int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.keptBytes+bytes > keptFooterBytes {
		return false
	}
	c.keptBytes += bytes
	return true
}

// countingReader counts the bytes that are read through it.
type countingReader struct {
	io.ReaderAt
	bytes int64
}

func (r *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	r.bytes += int64(len(p))
	return r.ReaderAt.ReadAt(p, offset)
}
