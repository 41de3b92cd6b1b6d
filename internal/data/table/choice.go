package table

import (
	"context"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/storage"
)

// Choice is what a job wants of its paths. The zero value takes all files, and each table as it is now.
type Choice struct {
	// Where, if set, lets a store leave out files in which no row can satisfy it.
	Where *filter.Predicate
	// AllColumns says that a set has the columns of any of its plain files, so Where must leave none of those out.
	AllColumns bool
	// Of Versions, AsOf and Resumed, the first that has something for a table selects its snapshot.
	// The maps are by Key. Resumed has the versions that a checkpoint was trained on.
	Versions map[string]AsOf
	AsOf     AsOf
	Resumed  map[string]string
}

// For returns the snapshot to read of a table, and whether that is a checkpoint's.
func (c Choice) For(key string) (asOf AsOf, resumed bool) {
	if asOf, found := c.Versions[key]; found {
		return asOf, false
	}
	if version, found := c.Resumed[key]; found && c.AsOf == (AsOf{}) {
		return AsOf{Version: version}, true
	}
	return c.AsOf, false
}

// Key returns the same for all paths that lead to one table.
func Key(ctx context.Context, path string) string {
	if InCatalog(path) {
		return path
	}
	return storage.Resolve(ctx, path)
}

// Origin is what a store has found at one of a set's paths.
type Origin struct {
	Path string
	// Format is "delta" or "iceberg" for a table, and otherwise empty. So are the three that follow.
	Format string
	// Key is as the function gives it. Version and Latest are as in Snapshot.
	Key, Version, Latest string
	// Resumed says that a checkpoint has chosen the version.
	Resumed bool
	// NamedBy has the paths in the job's TableVersions that lead to the table. The worker fills it in.
	NamedBy []string
	// Partitions is how many of the set's it gives. They follow those of the paths before it.
	Partitions int
}
