package delta

import (
	"context"
	"errors"
	"fmt"
	"strings"

	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/storage"
)

// A checkpoint up to this size is fetched from a bucket in one request. Of a larger one, each column that is used takes one.
const smallCheckpoint = 8 << 20

// row is a place in a row group. A column is read only from when it is first asked for, and one that the file lacks is null.
//
// This uses Parquet's own levels, and not Arrow's arrays. Those are built on other goroutines, where a panic
// over a damaged file cannot be caught.
type row struct {
	group *parquetfile.RowGroupReader
	size  int64 // of the file
	// leaves has, for the dotted name of each field, the numbers of the Parquet columns in it.
	leaves  map[string][]int
	cursors map[int]*cursor
	number  int64
	// err is the first failure. After it, all values are null.
	err error
}

// scanParquet calls use with each row of a file.
func scanParquet(ctx context.Context, files table.Files, path string, use func(*row)) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is damaged: %v", cause)
		}
	}()
	match, err := files.Find(ctx, path)
	if err != nil {
		return err
	}
	source, err := match.Open(ctx)
	if err != nil {
		return err
	}
	defer source.Close()
	if source.Size() <= smallCheckpoint {
		if err := source.Prefetch([]storage.Range{{To: source.Size()}}); err != nil {
			return err
		}
	}
	file, err := parquetfile.NewParquetReader(source.SectionReader)
	if err != nil {
		return err
	}

	leaves := leavesByField(file.MetaData().Schema)
	for i := range file.NumRowGroups() {
		r := &row{group: file.RowGroup(i), size: source.Size(), leaves: leaves, cursors: map[int]*cursor{}}
		for ; r.number < r.group.NumRows() && r.err == nil; r.number++ {
			use(r)
			if len(r.cursors) == 0 {
				break // The file has none of the columns that use asks for.
			}
		}
		if r.err != nil {
			return r.err
		}
	}
	return nil
}

func leavesByField(columns *schema.Schema) map[string][]int {
	leaves := map[string][]int{}
	for i := range columns.NumColumns() {
		path := columns.Column(i).ColumnPath()
		for depth := range path {
			field := dotted(path[:depth+1])
			leaves[field] = append(leaves[field], i)
		}
	}
	return leaves
}

// dotted joins names, and keeps a dot within one apart from those between them.
func dotted(path []string) string {
	names := make([]string, len(path))
	for i, name := range path {
		names[i] = strings.ReplaceAll(name, ".", `\.`)
	}
	return strings.Join(names, ".")
}

// values returns what a Parquet column has in this row. That is a single nil for a list that is null or empty.
func (r *row) values(leaf int) []any {
	if r.err == nil && r.cursors[leaf] == nil {
		r.cursors[leaf], r.err = openCursor(r.group, leaf, r.size)
	}
	if r.err == nil {
		r.err = r.cursors[leaf].advance(r.number)
	}
	if r.err != nil {
		return []any{nil}
	}
	return r.cursors[leaf].values
}

// value returns a field that is no list, or nil.
func (r *row) value(field string) any {
	if leaves := r.leaves[field]; len(leaves) == 1 {
		return r.values(leaves[0])[0]
	}
	return nil
}

func (r *row) text(field string) string {
	text, _ := r.value(field).(string)
	return text
}

// formatted returns a field of any type, as statistics in JSON would spell it.
func (r *row) formatted(path []string) (string, bool) {
	field := dotted(path)
	value := r.value(field)
	if value == nil {
		return "", false
	}
	return formatValue(value, r.cursors[r.leaves[field][0]].column)
}

// list returns a list of strings.
func (r *row) list(field string) (texts []string) {
	for _, leaf := range r.leaves[field] {
		for _, value := range r.values(leaf) {
			if text, ok := value.(string); ok {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

// pairs returns a map of strings, in which a null is empty.
func (r *row) pairs(field string) map[string]string {
	leaves := r.leaves[field]
	if len(leaves) == 0 {
		return nil
	}
	keys, values := r.values(leaves[0]), r.values(leaves[len(leaves)-1])
	if r.err == nil && (len(leaves) != 2 || len(keys) != len(values)) {
		r.err = errors.New("it is damaged: " + field + " is no map")
	}
	if r.err != nil || keys[0] == nil {
		return nil
	}
	pairs := make(map[string]string, len(keys))
	for i, key := range keys {
		name, _ := key.(string)
		pairs[name], _ = values[i].(string)
	}
	return pairs
}
