package files

import (
	"bytes"
	"context"
	"encoding/gob"
	"io"
	"path"
	"regexp"
	"runtime"
	"sync"

	"github.com/xgbrun/xgbrun/internal/data/text"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/partition"
)

// Surveys is what a first pass over some text files has found, in a form that only this package reads.
type Surveys = map[string][]byte

// WithText returns a store that reads text files in a format. It does not scan a file again that surveys covers.
func (s Store) WithText(format partition.TextFormat, surveys Surveys) partition.Store {
	s.format = format
	s.surveys = surveys
	return s
}

// Survey scans a share of the text files in paths, so that workers can divide that work: of every
// parts files, the one numbered part. It leaves errors for Open to find.
func (s Store) Survey(ctx context.Context, paths []string, part, parts int) Surveys {
	matches, _ := s.list(ctx, paths)
	surveys := Surveys{}
	var mu sync.Mutex
	parallel.For(len(matches), runtime.GOMAXPROCS(0), func(i int) {
		if i%parts != part || !mayBeText(matches[i]) {
			return
		}
		p, err := s.describe(ctx, matches[i])
		f, isText := p.(*text.File)
		if err != nil || !isText {
			return
		}
		var encoded bytes.Buffer
		if err := gob.NewEncoder(&encoded).Encode(f.Survey); err != nil {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		surveys[surveyKey(f)] = encoded.Bytes()
	})
	return surveys
}

func mayBeText(match storage.Match) bool {
	return !namedAsBinary(match.Path) && (match.Named || text.Named(match.Path) || isZipped(match.Path))
}

func surveyKey(f *text.File) string { return f.Name + " " + f.Digest }

// sparkPart matches the files of Spark and Hadoop, which write no bytes for an empty partition.
var sparkPart = regexp.MustCompile(`^part-([mr]-)?\d{5}`)

func (s Store) openText(ctx context.Context, match storage.Match) (*text.File, error) {
	if err := text.Check(s.format); err != nil {
		return nil, err
	}
	f := &text.File{Name: match.Path, Format: s.format}
	err := withReader(ctx, match.OpenMetadata, func(source storage.Reader) (err error) {
		if source.Size() == 0 && !sparkPart.MatchString(path.Base(match.Path)) {
			return errNoBytes
		}
		f.Digest, err = digestEnds(source.SectionReader)
		return err
	})
	if err != nil {
		return nil, err
	}
	f.With = func(ctx context.Context, use func(*io.SectionReader) error) error {
		return readUnchanged(ctx, match, f.Digest, use)
	}
	if known, ok := s.surveys[surveyKey(f)]; ok {
		return f, gob.NewDecoder(bytes.NewReader(known)).Decode(&f.Survey)
	}
	return f, f.With(ctx, func(source *io.SectionReader) (err error) {
		f.Survey, err = text.Scan(match.Path, source, s.format)
		return err
	})
}

// readUnchanged opens a text file for use, if it still has the digest that it had at first.
func readUnchanged(ctx context.Context, match storage.Match, firstDigest string, use func(*io.SectionReader) error) error {
	err := withReader(ctx, match.Open, func(source storage.Reader) error {
		current, err := digestEnds(source.SectionReader)
		if err != nil {
			return err
		}
		if current != firstDigest {
			return fault.Input("the file changed while the job ran")
		}
		return use(source.SectionReader)
	})
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return unreadable(match.Path, err)
}

// digestEnds tells versions of a text file apart by its size and its first and last bytes, as it has no footer.
func digestEnds(source *io.SectionReader) (string, error) {
	n := min(source.Size(), 1<<10)
	head, err := readAt(source, 0, n)
	if err != nil {
		return "", err
	}
	tail, err := readAt(source, source.Size()-n, n)
	return digest(source.Size(), append(head, tail...)), err
}
