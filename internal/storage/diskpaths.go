package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/stall"
)

// Abs keeps the links in a path, unless ".." follows one. The working folder may have been entered through a link too.
func (d disk) Abs(path string) (string, error) {
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = dir + "/" + path
	}
	return filepath.Clean(d.safeToClean(path)), nil
}

var globEscaper = strings.NewReplacer("*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// AbsGlob is Abs for a path that Find is to take. If that is a glob, the working folder's name does not become a part of the pattern.
func AbsGlob(path string) (string, error) {
	if For(path) != (disk{}) || filepath.IsAbs(path) || !strings.ContainsAny(path, globCharacters) {
		return Abs(path)
	}
	if _, err := os.Stat(path); err == nil {
		return Abs(path)
	}
	base, pattern := doublestar.SplitPattern(path)
	base, err := Abs(base)
	return filepath.Join(globEscaper.Replace(base), pattern), err
}

func (disk) Join(folder, name string) string { return filepath.Join(folder, name) }

func (d disk) Root(folder string) (string, error) {
	if _, err := os.Stat(folder); err != nil {
		return "", Reason(err)
	}
	return d.Abs(folder)
}

func (d disk) Contains(root, path string) bool {
	below, err := filepath.Rel(d.Resolve(root), d.Resolve(path))
	return err == nil && filepath.IsLocal(below)
}

// Resolve follows the links in as much of a path as exists. It must not clean the
// path before that: "link/.." is not ".".
func (disk) Resolve(path string) string {
	if !filepath.IsAbs(path) {
		dir, _ := os.Getwd()
		path = dir + "/" + path
	}
	linksLeft := 40 // as many as Linux follows
	return followLinks(path, &linksLeft)
}

func followLinks(path string, linksLeft *int) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	dir, name := filepath.Split(strings.TrimRight(path, "/"))
	dir = followLinks(dir, linksLeft)
	target, err := os.Readlink(filepath.Join(dir, name))
	if err != nil || *linksLeft == 0 {
		return filepath.Join(dir, name)
	}
	// The link's target does not exist, but where it would be still matters.
	*linksLeft--
	if !filepath.IsAbs(target) {
		target = dir + "/" + target
	}
	return followLinks(target, linksLeft)
}

// safeToClean returns path in a form that means the same after filepath.Clean, which takes "link/.." for ".".
func (d disk) safeToClean(path string) string {
	at := strings.LastIndex(path+"/", "/../")
	if at < 0 {
		return path
	}
	head, tail := path[:at+len("/..")], path[at+len("/.."):]
	if target := d.Resolve(head); target != d.Resolve(filepath.Clean(head)) {
		return target + tail
	}
	return path
}

func (d disk) Find(ctx context.Context, path string, search Search) ([]Match, error) {
	if err := search.permit(d, path); err != nil {
		return nil, err
	}
	base := path
	starts := []string{path} // the files and folders to walk
	info, err := os.Stat(path)
	switch {
	case err == nil && !info.IsDir():
		match := diskMatch(path, info)
		match.Base = path
		match.Named = true
		return []Match{match}, nil
	case errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(path, globCharacters):
		base, _ = doublestar.SplitPattern(path)
		starts, err = glob(ctx, d.safeToClean(path), search)
	}
	if err != nil {
		return nil, err
	}

	var matches []Match
	for _, start := range starts {
		matches, err = d.walk(ctx, matches, d.safeToClean(start), nil, search)
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(starts)
	for i, match := range matches {
		_, matchedItself := slices.BinarySearch(starts, match.Path)
		matches[i].Base = base
		matches[i].Named = matchedItself && picksByName(path)
	}
	return matches, nil
}

// glob returns the files and folders that match a pattern, and fails if there are none.
func glob(ctx context.Context, pattern string, search Search) ([]string, error) {
	base, rest := doublestar.SplitPattern(filepath.Clean(pattern))
	paths, err := doublestar.Glob(globFolder{FS: os.DirFS(base), ctx: ctx, path: base}, rest, doublestar.WithFailOnIOErrors())
	if err != nil {
		return nil, err
	}
	for i, below := range paths {
		paths[i] = filepath.Join(base, below)
	}
	paths = slices.DeleteFunc(paths, func(path string) bool {
		below, _ := filepath.Rel(base, path)
		return below != "." && search.skips(below)
	})
	if len(paths) == 0 {
		return nil, fault.Input("no file matches")
	}
	return paths, nil
}

// globFolder is the folder that a glob starts in. It notes each step, so that a long search is not taken for a stall.
type globFolder struct {
	fs.FS
	ctx  context.Context
	path string
}

func (f globFolder) Stat(name string) (fs.FileInfo, error) {
	stall.MovedTo(f.ctx, filepath.Join(f.path, name))
	return os.Stat(filepath.Join(f.path, name))
}

func (f globFolder) ReadDir(name string) ([]fs.DirEntry, error) {
	return readFolder(f.ctx, filepath.Join(f.path, name))
}

// readFolder is os.ReadDir, and notes its progress through a large folder.
func readFolder(ctx context.Context, path string) (entries []fs.DirEntry, err error) {
	const entriesAtOnce = 256
	stall.MovedTo(ctx, path)
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	for {
		some, err := folder.ReadDir(entriesAtOnce)
		if errors.Is(err, io.EOF) {
			slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
			return entries, nil
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, some...)
		stall.Moved(ctx)
	}
}

// walk appends the files at or below path. It follows links, which filepath.WalkDir does not,
// but not back into one of the folders above.
func (d disk) walk(ctx context.Context, files []Match, path string, above []fs.FileInfo, search Search) ([]Match, error) {
	stall.MovedTo(ctx, path)
	if err := search.permit(d, path); err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return append(files, diskMatch(path, info)), nil
	}
	if slices.ContainsFunc(above, func(folder fs.FileInfo) bool { return os.SameFile(folder, info) }) {
		return files, nil
	}
	children, err := readFolder(ctx, path)
	if err != nil {
		return nil, err
	}
	for _, child := range children {
		if search.skips(child.Name()) {
			continue
		}
		files, err = d.walk(ctx, files, filepath.Join(path, child.Name()), append(above, info), search)
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
