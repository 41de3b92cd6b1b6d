package files

import (
	"path"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/data/text"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/partition"
)

// Some names suggest that a file only accompanies the data. But licensed-2024.parquet is data, so the contents decide.

// namesBelow returns, in lower case, the names in a file's path that the user did not write.
func namesBelow(match storage.Match) []string {
	if match.Base == match.Path {
		return nil
	}
	below := strings.TrimPrefix(path.Clean(match.Path), path.Clean(match.Base)+"/")
	return strings.Split(strings.ToLower(below), "/")
}

// namedAsDocument reports whether a file is, or lies in a folder that is, named as something for people to read.
func namedAsDocument(match storage.Match) bool {
	return slices.ContainsFunc(namesBelow(match), func(name string) bool {
		isKey := strings.Contains(name, "=")
		return !isKey && (strings.HasPrefix(name, "readme") || strings.HasPrefix(name, "licen") || path.Ext(name) == ".md")
	})
}

// namedAsSidecar reports whether a file is named as a checksum, or as something that a system leaves in folders.
func namedAsSidecar(match storage.Match) bool {
	return slices.ContainsFunc(namesBelow(match), func(name string) bool {
		return strings.HasSuffix(name, "_$folder$") || strings.HasSuffix(name, ":zone.identifier") ||
			name == "thumbs.db" || name == "desktop.ini" || slices.Contains([]string{".crc", ".md5", ".sha256"}, path.Ext(name))
	})
}

func mayBeCompanion(match storage.Match) bool { return namedAsDocument(match) || namedAsSidecar(match) }

// withoutCompanions leaves out the files that are named as companions and hold no data. It warns of the documents among those.
func (s Store) withoutCompanions(files []described) []described {
	columns := map[string]bool{} // of the files that are surely data
	for _, f := range files {
		if f.err == nil && !mayBeCompanion(f.match) {
			for _, name := range columnNames(f.partition) {
				columns[name] = true
			}
		}
	}
	var documents []string
	files = slices.DeleteFunc(files, func(f described) bool {
		if !mayBeCompanion(f.match) || holdsData(f, columns) {
			return false
		}
		if !namedAsSidecar(f.match) {
			documents = append(documents, f.match.Path)
		}
		return true
	})
	if len(documents) > 0 {
		s.warnf("skipped %s, for holding no rows of this table; to leave such files out, give --data a glob such as '*.parquet'",
			fault.List(documents))
	}
	return files
}

// holdsData reports whether a file that is named as a companion is data after all. It may be damaged data.
func holdsData(f described, columns map[string]bool) bool {
	if f.err != nil {
		couldNotLook := !fault.IsInput(unreadable(f.match.Path, f.err))
		return couldNotLook || namedAsBinary(f.match.Path) || text.Named(f.match.Path)
	}
	names := columnNames(f.partition)
	file, isText := f.partition.(*text.File)
	switch {
	case !isText:
		return len(names) > 0
	case file.Survey.Rows == 0:
		return false
	case file.Survey.Width > 0:
		return true
	}
	// Prose has no column of numbers. A table in Markdown may, but its lines start with a bar.
	hasNumbers := slices.ContainsFunc(file.Survey.Columns, text.Column.HoldsNumbers)
	isMarkdown := file.Survey.Delimiter == '|' && !text.Named(f.match.Path) && file.Survey.Columns[0].Bytes == 0
	hasOwnNames := file.Format.Header == nil || *file.Format.Header
	likeTable := hasNumbers || (text.Named(f.match.Path) && hasOwnNames)
	if isMarkdown || !likeTable {
		return false
	}
	return len(columns) == 0 || slices.ContainsFunc(names, func(name string) bool { return name != "" && columns[name] })
}

// columnNames returns those of a partition, which may be a text file that has no schema yet.
func columnNames(p partition.Partition) (names []string) {
	if file, isText := p.(*text.File); isText {
		for _, c := range file.Survey.Columns {
			names = append(names, c.Name)
		}
	} else if schema := p.Info().Schema; schema != nil {
		for _, field := range schema.Fields() {
			names = append(names, field.Name)
		}
	}
	return names
}
