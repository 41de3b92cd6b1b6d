package storage

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/sorting"
	"github.com/xgbrun/xgbrun/internal/storage/stall"
)

// globCharacters are those that make a path a glob.
const globCharacters = "*?[{"

// Search limits what Find looks at. The zero value limits nothing.
type Search struct {
	// Confined refuses every path that leads outside Roots.
	Confined bool
	Roots    []string
	// Skip, if set, picks names of files and folders to leave out. It is not asked about names that the path spells out.
	Skip func(name string) bool
}

// Hidden is the Skip for data. As in Hadoop, it picks _SUCCESS, _temporary, .part-0.crc and the like, but not a key such as _day=1.
func Hidden(name string) bool {
	return strings.HasPrefix(name, ".") || (strings.HasPrefix(name, "_") && !strings.Contains(name, "="))
}

// Match is a file that Find has found.
type Match struct {
	File
	Path string
	Size int64
	// Version changes when the file is written. Hosts that share the file see the same one, but a copy on a disk has its own.
	Version string
	// Base is the start of Path that the user wrote: the file itself, the folder, or the part of a glob before its patterns.
	Base string
	// Named says that the user named this very file, or its kind as in *.txt, and not just a folder that it is in.
	Named bool
}

// Find returns the files that a path stands for: one file, all below a folder, or all that a glob matches.
// They are in natural order, so part-2 comes before part-10.
// Finding and reading them raises the context's stall.Alarm, if it has one.
func Find(ctx context.Context, path string, search Search) (matches []Match, err error) {
	err = stall.During(ctx, "listing", path, func(ctx context.Context) error {
		matches, err = For(path).Find(ctx, path, search)
		return err
	})
	if err != nil {
		return nil, err
	}
	watchAll(matches)
	slices.SortFunc(matches, func(a, b Match) int { return sorting.ComparePaths(a.Path, b.Path) })
	// A glob such as d/** reaches a file once by itself, and once through each folder above it.
	return slices.CompactFunc(matches, func(a, b Match) bool { return a.Path == b.Path }), nil
}

// Permits reports whether a path is one that the search may look at.
func (s Search) Permits(path string) bool { return s.permit(For(path), path) == nil }

// permit refuses a path outside the roots, in the same words whether it exists or not.
func (s Search) permit(backend Backend, path string) error {
	if !s.Confined {
		return nil
	}
	for _, root := range s.Roots {
		if sameKind(For(root), backend) && backend.Contains(root, path) {
			return nil
		}
	}
	return fault.Input("it leads outside the agent's data roots %q; see xgbrun worker --data-root", s.Roots)
}

// sameKind reports whether one backend can judge the paths of another. Buckets can, since one may have two schemes.
func sameKind(a, b Backend) bool {
	_, aIsBucket := a.(*bucket)
	_, bIsBucket := b.(*bucket)
	return a == b || (aIsBucket && bIsBucket)
}

// skips reports whether any name in a relative path is to be left out.
func (s Search) skips(relative string) bool {
	return s.Skip != nil && slices.ContainsFunc(strings.Split(relative, "/"), s.Skip)
}

// picksByName reports whether a glob asks for particular names, and not for everything in a folder.
func picksByName(glob string) bool { return strings.Trim(path.Base(glob), "*") != "" }
