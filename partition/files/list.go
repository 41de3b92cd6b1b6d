package files

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/storage"
)

// list returns the files that some files, folders and globs stand for.
func (s Store) list(ctx context.Context, paths []string) ([]storage.Match, error) {
	search := storage.Search{Confined: s.confined, Roots: s.roots, Skip: bookkeeping}
	var all []storage.Match
	for _, path := range paths {
		matches, err := storage.Find(ctx, path, search)
		if err != nil {
			return nil, unreadable(path, err)
		}
		all = append(all, matches...)
	}
	return all, nil
}

// bookkeeping reports whether a name is one that tools keep beside data:
// _SUCCESS, _metadata, .part-0.crc, _temporary and the like.
func bookkeeping(name string) bool {
	lower := strings.ToLower(name)
	return strings.HasPrefix(name, ".") || (strings.HasPrefix(name, "_") && !strings.Contains(name, "=")) ||
		strings.HasSuffix(name, "_$folder$") || strings.HasSuffix(name, ":Zone.Identifier") ||
		strings.HasPrefix(lower, "readme") || strings.HasPrefix(lower, "license") ||
		lower == "thumbs.db" || lower == "desktop.ini" ||
		slices.Contains([]string{".crc", ".md", ".md5", ".sha256"}, filepath.Ext(lower))
}
