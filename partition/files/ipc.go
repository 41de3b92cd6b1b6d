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

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/partition"
)

// ipcDecoder reads Arrow IPC files and streams. Arrow's own readers can neither
// count rows, nor skip batches or columns, without decoding them. So this one
// indexes the messages, and hands Arrow a stream of just what is wanted.
type ipcDecoder struct {
	schema   []byte       // the schema message
	messages []ipcMessage // dictionaries and batches, in the order to apply them
	about    partition.Info
	stored   *arrow.Schema // the top-level columns
	columns  layout.Expanded
	int128   int128Columns
	// dictionaries is the result of dictionaryColumns.
	dictionaries map[int64]arrow.Field
}

// ipcMessage is a message's header, and the place and size of its body.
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
	m.meta, err = readAt(source, offset, int64(length))
	if err != nil || length == 0 {
		return m, err
	}
	m.size = root(m.meta).int64(messageBodyLength)
	if m.size < 0 || m.size > source.Size()-m.bodyAt {
		return m, io.ErrUnexpectedEOF
	}
	return m, vetMessage(m.meta)
}

func openIPCStream(source *io.SectionReader) (decoder, error) {
	var messages []ipcMessage
	var offset int64
	for {
		if offset == source.Size() {
			// The format allows this, but it is also how a stream looks whose writer died.
			return nil, errors.New("the stream has no end marker, so its writer was not closed")
		}
		m, err := readIPCMessage(source, offset)
		if err != nil {
			return nil, err
		}
		offset = m.end()
		if len(m.meta) == 0 { // the end marker
			break
		}
		messages = append(messages, m)
	}
	if offset != source.Size() {
		return nil, errors.New("more follows the stream's end marker; keep each stream in a file of its own")
	}
	if len(messages) == 0 {
		return nil, errors.New("the stream has no schema")
	}
	return newIPCDecoder(source, messages[0].meta, messages[1:])
}

func openIPCFile(source *io.SectionReader) (decoder, error) {
	footer, err := readFooter(source, "ARROW1")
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
	// A message that was left out starts where the schema or a listed message ends.
	// Writers pad the magic to 8 or 64 bytes, and some leave the schema without a frame.
	afterPadding := bytes.TrimLeft(head[len("ARROW1"):], "\x00")
	ends := []int64{int64(len(head) - len(afterPadding))}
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
	int128 := disguiseInt128(schema)
	reader, err := ipc.NewReaderFromMessageReader(&messageQueue{next: newMessage(schema, nil)})
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	d := &ipcDecoder{schema: schema, messages: messages, int128: int128}
	d.stored = int128.describe(reader.Schema())
	d.columns = layout.Expand(d.stored)
	d.about.Schema = d.columns.Schema
	d.about.RowWise = d.columns.Schema != d.stored // Reading one field reads the whole struct.
	headers := bytes.Clone(schema)
	d.dictionaries = d.dictionaryColumns()
	for _, m := range messages {
		headers = append(headers, m.meta...)
		kind, header := headerOf(m.meta)
		switch kind {
		case ipc.MessageRecordBatch:
			// A header that was wiped reads as a batch without rows. Such a batch is never decoded, so check it here.
			if len(header.vector(batchNodes, nodeSize))/nodeSize < d.stored.NumFields() {
				return nil, errors.New("a batch does not match the schema")
			}
			d.about.Blocks = append(d.about.Blocks, header.int64(batchLength))
		case ipc.MessageDictionaryBatch:
			if _, ok := d.dictionaries[header.int64(dictionaryID)]; !ok {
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
		if err != nil {
			return nil, err
		}
	}
	d.about.Digest = digest(source.Size(), append(headers, sample...))
	d.about.TextBytes, err = d.textBytes(source)
	return d, err
}

func (d *ipcDecoder) info() partition.Info { return d.about }

func (d *ipcDecoder) decode(_ context.Context, source *io.SectionReader, wanted selection, yield batchFunc) error {
	if err := d.int128.refuse(d.columns, wanted.columns); err != nil {
		return err
	}
	holders := d.columns.Holders(wanted.columns)
	schema, dictionaries := projectSchema(d.schema, holders)
	cursor := &ipcCursor{decoder: d, source: source, columns: holders, dictionaries: dictionaries, remaining: d.messages}
	reader, err := ipc.NewReaderFromMessageReader(&messageQueue{next: newMessage(schema, nil), more: cursor.next})
	if err != nil {
		return err
	}
	defer reader.Release()
	for _, rows := range wanted.ranges {
		cursor.wantedBatch = rows.Partition
		if !reader.Next() {
			return reader.Err()
		}
		batch := d.columns.Pick(reader.RecordBatch(), holders, wanted.columns)
		err := yield(rows, batch)
		batch.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// ipcCursor goes through a file's messages, and reads only those that some columns of the wanted batches need.
type ipcCursor struct {
	decoder *ipcDecoder
	source  *io.SectionReader
	columns []int
	// dictionaries has the ids of those that the columns use.
	dictionaries map[int64]bool
	remaining    []ipcMessage
	// nextBatch is the number of the first batch in remaining.
	nextBatch, wantedBatch int
}

// next returns the next dictionary of the columns, or the wanted batch if that comes first.
func (c *ipcCursor) next() (*ipc.Message, error) {
	for len(c.remaining) > 0 {
		m := c.remaining[0]
		c.remaining = c.remaining[1:]
		kind, header := headerOf(m.meta)
		if kind == ipc.MessageDictionaryBatch && c.dictionaries[header.int64(dictionaryID)] {
			return c.readDictionary(m, header)
		}
		if kind == ipc.MessageRecordBatch {
			number := c.nextBatch
			c.nextBatch++
			if number == c.wantedBatch {
				return c.readBatch(m)
			}
		}
	}
	return nil, io.ErrUnexpectedEOF
}

func (c *ipcCursor) readDictionary(m ipcMessage, header flatTable) (*ipc.Message, error) {
	body, err := readAt(c.source, m.bodyAt, m.size)
	if err != nil {
		return nil, err
	}
	batch := header.table(dictionaryData)
	all := extent{
		nodes:   len(batch.vector(batchNodes, nodeSize)) / nodeSize,
		buffers: len(batch.vector(batchBuffers, bufferSize)) / bufferSize,
	}
	if err := checkSizes(c.decoder.dictionaries[header.int64(dictionaryID)].Name, batch, extent{}, all, body); err != nil {
		return nil, err
	}
	return newMessage(m.meta, body), nil
}

func (c *ipcCursor) readBatch(m ipcMessage) (*ipc.Message, error) {
	wholeBody := io.NewSectionReader(c.source, m.bodyAt, m.size)
	meta, body, err := projectBatch(c.decoder.stored, c.columns, m.meta, wholeBody)
	if err != nil {
		return nil, err
	}
	return newMessage(meta, body), nil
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
