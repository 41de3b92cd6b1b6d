package delta

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/data/table"
)

// chooser collects those of a snapshot's files that the request keeps. It is safe for concurrent use.
type chooser struct {
	log         *tableLog
	schema      *tableSchema
	arrowSchema *arrow.Schema

	mutex sync.Mutex
	seen  map[string]bool
	files []table.File
	// err is the first thing that was wrong with a file.
	err error
}

func newChooser(log *tableLog, schema *tableSchema) *chooser {
	return &chooser{log: log, schema: schema, arrowSchema: table.Schema(schema.columns), seen: map[string]bool{}}
}

// offer takes a file of the snapshot.
func (c *chooser) offer(path string, added *fileAction) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.err != nil {
		return
	}
	if c.seen[path] {
		c.err = fmt.Errorf("it has the file %s twice", path)
		return
	}
	c.seen[path] = true

	constants, err := c.partitionValues(added)
	if err != nil {
		c.err = fmt.Errorf("for %s, %w", path, err)
		return
	}
	if c.log.keep != nil && !c.log.keep(c.arrowSchema, c.boundsOf(added, constants)) {
		return
	}
	file := table.File{Path: path, Constants: constants}
	if vector := added.DeletionVector; vector != nil {
		files, root := c.log.files, c.log.root
		load := func(ctx context.Context) (*roaring64.Bitmap, error) { return vector.load(ctx, files, root, path) }
		file.Deletes = &table.Deletes{ID: vector.id(), Load: load}
	}
	c.files = append(c.files, file)
}

func (c *chooser) partitionValues(added *fileAction) (map[string]scalar.Scalar, error) {
	if len(c.schema.partitions) == 0 {
		return nil, nil
	}
	values := make(map[string]scalar.Scalar, len(c.schema.partitions))
	for _, column := range c.schema.partitions {
		text := lookUpIgnoringCase(added.PartitionValues, column.physicalPath[0])
		if text == "" {
			values[column.name] = scalar.MakeNullScalar(column.dataType)
			continue
		}
		value, ok := parseValue(text, column.dataType)
		if !ok {
			return nil, fmt.Errorf("the partition value %q of column %q is not of the type %s", text, column.name, column.dataType)
		}
		values[column.name] = value
	}
	return values, nil
}

func lookUpIgnoringCase(values map[string]string, name string) string {
	if value, found := values[name]; found {
		return value
	}
	for key, value := range values {
		if strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}

// boundsOf returns the bounds of a file's columns. It reads the statistics only if partition values cannot answer.
func (c *chooser) boundsOf(added *fileAction, constants map[string]scalar.Scalar) func(column string) filter.Bounds {
	var stats statistics
	return func(name string) filter.Bounds {
		if value := constants[name]; value != nil {
			return filter.Exactly(value)
		}
		column := c.schema.leaves[name]
		if column == nil {
			return filter.Bounds{}
		}
		if stats == nil {
			stats = added.statistics()
		}
		return stats.bounds(column)
	}
}
