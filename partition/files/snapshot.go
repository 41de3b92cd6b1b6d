package files

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/sorting"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/job"
)

// addTable adds a table's snapshot to a listing: that of a pinned version, or else the one that the job has chosen.
func (s Store) addTable(ctx context.Context, l *listing, path string, format *tableFormat, pinnedVersion string) error {
	origin := table.Origin{Path: path, Format: format.id, Key: table.Key(ctx, path)}
	request := table.Request{Path: path, Files: table.Files{Search: s.search()}}
	request.AsOf, origin.Resumed = s.choice.For(origin.Key)
	if first := s.firstVersions[origin.Key]; first != "" {
		request.AsOf = table.AsOf{Version: first}
	}
	if pinnedVersion != "" {
		request.AsOf = table.AsOf{Version: pinnedVersion}
	}
	if where := s.choice.Where; where != nil {
		request.Keep = func(schema *arrow.Schema, bounds func(string) filter.Bounds) bool {
			return where.Decide(schema, bounds) != filter.None
		}
	}

	snapshot, matches, err := s.readSnapshot(ctx, format, request)
	if err != nil {
		if origin.Resumed && fault.IsInput(err) {
			err.Message += "; the checkpoint was trained on that version, so use an empty folder to start anew"
		}
		return err
	}
	for i, match := range matches {
		l.files = append(l.files, listedFile{match: match, source: len(l.sources), inTable: &snapshot.Files[i]})
	}
	origin.Version, origin.Latest = snapshot.Version, snapshot.Latest
	l.sources = append(l.sources, source{Origin: origin, columns: snapshot.Columns})
	if s.firstVersions != nil {
		s.firstVersions[origin.Key] = snapshot.Version
	}
	return nil
}

// readSnapshot returns a snapshot with its files in natural order, and a match for each of those.
func (s Store) readSnapshot(ctx context.Context, f *tableFormat, request table.Request) (*table.Snapshot, []storage.Match, *job.Error) {
	snapshot, err := f.read(ctx, request)
	if err != nil {
		return nil, nil, blameTable(request.Path, err)
	}
	slices.SortFunc(snapshot.Files, func(a, b table.File) int { return sorting.ComparePaths(a.Path, b.Path) })
	matches, err := storage.Refind(ctx, toFind(snapshot.Files), s.search())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fault.File(fault.From(err).File, "", "the table %s has this file at version %s, but it is gone, "+
			"as after a vacuum or an expiry of snapshots", request.Path, snapshot.Version)
	}
	if err != nil {
		return nil, nil, blameTable(request.Path, err)
	}
	for i := range matches {
		matches[i].Base = matches[i].Path // As if the user had named it, so that it is not taken for a companion.
	}
	return snapshot, matches, nil
}

// blameTable names a table in an error that names no file of its own.
func blameTable(path string, err error) *job.Error {
	if known, ok := errors.AsType[*job.Error](err); ok && known.File != "" {
		return fault.From(known)
	}
	return fault.From(unreadable(path, err))
}

// toFind returns a table's files as storage.Refind takes them. In a bucket, that lists all below each file's Base.
// If a filter has left few folders, it is each of those, and otherwise the one that holds them all.
func toFind(files []table.File) []storage.Match {
	const fewFolders = 32
	folders := map[string]bool{}
	var common string
	for i, file := range files {
		folders[folderOf(file.Path)] = true
		if i == 0 {
			common = folderOf(file.Path)
		}
		for !strings.HasPrefix(file.Path, common) {
			common = folderOf(strings.TrimSuffix(common, "/"))
		}
	}
	inOneBucket := strings.Count(common, "/") > len("//")
	matches := make([]storage.Match, len(files))
	for i, file := range files {
		base := folderOf(file.Path)
		if len(folders) > fewFolders && inOneBucket {
			base = common
		}
		matches[i] = storage.Match{Path: file.Path, Base: strings.TrimSuffix(base, "/")}
	}
	return matches
}
