package files

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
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
func vetFields(fields []table, depth int, budget *int) error {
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

func vetBatch(batch table) error {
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
func vetStoredSchema(text string) error {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n"))
	if err != nil {
		return err
	}
	_, err = readIPCMessage(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), 0)
	return err
}
