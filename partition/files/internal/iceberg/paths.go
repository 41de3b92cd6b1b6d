package iceberg

import (
	"context"
	"path"
	"strings"

	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/storage"
)

// tableFiles reaches the files that a table's metadata names. It calls a name in the metadata a location.
type tableFiles struct {
	table.Files
	// The table was written in oldFolder, and lies in newFolder. Both end in a slash, and are empty if it has not moved.
	oldFolder, newFolder string
}

// path returns where the file of a location is now, as package storage takes it.
func (f tableFiles) path(location string) string {
	file := storagePath(location)
	if below, inside := strings.CutPrefix(file, f.oldFolder); inside {
		return f.newFolder + below
	}
	return file
}

// read returns the whole file of a location. what is its kind, for errors.
func (f tableFiles) read(ctx context.Context, location, what string) ([]byte, error) {
	data, err := f.Read(ctx, f.path(location))
	if err != nil {
		return nil, unreadable(ctx, f.path(location), what, err)
	}
	return data, nil
}

// storagePath turns Hadoop's spellings into ours. A location is not escaped, though it looks like a URL.
func storagePath(location string) string {
	scheme, rest, _ := strings.Cut(location, ":")
	switch {
	case scheme == "s3a" || scheme == "s3n":
		return "s3:" + rest
	case scheme == "file" && strings.HasPrefix(rest, "//localhost/"):
		return path.Clean(strings.TrimPrefix(rest, "//localhost"))
	case scheme == "file":
		return path.Clean(strings.TrimPrefix(rest, "//"))
	case strings.Contains(location, "://"):
		return location
	}
	return path.Clean(location)
}

// findMove returns the folder that a table was written in and the one that it lies in, if its metadata file shows them to differ.
func findMove(ctx context.Context, meta *metadata, metadataFile string) (oldFolder, newFolder string) {
	oldFolder = asFolder(meta.Location)
	if elsewhere := meta.Properties["write.metadata.path"]; elsewhere != "" && asFolder(elsewhere) != oldFolder+metadataFolder+"/" {
		return "", "" // The place of the metadata says nothing of the table's.
	}
	if absolute, err := storage.Abs(metadataFile); err == nil && !strings.Contains(metadataFile, metadataFolder+"/") {
		metadataFile = absolute // The working folder may be the metadata folder.
	}
	folder, _ := path.Split(metadataFile)
	newFolder, name := path.Split(strings.TrimRight(folder, "/"))
	if name != metadataFolder {
		return "", ""
	}
	if storage.Resolve(ctx, oldFolder+metadataFolder) == storage.Resolve(ctx, storagePath(folder)) {
		return "", ""
	}
	return oldFolder, newFolder
}

func asFolder(location string) string { return strings.TrimRight(storagePath(location), "/") + "/" }
