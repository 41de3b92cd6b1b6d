package files

import (
	"context"

	"github.com/xgbrun/xgbrun/internal/resources/parallel"
)

// Surveys describes some files, by their footers or a first pass over their text, in a form that only this package reads.
type Surveys = map[string][]byte

// Survey describes a share of the files in paths, so that workers can divide that work: of parts shares,
// the one numbered part. It leaves errors for Open to find.
func (s Store) Survey(ctx context.Context, paths []string, part, parts int) Surveys {
	l, err := s.list(ctx, paths)
	if err != nil {
		return Surveys{}
	}
	wanted, _ := s.pruneByKeys(l.files)
	// Rows are shared out in much the same way as these bytes, so a worker mostly describes the files that it goes on to read.
	share := parallel.Share(wanted, func(f *listedFile) int64 { return f.match.Size }, part, parts)
	files, err := s.describeAll(ctx, share)
	if err != nil {
		return Surveys{}
	}
	writer := surveyWriter{surveys: Surveys{}}
	for _, f := range files {
		_ = writer.add(f) // Open describes a file that is left out.
	}
	return writer.surveys
}
