package files

import (
	"context"
	"fmt"
	"strings"

	"github.com/xgbrun/xgbrun/internal/data/table"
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

// WithChoice is for workers. It returns a store that reads the snapshots of tables that a job asks for, and leaves out
// files that its filter rules out. That store and those that derive from it read a table at one version, however often.
func (s Store) WithChoice(choice table.Choice) partition.Store {
	s.choice = choice
	s.firstVersions = map[string]string{}
	return s
}

func (s Store) warnf(format string, args ...any) {
	if s.warn != nil {
		s.warn(fmt.Sprintf(format, args...))
	}
}

// listing is what the paths of a set stand for.
type listing struct {
	// sources has an entry for each path.
	sources []source
	// files is in the order of their rows.
	files []listedFile
}

// source is one path of a set.
type source struct {
	table.Origin
	// columns is set for a table.
	columns []table.Column
}

// listedFile is a file that a path stands for.
type listedFile struct {
	match storage.Match
	// source is the place of that path in the listing.
	source int
	// inTable is what the log says of it, if the path is a table.
	inTable *table.File
}

// list returns what some files, folders, globs and tables stand for, or else what the store is pinned to.
func (s Store) list(ctx context.Context, paths []string) (l listing, err error) {
	if s.pinned != nil {
		return *s.pinned, nil
	}
	finder := s.newTableFinder()
	formats, err := finder.formatsOfPaths(ctx, paths)
	if err != nil {
		return l, err
	}
	for i, path := range paths {
		if formats[i] != nil {
			if err := s.addTable(ctx, &l, path, formats[i], ""); err != nil {
				return l, err
			}
			continue
		}
		matches, err := storage.Find(ctx, path, s.search())
		if err != nil {
			return l, unreadable(path, err)
		}
		l.addFiles(path, matches)
	}
	l.files, err = finder.checkFiles(ctx, l.files)
	return l, err
}

// addFiles adds a path that is no table.
func (l *listing) addFiles(path string, matches []storage.Match) {
	for _, match := range matches {
		l.files = append(l.files, listedFile{match: match, source: len(l.sources)})
	}
	l.sources = append(l.sources, source{Origin: table.Origin{Path: path}})
}

func (s Store) search() storage.Search {
	return storage.Search{Confined: s.confined, Roots: s.roots, Skip: storage.Hidden}
}

// folderOf returns the start of a path, up to and with its last slash.
func folderOf(path string) string { return path[:strings.LastIndexByte(path, '/')+1] }
