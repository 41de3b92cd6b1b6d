package storage

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/cloud"
	"github.com/xgbrun/xgbrun/internal/storage/scratch"
)

// ObjectStore is all that a cloud has to provide. Folders, globs, confinement and caching are built on it.
//
// Its methods take whole paths, scheme included. They retry by themselves, and their errors name the path.
// What the server would refuse again is an input error of package fault. One about a missing object is also an fs.ErrNotExist.
// No request waits for ever on a server that has stalled. Package cloud has what it takes to keep these promises.
type ObjectStore interface {
	// Stat describes an object.
	Stat(ctx context.Context, path string) (Object, error)
	// List returns all objects whose paths start with prefix, without the markers that some tools leave for folders.
	List(ctx context.Context, prefix string) ([]Object, error)
	// ReadAt fills p, which lies within the object, from an offset on. It fails with ErrChanged if the object has been replaced.
	ReadAt(ctx context.Context, object Object, p []byte, offset int64) error
	// Put stores an object, which appears whole or not at all.
	Put(ctx context.Context, path string, data *io.SectionReader) error
	// PutIf stores a small object only in place of one version, or only if there is none if replaces is empty. It returns the
	// new version. Otherwise it fails with ErrChanged, or with errors.ErrUnsupported if the server takes no conditions.
	PutIf(ctx context.Context, path string, data []byte, replaces string) (version string, err error)
	// CheckPut reports whether Put would be allowed, and leaves no trace.
	CheckPut(ctx context.Context, path string) error
	// Remove deletes an object.
	Remove(ctx context.Context, path string) error
}

// respeller is an ObjectStore that has several spellings for the path of one object.
type respeller interface {
	// Canonical returns the same path for all of them, which the store takes too. It changes nothing after the bucket's name.
	Canonical(path string) string
}

// canonical returns the one spelling that stands for all of a path's.
func canonical(path string) string {
	if b, inBucket := For(path).(*bucket); inBucket {
		if store, ok := b.store.(respeller); ok {
			return store.Canonical(path)
		}
	}
	return path
}

// ErrChanged is the error for an object that is not the version which a request names.
var ErrChanged = cloud.ErrChanged

// Object is one version of a file in an ObjectStore.
type Object struct {
	Path string
	Size int64
	// Version is the store's own mark of these contents, such as an ETag. It may be empty.
	Version string
}

// bucket makes a Backend of an ObjectStore. A folder is only a prefix there, and there are no links. Its Lock is in lease.go.
type bucket struct {
	scheme string
	store  ObjectStore
}

func (*bucket) Abs(path string) (string, error) { return path, nil }

func (*bucket) Join(folder, name string) string { return asPrefix(folder) + name }

func (*bucket) Resolve(file string) string {
	scheme, rest, _ := strings.Cut(canonical(file), "://")
	return scheme + "://" + path.Clean(rest)
}

func (*bucket) Root(folder string) (string, error) { return folder, nil }

func (*bucket) Contains(root, path string) bool {
	// A server may resolve "..", though S3 does not. Azure takes a backslash for a slash.
	climbs := slices.Contains(strings.Split(strings.ReplaceAll(path, `\`, "/"), "/"), "..")
	return !climbs && strings.HasPrefix(canonical(path)+"/", asPrefix(canonical(root)))
}

// asPrefix returns what the paths of all files below a folder start with.
func asPrefix(folder string) string { return strings.TrimSuffix(folder, "/") + "/" }

// Find takes a path as a glob only if no file or folder has that very name, as on a disk.
func (b *bucket) Find(ctx context.Context, path string, search Search) ([]Match, error) {
	if err := search.permit(b, path); err != nil {
		return nil, err
	}
	base, pattern := splitGlob(path)
	if len(base) <= len(b.scheme) {
		return nil, fault.Input("it must name a bucket, as in %sbucket/folder", b.scheme)
	}
	matches, err := b.findNamed(ctx, path, search)
	if pattern != "" && fault.IsInput(err) {
		return b.findBelow(ctx, base, pattern, search)
	}
	return matches, err
}

// findNamed returns the file of a name, or else all below the folder of that name.
func (b *bucket) findNamed(ctx context.Context, path string, search Search) ([]Match, error) {
	folder := strings.TrimSuffix(path, "/")
	hasKey := strings.Contains(strings.TrimPrefix(path, b.scheme), "/")
	var refusal error
	if folder == path && hasKey {
		object, err := b.store.Stat(ctx, path)
		switch {
		case err == nil && object.Size > 0:
			return []Match{objectMatch(b.store, object, path, true)}, nil
		case err == nil, errors.Is(err, fs.ErrNotExist):
			// It may be a folder. Some tools leave an empty object of a folder's name.
		case fault.IsInput(err):
			refusal = err // AWS may refuse to describe a folder that it lets us list.
		default:
			return nil, err
		}
	}
	matches, err := b.findBelow(ctx, folder, "", search)
	if refusal != nil && fault.IsInput(err) {
		return nil, refusal
	}
	return matches, err
}

// findBelow returns the files below a folder that a pattern matches, or all if it is empty. It fails if there are none.
func (b *bucket) findBelow(ctx context.Context, base, pattern string, search Search) ([]Match, error) {
	objects, err := b.store.List(ctx, base+"/")
	if err != nil {
		return nil, err
	}
	var matches []Match
	for _, object := range objects {
		below := strings.TrimPrefix(object.Path, base+"/")
		matchedItself := doublestar.MatchUnvalidated(pattern, below)
		matched := pattern == "" || matchedItself || doublestar.MatchUnvalidated(pattern+"/**", below)
		// A glob can lead out of a root whose own name reads as a pattern.
		if matched && !search.skips(below) && search.permit(b, object.Path) == nil {
			named := matchedItself && picksByName(pattern)
			matches = append(matches, objectMatch(b.store, object, base, named))
		}
	}
	if len(matches) == 0 {
		return nil, fault.Input("no file matches")
	}
	return matches, nil
}

// splitGlob cuts a path before its first name that is a pattern. Neither part ends in a slash.
func splitGlob(path string) (base, pattern string) {
	first := strings.IndexAny(path, globCharacters)
	if first < 0 {
		return strings.TrimSuffix(path, "/"), ""
	}
	slash := strings.LastIndexByte(path[:first], '/')
	return path[:slash], strings.TrimSuffix(path[slash+1:], "/")
}

func (b *bucket) List(ctx context.Context, folder string) ([]string, error) {
	prefix := asPrefix(folder)
	objects, err := b.store.List(ctx, prefix)
	var names []string
	for _, object := range objects {
		if name := strings.TrimPrefix(object.Path, prefix); !strings.Contains(name, "/") {
			names = append(names, name)
		}
	}
	return names, err
}

func (b *bucket) Read(ctx context.Context, path string) ([]byte, error) {
	object, err := b.store.Stat(ctx, path)
	if err != nil {
		return nil, err
	}
	data := make([]byte, object.Size)
	return data, b.store.ReadAt(ctx, object, data, 0)
}

func (b *bucket) Write(ctx context.Context, path string, data []byte) error {
	return b.store.Put(ctx, path, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

func (b *bucket) Create(ctx context.Context, path string) (*Output, error) {
	if err := b.store.CheckPut(ctx, path); err != nil {
		return nil, err
	}
	file, err := scratch.File("")
	if err != nil {
		return nil, err
	}
	put := func(data *io.SectionReader) error { return b.store.Put(ctx, path, data) }
	return &Output{ctx: ctx, path: path, draft: bucketDraft{File: file, put: put}}, nil
}

func (b *bucket) Remove(ctx context.Context, path string) error { return b.store.Remove(ctx, path) }

func (*bucket) MakeFolder(context.Context, string) error { return nil }

// bucketDraft is a scratch file that is uploaded once it is whole.
type bucketDraft struct {
	*os.File
	put func(*io.SectionReader) error
}

func (d bucketDraft) commit(context.Context) error {
	size, err := d.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	return d.put(io.NewSectionReader(d.File, 0, size))
}

func (d bucketDraft) discard() { _ = d.Close() }
