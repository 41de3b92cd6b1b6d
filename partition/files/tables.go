package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/storage/stall"
	"github.com/xgbrun/xgbrun/partition/files/internal/delta"
	"github.com/xgbrun/xgbrun/partition/files/internal/iceberg"
)

// The folder of a Delta, Iceberg or Hudi table also holds files whose rows were deleted or replaced.
// Only its log says which rows count, so reading all of its files gives other rows than the table has.

// tableFormat tells the tables of one format by the folder that has their log.
type tableFormat struct {
	// id is the table.Origin's Format, and name is for messages.
	id, name, logFolder string
	// logFile matches a file that the log has. It is nil if the folder's name leaves no doubt.
	logFile *regexp.Regexp
	// read is nil for a format that is only recognized.
	read func(context.Context, table.Request) (*table.Snapshot, error)
}

var (
	deltaFormat   = &tableFormat{id: "delta", name: "a Delta table", logFolder: "_delta_log", read: delta.Read}
	hudiFormat    = &tableFormat{id: "hudi", name: "a Hudi table", logFolder: ".hoodie"}
	icebergFormat = &tableFormat{
		id: "iceberg", name: "an Iceberg table", logFolder: "metadata", read: iceberg.Read,
		logFile: regexp.MustCompile(`^v?\d.*\.metadata\.json(\.gz)?$`),
	}
	tableFormats = []*tableFormat{deltaFormat, hudiFormat, icebergFormat}
)

// tableFinder tells which folders are tables, and looks into each only once.
type tableFinder struct {
	Store
	// formats has the folders that it has looked into, by their absolute paths. It has nil for those that are no table.
	formats map[string]*tableFormat
}

func (s Store) newTableFinder() tableFinder {
	return tableFinder{Store: s, formats: map[string]*tableFormat{}}
}

// formatsOfPaths returns, for each of a set's paths, the format of the table that it names, or nil if it is to be read as files.
func (f tableFinder) formatsOfPaths(ctx context.Context, paths []string) ([]*tableFormat, error) {
	formats := make([]*tableFormat, len(paths))
	folders := make([]string, len(paths))
	for i, path := range paths {
		switch {
		case table.InCatalog(path), iceberg.IsMetadataFile(path):
			formats[i] = icebergFormat
		case !f.plainFiles:
			absolute, _ := storage.Abs(path) // Finding the files will say what is wrong.
			folders[i] = strings.TrimSuffix(absolute, "/")
		}
	}
	if err := f.lookInto(ctx, folders); err != nil {
		return nil, err
	}
	for i, folder := range folders {
		if format := f.formats[folder]; format != nil && format.read != nil {
			formats[i] = format
		}
	}
	return formats, nil
}

// checkFiles refuses folders and globs that reach into a table, and warns of files in one that are named one by one.
// If the store is to read plain files, it only leaves out the tables' logs. Files that a table's log has listed pass.
func (f tableFinder) checkFiles(ctx context.Context, files []listedFile) ([]listedFile, error) {
	above := make([][]string, len(files))
	var folders []string
	for i, file := range files {
		switch {
		case file.inTable != nil:
		case i > 0 && file.source == files[i-1].source && folderOf(file.match.Path) == folderOf(files[i-1].match.Path):
			above[i] = above[i-1]
		default:
			above[i] = foldersAbove(ctx, file.match)
			folders = append(folders, above[i]...)
		}
	}
	if err := f.lookInto(ctx, folders); err != nil {
		return nil, err
	}

	var kept []listedFile
	warned := map[string]bool{}
	for i, file := range files {
		at := slices.IndexFunc(above[i], func(folder string) bool { return f.formats[folder] != nil })
		if at < 0 {
			kept = append(kept, file)
			continue
		}
		match, root := file.match, above[i][at]
		format := f.formats[root]
		const why = "whose files may hold rows that were deleted or replaced"
		switch {
		case f.plainFiles && slices.Contains(above[i], root+"/"+format.logFolder):
			continue
		case f.plainFiles:
		case match.Base != match.Path:
			advice := "give just that folder as the path, and choose rows with --where"
			if format.read == nil {
				advice = "export its rows to plain files"
			}
			return nil, fault.File(match.Base, "", "%s is %s, %s; %s, or give --plain-files to read all of its files all the same",
				root, format.name, why, advice)
		case !warned[root]:
			f.warnf("%s is part of %s at %s, %s; give --plain-files if you mean the file as it is", match.Path, format.name, root, why)
			warned[root] = true
		}
		kept = append(kept, file)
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

// lookInto adds some folders to f.formats. It ignores an empty path.
func (f tableFinder) lookInto(ctx context.Context, folders []string) error {
	const requestsAtOnce = 16
	folders = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(folders))), func(folder string) bool {
		_, known := f.formats[folder]
		return known || folder == ""
	})
	formats := make([]*tableFormat, len(folders))
	errs := make([]error, len(folders))
	parallel.For(len(folders), requestsAtOnce, func(i int) {
		errs[i] = stall.During(ctx, "listing", folders[i], func(ctx context.Context) (err error) {
			if f.search().Permits(folders[i]) {
				formats[i], err = formatOfTable(ctx, folders[i])
			}
			return err
		})
	})
	for i, folder := range folders {
		if errs[i] != nil {
			return unreadable(folder, errs[i])
		}
		f.formats[folder] = formats[i]
	}
	return nil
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
			return format, nil
		}
		if format.logFile != nil && slices.ContainsFunc(names, format.logFile.MatchString) {
			return format, nil
		}
	}
	return nil, nil
}

func isFolderOnDisk(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
