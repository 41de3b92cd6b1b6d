package files

import (
	"context"

	"github.com/xgbrun/xgbrun/internal/storage"
)

// Surveys describes some files, by their footers or a first pass over their text, in a form that only this package reads.
type Surveys = map[string][]byte

// Survey describes a share of the files in paths, so that workers can divide that work: of parts shares,
// the one numbered part. It leaves errors for Open to find.
func (s Store) Survey(ctx context.Context, paths []string, part, parts int) Surveys {
	matches, _ := s.list(ctx, paths)
	files, err := s.describeAll(ctx, shareOf(matches, part, parts))
	if err != nil {
		return Surveys{}
	}
	writer := surveyWriter{surveys: Surveys{}}
	for _, f := range files {
		_ = writer.add(f) // Open describes a file that is left out.
	}
	return writer.surveys
}

// shareOf cuts the files' bytes into equal parts, and returns the files whose middle is in one of them.
// Rows are shared out in much the same way, so a worker mostly describes the files that it goes on to read.
func shareOf(matches []storage.Match, part, parts int) (share []storage.Match) {
	weight := func(match storage.Match) int64 { return max(match.Size, 1) }
	var total, before int64
	for _, match := range matches {
		total += weight(match)
	}
	for _, match := range matches {
		middle := before + weight(match)/2
		if middle*int64(parts)/total == int64(part) {
			share = append(share, match)
		}
		before += weight(match)
	}
	return share
}
