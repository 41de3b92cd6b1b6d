package files

import (
	"context"
	"io"
	"path"
	"regexp"

	"github.com/xgbrun/xgbrun/internal/data/text"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/partition"
)

// WithText returns a store that reads text files in a format. It does not describe a file again, in whatever format,
// that surveys covers. It shares the footers that it has read with the stores that are made from it.
func (s Store) WithText(format partition.TextFormat, surveys Surveys) partition.Store {
	s.format = format
	s.surveys = surveys
	if s.footers == nil {
		s.footers = newFooterCache()
	}
	return s
}

// sparkPart matches the files of Spark and Hadoop, which write no bytes for an empty partition.
var sparkPart = regexp.MustCompile(`^part-([mr]-)?\d{5}`)

// openText makes the first pass over a text file, unless surveyed describes a copy of it.
func (s Store) openText(ctx context.Context, match storage.Match, surveyed description) (*text.File, error) {
	if err := text.Check(s.format); err != nil {
		return nil, err
	}
	var digest string
	err := withReader(ctx, match.OpenMetadata, func(source storage.Reader) (err error) {
		if source.Size() == 0 && !sparkPart.MatchString(path.Base(match.Path)) {
			return errNoBytes
		}
		digest, err = digestEnds(source.SectionReader)
		return err
	})
	if err != nil {
		return nil, err
	}
	f := s.newTextFile(match, digest)
	if surveyed.TextStats != nil && surveyed.Digest == digest {
		return f, decodeGob(surveyed.TextStats, &f.Survey)
	}
	return f, f.With(ctx, func(source *io.SectionReader) (err error) {
		f.Survey, err = text.Scan(match.Path, source, s.format)
		return err
	})
}

// newTextFile returns a text file that still lacks its Survey.
func (s Store) newTextFile(match storage.Match, digest string) *text.File {
	with := func(ctx context.Context, use func(*io.SectionReader) error) error {
		return readUnchanged(ctx, match, digest, use)
	}
	return &text.File{Name: match.Path, Digest: digest, Format: s.format, With: with}
}

// readUnchanged opens a text file for use, if it still has the digest that it had at first.
func readUnchanged(ctx context.Context, match storage.Match, firstDigest string, use func(*io.SectionReader) error) error {
	err := withReader(ctx, match.Open, func(source storage.Reader) error {
		if match.CostlyReads() { // A bucket itself refuses to read an object that was replaced.
			return use(source.SectionReader)
		}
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
