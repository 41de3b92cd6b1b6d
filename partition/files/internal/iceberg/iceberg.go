// Package iceberg reads the state of an Apache Iceberg table, in format versions 1 to 3.
//
// A table's metadata, in JSON, lists its schemas and snapshots. A snapshot has a list of manifests, and each manifest lists
// either data files or delete files; both are in Avro. The specification is at https://iceberg.apache.org/spec/.
//
// It does not use apache/iceberg-go. Importing that registers Arrow extension types for the whole program, which changes
// how plain files are read, and it links test libraries into every caller.
package iceberg

import (
	"context"
	"errors"
	"io/fs"

	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
)

// Read returns the snapshot that a request asks for. Its Path is a table's folder, a metadata file or a table in a REST catalog.
func Read(ctx context.Context, request table.Request) (*table.Snapshot, error) {
	meta, files, err := open(ctx, request)
	if err != nil {
		return nil, err
	}
	chosen, err := meta.stateAsOf(request.AsOf)
	if err != nil {
		return nil, fault.Locate(err, request.Path, 0)
	}
	columns, err := meta.columns(chosen.schema)
	if err != nil {
		return nil, fault.Locate(err, request.Path, 0)
	}
	result := &table.Snapshot{Version: chosen.version(), Latest: meta.latest.version(), Columns: columns}
	if chosen.snapshot == nil {
		return result, nil
	}
	result.Files, err = newScan(request, meta, files, columns).dataFiles(ctx, chosen.snapshot)
	if err != nil {
		return nil, err
	}
	return result, nil
}

// open returns a table's metadata, and the way to the files that it names.
func open(ctx context.Context, request table.Request) (*metadata, tableFiles, error) {
	if !table.InCatalog(request.Path) {
		return openPath(ctx, request.Files, request.Path)
	}
	source, err := newCatalog(request.Path, request.Files.Search)
	if err != nil {
		return nil, tableFiles{}, err
	}
	text, err := source.loadTable(ctx)
	if err != nil {
		return nil, tableFiles{}, err
	}
	meta, err := parseMetadata(request.Path, text)
	return meta, tableFiles{Files: request.Files}, err
}

// unsupported is the error for a table that needs a feature which this package lacks.
func unsupported(path, feature, remedy string) error {
	return fault.File(path, "", "the Iceberg table uses %s, which xgbrun does not support; %s", feature, remedy)
}

const exportRows = "export its rows to Parquet files"

// damaged is the error for a file that is not as the specification says. what is its kind, such as "manifest".
func damaged(path, what string, reason any) error {
	return fault.File(path, "", "the Iceberg %s is truncated or damaged: %v", what, reason)
}

// unreadable is the error for a file that could not be fetched.
func unreadable(ctx context.Context, path, what string, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fault.File(path, "", "the Iceberg table needs this %s, but it is not there; "+
			"its snapshot may have expired, or the table was copied in part", what)
	}
	return storage.Unreadable(path, "the Iceberg "+what, err)
}
