package files

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"io"
	"runtime"
	"sync"

	"github.com/xgbrun/xgbrun/internal/data/text"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/partition"
)

// Surveys is what a first pass over some text files has found, in a form that only this package reads.
type Surveys = map[string][]byte

// WithText returns a store that reads text files in a format, and does not pass over those again that surveys has.
func (s Store) WithText(format partition.TextFormat, surveys Surveys) partition.Store {
	s.format, s.surveys = format, surveys
	return s
}

// Survey makes the first pass over one of so many parts of the text files in paths,
// so that workers can divide that. It leaves errors for Open to find.
func (s Store) Survey(ctx context.Context, paths []string, part, parts int) Surveys {
	entries, _ := s.list(ctx, paths)
	surveys := Surveys{}
	var mu sync.Mutex
	parallel.For(len(entries), runtime.GOMAXPROCS(0), func(i int) {
		if e := entries[i]; i%parts != part || namedAsBinary(e.path) || (!e.named && !text.Named(e.path)) {
			return
		}
		var encoded bytes.Buffer
		p, err := s.describe(ctx, entries[i])
		if f, ok := p.(*text.File); ok && err == nil && gob.NewEncoder(&encoded).Encode(f.Survey) == nil {
			mu.Lock()
			defer mu.Unlock()
			surveys[f.Name+" "+f.Digest] = encoded.Bytes()
		}
	})
	return surveys
}

func (s Store) openText(ctx context.Context, e entry) (*text.File, error) {
	f := &text.File{Name: e.path, Format: s.format}
	f.With = func(ctx context.Context, use func(*io.SectionReader) error) error {
		err := e.with(ctx, false, func(source *io.SectionReader) error {
			if now, err := digestEnds(source); err != nil || now != f.Digest {
				return cmp.Or(err, error(fault.Input("the file changed while the job ran")))
			}
			return use(source)
		})
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return unreadable(e.path, err)
	}
	err := cmp.Or(text.Check(s.format), e.with(ctx, true, func(source *io.SectionReader) (err error) {
		f.Digest, err = digestEnds(source)
		return err
	}))
	if err != nil {
		return nil, err
	}
	if known, ok := s.surveys[f.Name+" "+f.Digest]; ok {
		return f, gob.NewDecoder(bytes.NewReader(known)).Decode(&f.Survey)
	}
	return f, f.With(ctx, func(source *io.SectionReader) (err error) {
		f.Survey, err = text.Scan(source, s.format)
		return err
	})
}

// digestEnds stands in for the digest of a footer.
func digestEnds(source *io.SectionReader) (string, error) {
	n := min(source.Size(), 1<<10)
	if n == 0 {
		return "", errNoBytes
	}
	head, err := readAt(source, 0, n)
	if err != nil {
		return "", err
	}
	tail, err := readAt(source, source.Size()-n, n)
	return digest(source.Size(), append(head, tail...)), err
}
