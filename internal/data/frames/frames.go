// Package frames lets workers read partitions that their driver holds.
//
// A worker asks for just the rows and columns that it needs. Each request is
// answered by one Arrow IPC stream, in chunks, of which only a few may be unread
// at a time. So the driver's memory does not grow with the data.
//
// Rows that came from record readers are in a scratch file. A worker on the driver's machine maps that instead.
package frames

import (
	"encoding/gob"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// window is the most chunks of one stream that may be unread.
const window = 4

func init() {
	for _, message := range []any{list{}, fetch{}, credit{}, stop{}, chunk{}, progress{}} {
		gob.Register(message)
	}
}

// Input is where the rows of one set are: in files that workers open, or else in the driver's Frame.
type Input struct {
	Paths []string
	Frame partition.Frame
}

// The messages. A worker opens a stream with list or fetch, sends a credit for each chunk that it has taken, and
// always ends with stop. The driver answers with chunks, and with progress while a chunk is slow to fill.
type (
	list  struct{ Stream int }
	fetch struct {
		Stream, Set int
		Rows        partition.Range
		Columns     []string
	}
	credit   struct{ Stream int }
	stop     struct{ Stream int }
	progress struct{ Stream int }
	// The last chunk has no Data.
	chunk struct {
		Stream int
		Data   []byte
		Err    *job.Error
	}
)

// catalog is the contents of the stream that list opens.
type catalog struct {
	Sets []listedSet
	// Schemas are IPC streams without rows. Neighbouring partitions with equal schemas share an entry.
	Schemas [][]byte
}

type listedSet struct {
	Paths      []string
	Partitions []listedPartition
}

type listedPartition struct {
	Name, Digest string
	Blocks       []int64
	// Schema is the place in catalog.Schemas, counted from 1. It is 0 for a partition without a schema.
	Schema int
	// Location is set if the rows are in the driver's scratch file.
	Location *location
}

// catalogOf describes the sets for a worker, without their rows.
func catalogOf(sets []Input) (c catalog, err error) {
	var last *arrow.Schema
	for _, set := range sets {
		listed := listedSet{Paths: set.Paths}
		for _, p := range set.Frame {
			info := p.Info()
			entry := listedPartition{Name: info.Name, Digest: info.Digest, Blocks: info.Blocks}
			if inFile, ok := p.(spilled); ok {
				entry.Location = inFile.location
			}
			if info.Schema != nil {
				if !layout.Same(info.Schema, last) {
					encoded, err := layout.EncodeSchema(info.Schema)
					if err != nil {
						return c, err
					}
					c.Schemas = append(c.Schemas, encoded)
					last = info.Schema
				}
				entry.Schema = len(c.Schemas)
			}
			listed.Partitions = append(listed.Partitions, entry)
		}
		c.Sets = append(c.Sets, listed)
	}
	return c, nil
}

// Columns returns the names in a schema, which may be nil.
func Columns(schema *arrow.Schema) (names []string) {
	if schema != nil {
		for i := range schema.NumFields() {
			names = append(names, schema.Field(i).Name)
		}
	}
	return names
}
