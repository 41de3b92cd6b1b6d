// Package parts writes predictions as a folder of Parquet files, from many workers at once.
//
//	scores/
//	  region=eu/part-00000.xgbrun.parquet   the rows of part 0 that have this value
//	  region=us/part-00000.xgbrun.parquet
//	  _SUCCESS                              written last
//	  _xgbrun/RUN/running                   there only while the job may write
//	  _xgbrun/RUN/region=eu/part-...new     a file that waits to replace an earlier output
//
// A part is a fixed range of rows, so any worker of any attempt writes the same rows under the same names.
// The driver opens a Folder, and hands its Target to the workers. Each writes its parts through a Writer, and
// reports them. The driver keeps those reports across attempts, and finally commits or discards the folder.
package parts

import (
	"fmt"
	"math"
	"regexp"
	"strings"
)

// Part is some consecutive rows of the input.
type Part struct {
	// Number is its place among all parts, from 0.
	Number int
	Rows   int64

	// The rest is set once it is written. Files has paths below the folder.
	Files []string
	// Unseen counts, by column, the values of categories that the model does not know.
	Unseen map[string]int64
}

// Size returns how many rows a part has, given those of the whole input. The size and the number of the parts
// grow together: a million rows give 32 parts, and a billion give 989. A small input still gives work to 16 workers.
func Size(rows int64) int64 {
	const fewestParts, fewestRows = 16, 256
	size := int64(32 * math.Sqrt(float64(rows)))
	size = min(size, (rows+fewestParts-1)/fewestParts)
	return max(size, fewestRows)
}

// IsFolder reports whether the output of a job is a folder.
func IsFolder(out string) bool { return strings.HasSuffix(out, "/") }

const (
	successName = "_SUCCESS"
	// workFolder holds the lock, and a folder for the current run. Readers of tables skip names such as this.
	workFolder = "_xgbrun"
	markerName = "running"
	// stagedSuffix hides a waiting file from readers that take all of **/*.parquet.
	stagedSuffix = ".new"
)

// fileName returns the name of a part's files. It differs from those of other programs, whose files must never be replaced.
func fileName(number int) string { return fmt.Sprintf("part-%05d.xgbrun.parquet", number) }

var (
	// partPath matches the path of a part's file below the folder.
	partPath = regexp.MustCompile(`^([^/]+=[^/]+/)*part-\d+\.xgbrun\.parquet$`)
	// draftName matches the name that package storage gives one of our files on a disk, until it is whole.
	draftName = regexp.MustCompile(`^\.(part-\d+\.xgbrun\.parquet(\.new)?|_SUCCESS|running)\d+$`)
)
