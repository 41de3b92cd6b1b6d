package parts

import (
	"context"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
)

// CheckApart refuses an output folder that holds one of the inputs, or whose parts would become inputs of the next run.
// It leaves errors in the inputs for the workers to find.
func CheckApart(ctx context.Context, out string, partitionBy, inputs []string) error {
	// Resolved paths can be compared as text, also where one bucket has two schemes.
	folder := strings.TrimSuffix(storage.For(out).Resolve(out), "/") + "/"
	sample := folder
	for _, column := range partitionBy {
		sample += escapeColumn(column) + "=" + nullValue + "/"
	}
	sample += fileName(0)

	// Only a folder that has files can hold an input. Otherwise the inputs, which may be many, need no listing.
	existing, _ := storage.Find(ctx, out, storage.Search{Skip: storage.Hidden})
	for _, input := range inputs {
		if covers(storage.For(input).Resolve(input), sample) {
			return fault.File(out, "", "the output would become part of the input %s; give --out a folder outside it", input)
		}
		if len(existing) == 0 {
			continue
		}
		files, _ := storage.Find(ctx, input, storage.Search{Skip: storage.Hidden})
		for _, file := range files {
			if strings.HasPrefix(storage.For(file.Path).Resolve(file.Path), folder) {
				return fault.File(out, "", "the folder holds the input %s; give --out another one", file.Path)
			}
		}
	}
	return nil
}

// covers reports whether a file is below a folder, or is among those that a glob stands for.
func covers(input, file string) bool {
	input = strings.TrimSuffix(input, "/")
	return strings.HasPrefix(file, input+"/") || doublestar.MatchUnvalidated(input, file) || doublestar.MatchUnvalidated(input+"/**", file)
}
