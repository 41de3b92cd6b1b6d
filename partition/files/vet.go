package files

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/dustin/go-humanize"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// vetMessage checks the counts in the header of an IPC message against its size.
// Arrow allocates and recurses as they say, and running out of memory or stack
// cannot be recovered from. A vector that overruns the header panics here instead.
func vetMessage(meta []byte) error {
	root(meta).vector(messageMetadata, offsetSize)
	kind, header := headerOf(meta)
	switch kind {
	case ipc.MessageSchema:
		header.vector(schemaMetadata, offsetSize)
		budget := len(meta) / offsetSize
		return vetFields(header.tables(schemaFields), 0, &budget)
	case ipc.MessageDictionaryBatch:
		return vetBatch(header.table(dictionaryData))
	case ipc.MessageRecordBatch:
		return vetBatch(header)
	}
	return errors.New("a message is of an unknown kind")
}

// vetFields checks fields and their children. budget is how many more fields the header has room for: a damaged one may
// point at the same field again and again.
func vetFields(fields []flatTable, depth int, budget *int) error {
	const maxDepth = 64
	*budget -= len(fields)
	if *budget < 0 || depth > maxDepth {
		return errors.New("the schema is nested too deeply")
	}
	for _, field := range fields {
		field.vector(fieldMetadata, offsetSize)
		if err := vetFields(field.tables(fieldChildren), depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

func vetBatch(batch flatTable) error {
	if batch.int64(batchLength) < 0 {
		return errors.New("a batch has a negative length")
	}
	// Arrow would cut longer columns to the batch's length.
	nodes := batch.vector(batchNodes, nodeSize)
	if len(nodes) > 0 && flatbuffers.GetInt64(nodes) != batch.int64(batchLength) {
		return errors.New("a batch and its first column differ in length")
	}
	buffers := len(batch.vector(batchBuffers, bufferSize)) / bufferSize
	for count := range slices.Chunk(batch.vector(batchVariadic, countSize), countSize) {
		if flatbuffers.GetUint64(count) > uint64(buffers) {
			return errors.New("a batch lacks some of its buffers")
		}
	}
	return nil
}

// vetStoredSchema checks the IPC message that Arrow's writers keep in a Parquet footer, in Base64.
// It returns the message as Arrow can read it.
func vetStoredSchema(text string) (string, int128Columns, error) {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n"))
	if err != nil {
		return "", nil, err
	}
	m, err := readIPCMessage(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), 0)
	if err != nil {
		return "", nil, err
	}
	int128 := disguiseInt128(data[m.bodyAt-int64(len(m.meta)) : m.bodyAt])
	return base64.StdEncoding.EncodeToString(data), int128, nil
}

// maxCellBytes is the limit on one text or binary value.
const maxCellBytes = 64 << 20

var errOverLimit = fmt.Errorf("the limit is %s", humanize.IBytes(maxCellBytes))

// blameColumn names the column in an error that wraps errOverLimit.
func blameColumn(name string, err error) error {
	return fault.File("", name, "column %q %v; shorten its cells, or drop the column", name, err)
}

// The lengths of the cells are known only once they are unpacked, which is too late for a small file that unpacks to
// much. So a page or buffer beyond the limit is refused beforehand, unless its sizes are those of ordinary data:
// short values may pack to almost nothing, but long ones do not.
const (
	longValue, absurdRatio = 1 << 10, 100
	hugeValue, highRatio   = 64 << 10, 16
)

// unpacking is what a Parquet page or an IPC buffer says of itself.
type unpacking struct{ packed, unpacked, values int64 }

func (u unpacking) check() error {
	perValue, ratio := u.unpacked/max(u.values, 1), u.unpacked/max(u.packed, 1)
	if u.unpacked > maxCellBytes && (perValue > longValue && ratio > absurdRatio || perValue > hugeValue && ratio > highRatio) {
		return u.refusal()
	}
	return nil
}

func (u unpacking) refusal() error {
	return fmt.Errorf("has %s that would unpack to %s for %d of its cells, where %w",
		humanize.IBytes(uint64(u.packed)), humanize.IBytes(uint64(u.unpacked)), u.values, errOverLimit)
}

// checkCells refuses sound values among which a text or binary one exceeds the limit, at any depth.
func checkCells(data arrow.ArrayData) error {
	if data.SizeInBytes() <= maxCellBytes {
		return nil
	}
	inner := data.Children()
	if data.DataType().ID() == arrow.DICTIONARY {
		inner = []arrow.ArrayData{data.Dictionary()}
	}
	for _, child := range inner {
		if err := checkCells(child); err != nil {
			return err
		}
	}
	values := array.MakeFromData(data)
	defer values.Release()
	if text, ok := values.(interface{ ValueLen(int) int }); ok {
		for i := range values.Len() {
			if values.IsValid(i) && text.ValueLen(i) > maxCellBytes {
				return fmt.Errorf("has a cell of %s, where %w", humanize.IBytes(uint64(text.ValueLen(i))), errOverLimit)
			}
		}
	}
	return nil
}
