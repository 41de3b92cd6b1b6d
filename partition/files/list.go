package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/sorting"
	"github.com/xgbrun/xgbrun/internal/storage/bucket"
)

// list expands files, folders and globs.
func (s Store) list(ctx context.Context, paths []string) ([]entry, error) {
	var entries []entry
	for _, path := range paths {
		found, err := s.expand(ctx, path)
		if err != nil {
			return nil, unreadable(path, err)
		}
		entries = append(entries, found...)
	}
	return entries, nil
}

func (s Store) expand(ctx context.Context, path string) ([]entry, error) {
	if bucket.Has(path) {
		return s.expandRemote(ctx, path)
	}
	if err := s.permit(path); err != nil {
		return nil, err
	}
	roots, given := []string{path}, path
	info, err := os.Stat(path)
	switch {
	case err == nil && !info.IsDir():
		return []entry{{path: path, root: path, named: true}}, nil
	case errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(path, "*?[{"):
		given, _ = doublestar.SplitPattern(path)
		if roots, err = glob(cleanable(path)); err != nil {
			return nil, err
		}
	case err != nil:
		return nil, err
	}
	var found []string
	for _, root := range roots {
		if found, err = s.walk(found, cleanable(root), nil); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(found, comparePaths)
	var entries []entry
	slices.Sort(roots)
	for _, file := range slices.Compact(found) {
		_, matched := slices.BinarySearch(roots, file)
		entries = append(entries, entry{path: file, root: given, named: matched && picksByName(path)})
	}
	return entries, nil
}

func comparePaths(a, b string) int {
	return slices.CompareFunc(strings.Split(a, "/"), strings.Split(b, "/"), sorting.CompareNatural)
}

// cleanable returns path in a form that means the same after filepath.Clean,
// which takes "link/.." for ".".
func cleanable(path string) string {
	at := strings.LastIndex(path+"/", "/../")
	if at < 0 {
		return path
	}
	head, tail := path[:at+len("/..")], path[at+len("/.."):]
	if target := resolve(head); target != resolve(filepath.Clean(head)) {
		return target + tail
	}
	return path
}

func glob(pattern string) ([]string, error) {
	matches, err := doublestar.FilepathGlob(pattern, doublestar.WithFailOnIOErrors())
	if err != nil {
		return nil, err
	}
	base, _ := doublestar.SplitPattern(filepath.Clean(pattern))
	matches = slices.DeleteFunc(matches, func(match string) bool {
		below, _ := filepath.Rel(base, match)
		return below != "." && slices.ContainsFunc(strings.Split(below, "/"), bookkeeping)
	})
	if len(matches) == 0 {
		return nil, fault.Input("no file matches")
	}
	return matches, nil
}

// walk appends the files below path. It follows links, which filepath.WalkDir does not.
func (s Store) walk(found []string, path string, above []fs.FileInfo) ([]string, error) {
	if err := s.permit(path); err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return append(found, path), nil
	}
	if slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, info) }) {
		return found, nil
	}
	children, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	for _, child := range children {
		if !bookkeeping(child.Name()) {
			if found, err = s.walk(found, filepath.Join(path, child.Name()), append(above, info)); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

// permit refuses a path outside the roots, in the same words whether it exists or not.
func (s Store) permit(path string) error {
	if !s.confined {
		return nil
	}
	target := resolve(path)
	for _, root := range s.roots {
		if below, err := filepath.Rel(resolve(root), target); err == nil && filepath.IsLocal(below) && !bucket.Has(root) {
			return nil
		}
	}
	return s.outside()
}

func (s Store) outside() error {
	return fault.Input("it leads outside the agent's data roots %q; see xgbrun worker --data-root", s.roots)
}

// resolve follows the links in as much of a path as exists. It must not clean the
// path before that: "link/.." is not ".".
func resolve(path string) string {
	if !filepath.IsAbs(path) {
		dir, _ := os.Getwd()
		path = dir + "/" + path
	}
	links := 40 // as many as Linux follows
	return follow(path, &links)
}

func follow(path string, links *int) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	dir, name := filepath.Split(strings.TrimRight(path, "/"))
	dir = follow(dir, links)
	target, err := os.Readlink(filepath.Join(dir, name))
	if err != nil || *links == 0 {
		return filepath.Join(dir, name)
	}
	*links-- // It is a link to nothing, which still leads somewhere.
	if !filepath.IsAbs(target) {
		target = dir + "/" + target
	}
	return follow(target, links)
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
