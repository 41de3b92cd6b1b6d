package files

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/bucket"
)

// expandRemote is expand for a path in a bucket, where a folder is only a prefix.
func (s Store) expandRemote(ctx context.Context, path string) ([]entry, error) {
	under := func(root string) bool {
		return bucket.Has(root) && strings.HasPrefix(path+"/", strings.TrimSuffix(root, "/")+"/")
	}
	// A server may resolve "..", though S3 does not.
	if s.confined && (!slices.ContainsFunc(s.roots, under) || slices.Contains(strings.Split(path, "/"), "..")) {
		return nil, s.outside()
	}
	root, pattern := strings.TrimSuffix(path, "/"), ""
	if at := strings.IndexAny(path, "*?[{"); at >= 0 {
		at = strings.LastIndexByte(path[:at], '/')
		root, pattern = path[:at], strings.TrimSuffix(path[at+1:], "/")
	}
	if len(root) <= len(bucket.Scheme) {
		return nil, fault.Input("it must name a bucket, as in s3://bucket/folder")
	}
	var refused error
	if root == path && strings.Count(path, "/") > 2 {
		// Some tools leave an empty object of a folder's name.
		if o, err := bucket.Stat(ctx, path); err == nil && o.Size > 0 {
			return []entry{{path, path, true, &remote{o, map[int64][]byte{}}}}, nil
		} else if err != nil && !fault.IsInput(err) {
			return nil, err
		} else if !errors.Is(err, fs.ErrNotExist) {
			refused = err // AWS may answer so for a folder that it lets us list.
		}
	}
	objects, err := bucket.List(ctx, root+"/")
	if err != nil {
		return nil, err
	}
	var entries []entry
	for _, o := range objects {
		below := strings.TrimPrefix(o.Path, root+"/")
		itself := doublestar.MatchUnvalidated(pattern, below)
		matches := pattern == "" || itself || doublestar.MatchUnvalidated(pattern+"/**", below)
		if matches && !slices.ContainsFunc(strings.Split(below, "/"), bookkeeping) {
			entries = append(entries, entry{o.Path, root, itself && picksByName(pattern), &remote{o, map[int64][]byte{}}})
		}
	}
	if len(entries) == 0 {
		return nil, cmp.Or(refused, error(fault.Input("no file matches")))
	}
	slices.SortFunc(entries, func(a, b entry) int { return comparePaths(a.path, b.path) })
	return entries, nil
}
