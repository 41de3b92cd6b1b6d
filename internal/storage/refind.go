package storage

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/stall"
)

// Refind returns, as they are now, the files that Find has returned before, perhaps on another host. Of each it needs only
// Path, Base and Named. It looks at no other file. The error for one that is gone names it, and is an fs.ErrNotExist.
func Refind(ctx context.Context, earlier []Match, search Search) ([]Match, error) {
	matches := make([]Match, len(earlier))
	listings := map[string]map[string]Object{}
	for i, known := range earlier {
		err := stall.During(ctx, "finding", known.Path, func(ctx context.Context) (err error) {
			backend := For(known.Path)
			if err := search.permit(backend, known.Path); err != nil {
				return fault.Locate(err, known.Path, 0)
			}
			if b, inBucket := backend.(*bucket); inBucket {
				matches[i], err = b.refind(ctx, known, listings)
			} else {
				matches[i], err = refindOnDisk(known)
			}
			return err
		})
		if errors.Is(err, fs.ErrNotExist) {
			gone := fault.File(known.Path, "", "the job started with this file, but it is gone; put it back, or start the job anew")
			gone.Err = fs.ErrNotExist
			return nil, gone
		}
		if err != nil {
			return nil, err
		}
	}
	watchAll(matches)
	return matches, nil
}

func refindOnDisk(known Match) (Match, error) {
	info, err := os.Stat(known.Path)
	if err != nil {
		return Match{}, err
	}
	match := diskMatch(known.Path, info)
	match.Base = known.Base
	match.Named = known.Named
	return match, nil
}

// refind looks an object up in the listing of its folder, which takes far fewer requests than asking for each object.
// listings has the objects below each folder that has been listed, by their paths.
func (b *bucket) refind(ctx context.Context, known Match, listings map[string]map[string]Object) (Match, error) {
	prefix := known.Base + "/"
	if !strings.HasPrefix(known.Path, prefix) {
		object, err := b.store.Stat(ctx, known.Path)
		return objectMatch(b.store, object, known.Base, known.Named), err
	}
	if listings[prefix] == nil {
		stall.MovedTo(ctx, known.Base)
		objects, err := b.store.List(ctx, prefix)
		if err != nil {
			return Match{}, err
		}
		listings[prefix] = map[string]Object{}
		for _, object := range objects {
			listings[prefix][object.Path] = object
		}
	}
	object, found := listings[prefix][known.Path]
	if !found {
		return Match{}, fs.ErrNotExist
	}
	return objectMatch(b.store, object, known.Base, known.Named), nil
}
