package table

import (
	"context"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/storage/stall"
)

// Files is how a reader gets at a table's log. A log can name any path, so each is checked against an agent's data roots.
// Its reads are watched for stalls. The error for a file that is not there is an fs.ErrNotExist.
type Files struct{ Search storage.Search }

// List returns the names directly in a folder.
func (f Files) List(ctx context.Context, folder string) (names []string, err error) {
	err = f.during(ctx, "listing", folder, func(ctx context.Context) error {
		names, err = storage.For(folder).List(ctx, folder)
		return err
	})
	return names, err
}

// Read returns a whole file.
func (f Files) Read(ctx context.Context, path string) (data []byte, err error) {
	err = f.during(ctx, "reading", path, func(ctx context.Context) error {
		data, err = storage.Read(ctx, path)
		return err
	})
	return data, err
}

// Find returns a file, to be read by ranges. Its path is never taken as a glob.
func (f Files) Find(ctx context.Context, path string) (storage.Match, error) {
	matches, err := storage.Refind(ctx, []storage.Match{{Path: path, Base: path, Named: true}}, f.Search)
	if err != nil {
		return storage.Match{}, err
	}
	return matches[0], nil
}

func (f Files) during(ctx context.Context, action, path string, do func(context.Context) error) error {
	if !f.Search.Permits(path) {
		return fault.File(path, "", "it lies outside the agent's data roots %q; see xgbrun worker --data-root", f.Search.Roots)
	}
	return stall.During(ctx, action, path, do)
}
