package files

import (
	"context"
	"fmt"

	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/partition"
)

// WithListing returns a store that tells warn of files which it skips or has doubts about.
// With plainFiles, it reads the files of a Delta, Iceberg or Hudi table as it would any others.
func (s Store) WithListing(plainFiles bool, warn func(message string)) partition.Store {
	s.plainFiles = plainFiles
	s.warn = warn
	return s
}

func (s Store) warnf(format string, args ...any) {
	if s.warn != nil {
		s.warn(fmt.Sprintf(format, args...))
	}
}

// list returns the files that some files, folders and globs stand for, or else those that the store is pinned to.
func (s Store) list(ctx context.Context, paths []string) ([]storage.Match, error) {
	if s.pinned != nil {
		return *s.pinned, nil
	}
	var all []storage.Match
	for _, path := range paths {
		matches, err := storage.Find(ctx, path, s.search())
		if err != nil {
			return nil, unreadable(path, err)
		}
		all = append(all, matches...)
	}
	return s.checkTables(ctx, all)
}

func (s Store) search() storage.Search {
	return storage.Search{Confined: s.confined, Roots: s.roots, Skip: storage.Hidden}
}
