package files

import (
	"bytes"
	"cmp"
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

func (m ipcMessage) end() int64 { return m.bodyAt + m.size }

// continuation comes before the length of each message, except in files from before Arrow 0.15.
const continuation = 0xffffffff

// readIPCMessage reads the header at offset. meta is empty at the end of a stream.
func readIPCMessage(source *io.SectionReader, offset int64) (m ipcMessage, err error) {
	length := uint32(continuation)
	for ; length == continuation; offset += 4 {
		word, err := readAt(source, offset, 4)
		if err != nil {
			return m, err
		}
		length = binary.LittleEndian.Uint32(word)
	}
	m.bodyAt = offset + int64(length)
	if m.meta, err = readAt(source, offset, int64(length)); err != nil || length == 0 {
		return m, err
	}
	if m.size = root(m.meta).int64(messageBodyLength); m.size < 0 || m.size > source.Size()-m.bodyAt {
		return m, io.ErrUnexpectedEOF
	}
	return m, vetMessage(m.meta)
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
		if offset = m.end(); len(m.meta) > 0 {
			messages = append(messages, m)
			continue
		}
		if offset != source.Size() {
			return nil, errors.New("more follows the stream's end marker; keep each stream in a file of its own")
		}
		break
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
	schema := schemaMessage(footer)
	if err := cmp.Or(vetMessage(schema), checkListed(source, messages)); err != nil {
		return nil, err
	}
	return newIPCDecoder(source, schema, messages)
}

// checkListed refuses a file whose footer lists a message twice, or leaves one out.
// Nothing else in such a file says how many rows it has.
func checkListed(source *io.SectionReader, listed []ipcMessage) error {
	bodies := map[int64]bool{}
	for _, m := range listed {
		if bodies[m.bodyAt] {
			return errors.New("its footer lists a batch twice")
		}
		bodies[m.bodyAt] = true
	}
	head, err := readAt(source, 0, min(source.Size(), 72))
	if err != nil {
		return err
	}
	// Writers pad the magic to 8 or 64 bytes, and some leave the first message without a frame.
	ends := []int64{int64(len(head) - len(bytes.TrimLeft(head[len("ARROW1"):], "\x00")))}
	if first, ok := framedAt(source, ends[0]); ok {
		ends[0] = first.end()
	}
	for _, m := range listed {
		ends = append(ends, m.end())
	}
	for _, end := range ends {
		if next, ok := framedAt(source, end); ok && !bodies[next.bodyAt] {
			return errors.New("its footer leaves out a batch")
		}
	}
	return nil
}

// framedAt returns the message that starts at offset, if one does.
func framedAt(source *io.SectionReader, offset int64) (ipcMessage, bool) {
	if word, err := readAt(source, offset, 4); err != nil || binary.LittleEndian.Uint32(word) != continuation {
		return ipcMessage{}, false
	}
	m, err := readIPCMessage(source, offset)
	return m, err == nil && len(m.meta) > 0
}

func newIPCDecoder(source *io.SectionReader, schema []byte, messages []ipcMessage) (decoder, error) {
	reader, err := ipc.NewReaderFromMessageReader(&messageQueue{next: newMessage(schema, nil)})
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	d := &ipcDecoder{source: source, schema: schema, messages: messages, about: partition.Info{Schema: reader.Schema()}}
	_, fields := headerOf(schema)
	headers, dictionaries := bytes.Clone(schema), map[int64]bool{}
	collectDictionaries(dictionaries, fields.tables(schemaFields)...)
	for _, m := range messages {
		headers = append(headers, m.meta...)
		switch kind, header := headerOf(m.meta); kind {
		case ipc.MessageRecordBatch:
			// A header that was wiped reads as a batch without rows, which nobody would look into.
			if len(header.vector(batchNodes, nodeSize))/nodeSize < d.about.Schema.NumFields() {
				return nil, errors.New("a batch does not match the schema")
			}
			d.about.Blocks = append(d.about.Blocks, header.int64(batchLength))
		case ipc.MessageDictionaryBatch:
			if !dictionaries[header.int64(dictionaryID)] {
				return nil, errors.New("a dictionary belongs to no column")
			}
		case ipc.MessageSchema:
			return nil, errors.New("it has a second schema")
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
