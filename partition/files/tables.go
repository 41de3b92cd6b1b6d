package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/storage/stall"
)

// The folder of a Delta, Iceberg or Hudi table also holds files whose rows were deleted or replaced.
// Only its log says which rows count, so reading all of its files gives other rows than the table has.

// tableFormat tells the tables of one format by the folder that has their log.
type tableFormat struct {
	name, logFolder string
	// logFile matches a file that the log has. It is nil if the folder's name leaves no doubt.
	logFile *regexp.Regexp
}

var tableFormats = []tableFormat{
	{name: "a Delta table", logFolder: "_delta_log"},
	{name: "a Hudi table", logFolder: ".hoodie"},
	{name: "an Iceberg table", logFolder: "metadata", logFile: regexp.MustCompile(`^v?\d.*\.metadata\.json(\.gz)?$`)},
}

// checkTables refuses folders and globs that reach into a table, and warns of files in one that are named one by one.
// If the store is to read plain files, it only leaves out the tables' logs.
func (s Store) checkTables(ctx context.Context, matches []storage.Match) ([]storage.Match, error) {
	above := make([][]string, len(matches))
	var folders []string
	for i, match := range matches {
		above[i] = foldersAbove(ctx, match)
		folders = append(folders, above[i]...)
	}
	tables, err := s.findTables(ctx, slices.Compact(slices.Sorted(slices.Values(folders))))
	if err != nil {
		return nil, err
	}

	var kept []storage.Match
	warned := map[string]bool{}
	for i, match := range matches {
		at := slices.IndexFunc(above[i], func(folder string) bool { return tables[folder] != nil })
		if at < 0 {
			kept = append(kept, match)
			continue
		}
		root := above[i][at]
		table := tables[root]
		const why = "whose files may hold rows that were deleted or replaced"
		switch {
		case s.plainFiles && slices.Contains(above[i], root+"/"+table.logFolder):
			continue
		case s.plainFiles:
		case match.Base != match.Path:
			return nil, fault.File(match.Base, "", "%s is %s, %s; export its rows to plain files, "+
				"or give --plain-files to read all of its files all the same", root, table.name, why)
		case !warned[root]:
			s.warnf("%s is part of %s at %s, %s; give --plain-files if you mean the file as it is", match.Path, table.name, root, why)
			warned[root] = true
		}
		kept = append(kept, match)
	}
	return kept, nil
}

// foldersAbove returns the folders that a file lies in, by its path and by where any links in that lead.
// Where each look is a request, it leaves out the many folders of Hive's keys below the path that the user wrote.
func foldersAbove(ctx context.Context, match storage.Match) (folders []string) {
	file := match.Path
	absolute, _ := storage.Abs(file) // Without a working folder, the file would not have been found.
	folder := absolute[:strings.LastIndexByte(absolute, '/')+1]
	for _, path := range slices.Compact([]string{folder, storage.Resolve(ctx, folder) + "/"}) {
		names := strings.Split(strings.TrimSuffix(path, "/"), "/")
		for depth, name := range names {
			isScheme := depth == 0
			isCostlyKey := match.CostlyReads() && strings.Contains(name, "=") && depth > strings.Count(match.Base, "/")
			if name != "" && !isScheme && !isCostlyKey {
				folders = append(folders, strings.Join(names[:depth+1], "/"))
			}
		}
	}
	return folders
}

// findTables returns the format of each of the folders that is a table.
func (s Store) findTables(ctx context.Context, folders []string) (map[string]*tableFormat, error) {
	const requestsAtOnce = 16
	formats := make([]*tableFormat, len(folders))
	errs := make([]error, len(folders))
	parallel.For(len(folders), requestsAtOnce, func(i int) {
		errs[i] = stall.During(ctx, "listing", folders[i], func(ctx context.Context) (err error) {
			if s.search().Permits(folders[i]) {
				formats[i], err = formatOfTable(ctx, folders[i])
			}
			return err
		})
	})
	tables := map[string]*tableFormat{}
	for i, folder := range folders {
		if errs[i] != nil {
			return nil, unreadable(folder, errs[i])
		}
		tables[folder] = formats[i]
	}
	return tables, nil
}

// formatOfTable returns nil if a folder is not a table, or is one that we may not look into.
func formatOfTable(ctx context.Context, folder string) (*tableFormat, error) {
	for _, format := range tableFormats {
		log := folder + "/" + format.logFolder
		stall.Moved(ctx)
		names, err := storage.For(log).List(ctx, log)
		if _, onDisk := errors.AsType[*fs.PathError](err); err != nil && !onDisk && !fault.IsInput(err) {
			return nil, err
		}
		if format.logFile == nil && (len(names) > 0 || isFolderOnDisk(log)) {
			return &format, nil
		}
		if format.logFile != nil && slices.ContainsFunc(names, format.logFile.MatchString) {
			return &format, nil
		}
	}
	return nil, nil
}

func isFolderOnDisk(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
