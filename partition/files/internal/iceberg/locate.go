package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
)

const (
	metadataFolder = "metadata"
	hintName       = "version-hint.text"
	nameTheFile    = "name the table's current metadata file, or its catalog"
)

// numberedName matches v7.metadata.json, of a table without a catalog, and 00007-UUID.metadata.json, of one with a catalog.
var numberedName = regexp.MustCompile(`^v?(\d{1,18})(-[^.]*)?(\.gz)?\.metadata\.json(\.gz)?$`)

// draftName matches UUID.metadata.json, which a writer renames to commit it. Its UUID may start with a number.
var draftName = regexp.MustCompile(`^\w{8}(-\w{4}){3}-\w{12}\.`)

// IsMetadataFile reports whether a path has the name of a table's metadata file.
func IsMetadataFile(path string) bool {
	return strings.HasSuffix(strings.TrimSuffix(path, ".gz"), ".metadata.json")
}

// openPath reads the metadata of a table that is given by its folder or by a metadata file.
func openPath(ctx context.Context, files table.Files, given string) (*metadata, tableFiles, error) {
	file := given
	if !IsMetadataFile(given) {
		var err error
		file, err = currentMetadataFile(ctx, files, storage.For(given).Join(given, metadataFolder))
		if err != nil {
			return nil, tableFiles{}, err
		}
	}
	text, err := files.Read(ctx, file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, tableFiles{}, fault.File(file, "", "there is no such Iceberg metadata file")
	}
	if err != nil {
		return nil, tableFiles{}, unreadable(ctx, file, "metadata file", err)
	}
	meta, err := parseMetadata(file, text)
	if err != nil {
		return nil, tableFiles{}, err
	}
	found := tableFiles{Files: files}
	found.oldFolder, found.newFolder = findMove(ctx, meta, file)
	return meta, found, nil
}

// currentMetadataFile returns the path of the latest metadata file in a table's metadata folder.
func currentMetadataFile(ctx context.Context, files table.Files, folder string) (string, error) {
	backend := storage.For(folder)
	names, err := files.List(ctx, folder)
	if err != nil {
		return "", unreadable(ctx, folder, "metadata folder", err)
	}
	var hint []byte
	if slices.Contains(names, hintName) {
		hint, err = files.Read(ctx, backend.Join(folder, hintName))
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // A writer removes the hint before it writes the next.
			return "", unreadable(ctx, backend.Join(folder, hintName), "version hint", err)
		}
	}
	name, err := chooseMetadataFile(names, strings.TrimSpace(string(hint)))
	if err != nil {
		return "", fault.Locate(err, folder, 0)
	}
	return backend.Join(folder, name), nil
}

// chooseMetadataFile picks the current one among the names in a metadata folder. hint is a number, a name or empty.
// A hint may be stale, since it is written after the commit. It may also be newer than the names.
func chooseMetadataFile(names []string, hint string) (string, error) {
	hinted, err := strconv.ParseInt(strings.TrimPrefix(strings.TrimSuffix(hint, ".metadata.json"), "v"), 10, 64)
	isNumber := err == nil
	if hint != "" && !isNumber {
		if IsMetadataFile(hint) {
			return path.Base(hint), nil
		}
		return path.Base(hint) + ".metadata.json", nil
	}

	byNumber := map[int64][]string{}
	highest := int64(-1)
	for _, name := range slices.Sorted(slices.Values(names)) {
		parts := numberedName.FindStringSubmatch(name)
		switch {
		case !IsMetadataFile(name), storage.Hidden(name), draftName.MatchString(name):
		case parts != nil:
			number, _ := strconv.ParseInt(parts[1], 10, 64)
			byNumber[number] = append(byNumber[number], name)
			highest = max(highest, number)
		case hint == "":
			return "", fault.Input("%s has no number, and may be the latest; %s", name, nameTheFile)
		}
	}
	if isNumber && hinted > highest {
		return newerName(byNumber[highest], hinted), nil
	}
	latest, first := byNumber[highest], byNumber[0]
	switch {
	case len(latest) == 0:
		return "", fault.Input("it has no numbered Iceberg metadata file; %s", nameTheFile)
	case len(latest) > 1:
		return "", fault.Input("both %s and %s may be the latest, and only the catalog knows which; %s", latest[0], latest[1], nameTheFile)
	case len(first) > 1:
		return "", fault.Input("more than one table was created here, by %s and %s; %s", first[0], first[1], nameTheFile)
	}
	return latest[0], nil
}

// newerName returns the name of a version that was committed after the listing. It is compressed if the one before it is.
func newerName(before []string, version int64) string {
	suffix := ".metadata.json"
	if len(before) > 0 {
		suffix = before[0][strings.IndexByte(before[0], '.'):]
	}
	return "v" + strconv.FormatInt(version, 10) + suffix
}
