// Package table describes one state of a Delta or Iceberg table, in terms that suit both.
//
// A reader of a format turns a table's log into a Snapshot. Package files turns that into partitions.
package table

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/xgbrun/xgbrun/internal/data/filter"
)

// Snapshot is a table at one version.
type Snapshot struct {
	// Version identifies it. As an AsOf, it gives the same rows and columns whatever has been written since.
	Version string
	// Latest is the Version that the table has now.
	Latest string
	// Columns is in the table's order, and includes the columns that it is partitioned by.
	Columns []Column
	// Files has the Parquet files that hold its rows, in any order. It may leave out those that Request.Keep refuses.
	Files []File
}

// Column is a column of a table, or a field of a struct.
type Column struct {
	Name string
	// Type is what the values are read as. Files may store a narrower type. It is nil for a struct that has Fields.
	Type   arrow.DataType
	Fields []Column
	// ID, unless it is 0, is the Parquet field id that files store the column under.
	// Otherwise, and in a file without ids, the column is stored under any of StoredNames.
	ID          int
	StoredNames []string
	// AnyCase says that a stored name may differ from those in case.
	AnyCase bool
	// Default, if set, is the value in files that lack the column. Otherwise that is null.
	Default scalar.Scalar
}

// File is one data file of a snapshot.
type File struct {
	// Path is as package storage takes it.
	Path string
	// Constants has the columns that have one value in all rows, by their full names, such as "region" or "user.age".
	// Each has its column's Type, and may be null. They count whether or not the file stores them.
	Constants map[string]scalar.Scalar
	// Deletes is nil if all rows count.
	Deletes *Deletes
}

// Deletes is the rows of a file that the table has deleted.
type Deletes struct {
	// ID differs for different deletes of one file.
	ID string
	// Load returns their places in the file, from 0. It is safe for concurrent use.
	Load func(ctx context.Context) (*roaring64.Bitmap, error)
}

// Request says which snapshot to read, and how.
type Request struct {
	// Path is the table's folder, as the user wrote it. For Iceberg it may also be a metadata file or a URL of a catalog.
	Path  string
	AsOf  AsOf
	Files Files
	// Keep, if set, is asked about each file, and returns false if the statistics show that none of its rows is wanted.
	// schema is Schema(Snapshot.Columns). bounds takes a full name, and is called only during Keep. It covers Constants too.
	Keep func(schema *arrow.Schema, bounds func(column string) filter.Bounds) bool
}
