package iceberg

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/xgbrun/xgbrun/internal/data/table"
)

// The field ids of the two columns of a position delete file.
const (
	pathColumnID     = 2147483546
	positionColumnID = 2147483545
)

// deleteFile is a file of position or equality deletes, or one deletion vector.
type deleteFile struct {
	*entry
	files tableFiles
	// The locations of the data files that it names lie between these. highest is empty if that is not known.
	lowest, highest string

	mu sync.Mutex
	// positions has the deleted rows by the location of their data file. It is nil until they are first needed.
	positions map[string]*roaring64.Bitmap
}

func newDeleteFile(e *entry, files tableFiles) *deleteFile {
	d := &deleteFile{entry: e, files: files}
	switch {
	case e.Content != positionDeletes:
	case e.DataFile != "":
		d.lowest, d.highest = e.DataFile, e.DataFile
	default:
		lower, _ := e.Lower.of(pathColumnID)
		upper, _ := e.Upper.of(pathColumnID)
		d.lowest, d.highest = string(lower), string(upper)
	}
	return d
}

func (d *deleteFile) isVector() bool { return strings.EqualFold(d.Format, "puffin") }

// unsupportedFeature names what keeps the file from being read. It is empty if nothing does.
func (d *deleteFile) unsupportedFeature() string {
	switch {
	case d.Content == equalityDeletes:
		return "equality deletes"
	case d.Content != positionDeletes:
		return fmt.Sprintf("delete files of kind %d", d.Content)
	case len(d.KeyMetadata) > 0:
		return "encryption"
	case !isParquet(d.Format) && !d.isVector():
		return formatName(d.Format) + " delete files"
	}
	return ""
}

// appliesTo reports whether it may delete rows of a data file that is in its scope.
func (d *deleteFile) appliesTo(data *entry) bool {
	if d.Content == equalityDeletes { // Unlike a position delete, it spares the rows of its own commit.
		return data.sequence < d.sequence
	}
	return data.sequence <= d.sequence && d.lowest <= data.Location && (d.highest == "" || data.Location <= d.highest)
}

// addPositions adds the rows that it deletes from a data file. The first call that succeeds reads the file for all others.
func (d *deleteFile) addPositions(ctx context.Context, dataFile string, to *roaring64.Bitmap) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.positions == nil {
		positions, err := d.readPositions(ctx)
		if err != nil {
			return err
		}
		d.positions = positions
	}
	if deleted := d.positions[dataFile]; deleted != nil {
		to.Or(deleted.Clone())
	}
	return nil
}

// deleteIndex has the delete files of a snapshot by their scope: one data file, one partition or the whole table.
type deleteIndex struct {
	tablePath               string
	byDataFile, byPartition map[string][]*deleteFile
	global                  []*deleteFile
	hasUnsupported          bool
}

func indexDeletes(tablePath string, files []*deleteFile) *deleteIndex {
	index := &deleteIndex{tablePath: tablePath, byDataFile: map[string][]*deleteFile{}, byPartition: map[string][]*deleteFile{}}
	for _, d := range files {
		switch {
		case d.lowest != "" && d.lowest == d.highest:
			index.byDataFile[d.lowest] = append(index.byDataFile[d.lowest], d)
		case d.Content != positionDeletes && d.spec.isUnpartitioned():
			index.global = append(index.global, d)
		default:
			key := d.partitionKey()
			index.byPartition[key] = append(index.byPartition[key], d)
		}
		if d.unsupportedFeature() != "" {
			index.hasUnsupported = true
		}
	}
	return index
}

// applyingTo returns the delete files that may delete rows of a data file. It fails if one of them cannot be read.
func (x *deleteIndex) applyingTo(data *entry) ([]*deleteFile, error) {
	files := slices.Concat(x.byDataFile[data.Location], x.global)
	if len(x.byPartition) > 0 {
		files = append(files, x.byPartition[data.partitionKey()]...)
	}
	files = slices.DeleteFunc(files, func(d *deleteFile) bool { return !d.appliesTo(data) })
	if slices.ContainsFunc(files, (*deleteFile).isVector) { // A vector includes all position deletes that came before it.
		files = slices.DeleteFunc(files, func(d *deleteFile) bool { return d.Content == positionDeletes && !d.isVector() })
	}
	for _, d := range files {
		if feature := d.unsupportedFeature(); feature != "" {
			return nil, unsupported(x.tablePath, feature, "compact it, as with Spark's rewrite_data_files, or "+exportRows)
		}
		if d.isVector() && d.DataFile == "" {
			return nil, damaged(x.tablePath, "manifest", "a deletion vector in "+d.Location+" names no data file")
		}
	}
	return files, nil
}

// combineDeletes returns what some delete files delete from a data file, without reading them yet.
func combineDeletes(dataFile string, files []*deleteFile) *table.Deletes {
	if len(files) == 0 {
		return nil
	}
	names := make([]string, len(files))
	for i, d := range files {
		names[i] = fmt.Sprintf("%q@%d", d.Location, d.Offset)
	}
	slices.Sort(names)
	id := sha256.Sum256([]byte(strings.Join(names, "")))
	return &table.Deletes{
		ID: hex.EncodeToString(id[:12]),
		Load: func(ctx context.Context) (*roaring64.Bitmap, error) {
			deleted := roaring64.New()
			for _, d := range files {
				if err := d.addPositions(ctx, dataFile, deleted); err != nil {
					return nil, err
				}
			}
			return deleted, nil
		},
	}
}
