package cloud

import (
	"context"
	"crypto/md5"
	"fmt"
	"io"
	"time"
)

const (
	// PartSize is the most that is uploaded whole. A larger file goes in parts of at least this size.
	PartSize = 32 << 20
	// maxParts is S3's limit, which is the lowest.
	maxParts = 10_000
)

// Span is a range of an object's bytes. It is never empty.
type Span struct{ Offset, Count int64 }

// Header returns the value of the HTTP header Range that asks for the span.
func (s Span) Header() string { return fmt.Sprintf("bytes=%d-%d", s.Offset, s.Offset+s.Count-1) }

// Download starts to fetch a span, and returns the body of the answer. It retries the request by itself.
type Download func(context.Context, Span) (io.ReadCloser, error)

// ReadRange fills p from an offset on. When a body breaks off, or comes too slowly, it asks for the rest.
func ReadRange(ctx context.Context, path string, p []byte, offset int64, download Download) error {
	for attempt := 1; len(p) > 0; attempt++ {
		n, gotBody, err := readOnce(ctx, path, p, offset, download)
		if err != nil && (!gotBody || attempt == Attempts || ctx.Err() != nil) {
			return err
		}
		p = p[n:]
		offset += int64(n)
	}
	return nil
}

// readOnce tries to fill p from one body.
func readOnce(ctx context.Context, path string, p []byte, offset int64, download Download) (n int, gotBody bool, err error) {
	const slowest = 100 << 10 // bytes a second
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	body, err := download(ctx, Span{Offset: offset, Count: int64(len(p))})
	if err != nil {
		return 0, false, err
	}
	defer body.Close()
	deadline := time.AfterFunc(time.Minute+time.Duration(len(p)/slowest)*time.Second, cancel)
	defer deadline.Stop()
	n, err = io.ReadFull(body, p)
	if err != nil {
		return n, true, Unreachable(path, err)
	}
	return n, true, nil
}

// Parts cuts a file into the parts of an upload.
func Parts(data *io.SectionReader) []*io.SectionReader {
	size := max(PartSize, data.Size()/maxParts+1)
	var parts []*io.SectionReader
	for offset := int64(0); offset < data.Size(); offset += size {
		parts = append(parts, io.NewSectionReader(data, offset, min(size, data.Size()-offset)))
	}
	return parts
}

// FromStart returns another reader of the same bytes. Each try of a request needs its own.
func FromStart(data *io.SectionReader) *io.SectionReader {
	return io.NewSectionReader(data, 0, data.Size())
}

// MD5 returns the digest by which a server tells that an upload was damaged on the way.
func MD5(data *io.SectionReader) ([]byte, error) {
	hash := md5.New()
	if _, err := io.Copy(hash, FromStart(data)); err != nil {
		return nil, err
	}
	return hash.Sum(nil), nil
}
