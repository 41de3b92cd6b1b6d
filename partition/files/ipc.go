package files

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/partition"
)

// ipcDecoder reads Arrow IPC files and streams. Arrow's own readers can neither
// count rows, nor skip batches or columns, without decoding them. So this one
// indexes the messages, and hands Arrow a stream of just what is wanted.
type ipcDecoder struct {
	source   *io.SectionReader
	schema   []byte       // the schema message
	messages []ipcMessage // dictionaries and batches, in the order to apply them
	about    partition.Info
}

type ipcMessage struct {
	meta         []byte
	bodyAt, size int64
}

// readIPCMessage reads the header at offset. meta is empty at the end of a stream.
func readIPCMessage(source *io.SectionReader, offset int64) (m ipcMessage, err error) {
	const continuation = 0xffffffff
	length := uint32(continuation)
	for ; length == continuation; offset += 4 {
		word, err := readAt(source, offset, 4)
		if err != nil {
			return m, err
		}
		length = binary.LittleEndian.Uint32(word)
	}
	if m.meta, err = readAt(source, offset, int64(length)); err != nil || length == 0 {
		return m, err
	}
	m.bodyAt, m.size = offset+int64(length), root(m.meta).int64(messageBodyLength)
	if m.size < 0 || m.size > source.Size()-m.bodyAt {
		return m, io.ErrUnexpectedEOF
	}
	return m, nil
}

func openIPCStream(source *io.SectionReader) (decoder, error) {
	var messages []ipcMessage
	for offset := int64(0); ; {
		if offset == source.Size() {
			// The format allows this, but it is also how a stream looks whose writer died.
			return nil, errors.New("the stream has no end marker, so its writer was not closed")
		}
		m, err := readIPCMessage(source, offset)
		if err != nil {
			return nil, err
		}
		if len(m.meta) == 0 {
			break
		}
		messages, offset = append(messages, m), m.bodyAt+m.size
	}
	if len(messages) == 0 {
		return nil, errors.New("the stream has no schema")
	}
	return newIPCDecoder(source, messages[0].meta, messages[1:])
}

func openIPCFile(source *io.SectionReader) (decoder, error) {
	const magic = "ARROW1"
	if tail, err := readAt(source, source.Size()-int64(len(magic)), int64(len(magic))); err != nil || string(tail) != magic {
		return nil, errors.New("its footer is missing")
	}
	footer, err := readFooter(source, len(magic))
	if err != nil {
		return nil, err
	}
	var messages []ipcMessage
	for _, field := range []int{footerDictionaries, footerBatches} {
		for block := range slices.Chunk(root(footer).vector(field, blockSize), blockSize) {
			m, err := readIPCMessage(source, int64(binary.LittleEndian.Uint64(block)))
			if err != nil {
				return nil, err
			}
			messages = append(messages, m)
		}
	}
	return newIPCDecoder(source, schemaMessage(footer), messages)
}

func newIPCDecoder(source *io.SectionReader, schema []byte, messages []ipcMessage) (decoder, error) {
	reader, err := ipc.NewReaderFromMessageReader(&messageQueue{next: newMessage(schema, nil)})
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	d := &ipcDecoder{source: source, schema: schema, messages: messages, about: partition.Info{Schema: reader.Schema()}}
	headers := bytes.Clone(schema)
	for _, m := range messages {
		headers = append(headers, m.meta...)
		if kind, header := headerOf(m.meta); kind == ipc.MessageRecordBatch {
			if header.int64(batchLength) < 0 {
				return nil, errors.New("a batch has a negative length")
			}
			d.about.Blocks = append(d.about.Blocks, header.int64(batchLength))
		}
	}
	// Headers hold only sizes, so some of the data has to tell files apart.
	var sample []byte
	if len(messages) > 0 {
		last := messages[len(messages)-1]
		sample, err = readAt(source, last.bodyAt, min(last.size, 1<<12))
	}
	d.about.Digest = digest(source.Size(), append(headers, sample...))
	return d, err
}

func (d *ipcDecoder) info() partition.Info { return d.about }

func (d *ipcDecoder) decode(_ context.Context, columns []int, ranges partition.Share, yield func(partition.Range, arrow.RecordBatch) error) error {
	schema, dictionaries := projectSchema(d.schema, columns)
	var block, wanted int
	messages := d.messages
	reader, err := ipc.NewReaderFromMessageReader(&messageQueue{
		next: newMessage(schema, nil),
		more: func() (*ipc.Message, error) {
			for len(messages) > 0 {
				m := messages[0]
				messages = messages[1:]
				kind, header := headerOf(m.meta)
				if kind == ipc.MessageDictionaryBatch && dictionaries[header.int64(dictionaryID)] {
					body, err := readAt(d.source, m.bodyAt, m.size)
					if err == nil {
						err = checkSizes(header.table(dictionaryData), body)
					}
					return newMessage(m.meta, body), err
				}
				if kind == ipc.MessageRecordBatch {
					if block++; block-1 == wanted {
						meta, body, err := projectBatch(d.about.Schema, columns, m.meta, io.NewSectionReader(d.source, m.bodyAt, m.size))
						if err != nil {
							return nil, err
						}
						return newMessage(meta, body), nil
					}
				}
			}
			return nil, io.ErrUnexpectedEOF
		},
	})
	if err != nil {
		return err
	}
	defer reader.Release()
	for _, r := range ranges {
		if wanted = r.Partition; !reader.Next() {
			return reader.Err()
		}
		if err := yield(r, reader.RecordBatch()); err != nil {
			return err
		}
	}
	return nil
}

func newMessage(meta, body []byte) *ipc.Message {
	return ipc.NewMessage(memory.NewBufferBytes(meta), memory.NewBufferBytes(body))
}

// messageQueue is an ipc.MessageReader over memory that the garbage collector owns.
type messageQueue struct {
	next *ipc.Message
	more func() (*ipc.Message, error)
}

func (q *messageQueue) Message() (*ipc.Message, error) {
	if next := q.next; next != nil {
		q.next = nil
		return next, nil
	}
	return q.more()
}

func (*messageQueue) Retain()  {}
func (*messageQueue) Release() {}
