package frames

import (
	"cmp"
	"context"
	"encoding/gob"
	"io"
	"iter"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/storage/stall"
	"github.com/xgbrun/xgbrun/internal/transport/chunks"
	"github.com/xgbrun/xgbrun/partition"
)

// Client is the worker's side: it reads partitions from the driver. It is safe for concurrent use.
type Client struct {
	send func(any) error

	mu      sync.Mutex
	lastID  int // of the stream that was opened last
	streams map[int]incoming
}

// incoming is a stream that is being read.
type incoming struct {
	chunks chan chunk
	// watch is nil for a stream that may take any time.
	watch *stall.Watch
}

// NewClient returns a client that asks through send.
func NewClient(send func(any) error) *Client {
	return &Client{send: send, streams: map[int]incoming{}}
}

// Handle takes a message if it is for the client, and reports whether it was. It does not block.
func (c *Client) Handle(message any) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch m := message.(type) {
	case chunk:
		if stream, open := c.streams[m.Stream]; open {
			stream.chunks <- m
		}
	case progress:
		c.streams[m.Stream].watch.Moved()
	default:
		return false
	}
	return true
}

// read opens a stream with the message that request returns, and passes its bytes to decode.
func (c *Client) read(ctx context.Context, watch *stall.Watch, request func(stream int) any, decode func(io.Reader) error) error {
	stream := incoming{chunks: make(chan chunk, window+1), watch: watch}
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.streams[id] = stream
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		delete(c.streams, id)
		c.mu.Unlock()
		_ = c.send(stop{id}) // This fails only if the driver is gone, and then this process is about to end.
	}()
	if err := c.send(request(id)); err != nil {
		return err
	}
	reader := &chunks.Reader{Next: func() ([]byte, error) {
		watch.Enter()
		defer watch.Leave(nil)
		select {
		case m := <-stream.chunks:
			if m.Err != nil {
				return nil, m.Err
			}
			if len(m.Data) == 0 {
				return nil, io.EOF
			}
			return m.Data, c.send(credit{id})
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}}
	err := decode(reader)
	if err == nil { // Read on to the last chunk: the driver may report an error after data that looks complete.
		_, err = io.Copy(io.Discard, reader)
	}
	return reader.Cause(err)
}

// Sets returns the job's sets. It waits for as long as the driver takes to get them ready.
func (c *Client) Sets(ctx context.Context) ([]Input, error) {
	var listing catalog
	request := func(id int) any { return list{id} }
	err := c.read(ctx, nil, request, func(r io.Reader) error { return gob.NewDecoder(r).Decode(&listing) })
	if err != nil {
		return nil, err
	}
	schemas := []*arrow.Schema{nil}
	for _, encoded := range listing.Schemas {
		schema, err := layout.DecodeSchema(encoded)
		if err != nil {
			return nil, err
		}
		schemas = append(schemas, schema)
	}
	sets := make([]Input, len(listing.Sets))
	for s, set := range listing.Sets {
		sets[s].Paths = set.Paths
		for i, p := range set.Partitions {
			info := partition.Info{Name: p.Name, Schema: schemas[p.Schema], Blocks: p.Blocks, Digest: p.Digest}
			held := remote{client: c, set: s, index: i, info: info}
			if p.Location != nil {
				held.mapped = sync.OnceValues(func() (spilled, error) { return mapFromDriver(p.Name, p.Location) })
			}
			sets[s].Frame = append(sets[s].Frame, held)
		}
	}
	return sets, nil
}

// remote is a partition that the driver holds.
type remote struct {
	client     *Client
	set, index int
	info       partition.Info
	// mapped is nil unless the rows are in the driver's scratch file.
	mapped func() (spilled, error)
}

func (p remote) Info() partition.Info { return p.info }

func (p remote) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	if p.mapped != nil {
		if local, err := p.mapped(); err == nil {
			return local.Read(ctx, columns, start, end)
		}
	}
	return p.stream(ctx, columns, start, end)
}

// stream has the driver send the rows.
func (p remote) stream(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		if start >= end {
			return
		}
		request := func(id int) any {
			rows := partition.Range{Partition: p.index, Start: start, End: end}
			return fetch{Stream: id, Set: p.set, Rows: rows, Columns: columns}
		}
		callerStopped := false
		_, watch := stall.Start(ctx, "reading", cmp.Or(p.info.Name, "a partition of the frame"))
		defer watch.Stop()
		err := p.client.read(ctx, watch, request, func(r io.Reader) error {
			reader, err := ipc.NewReader(r)
			if err != nil {
				return err
			}
			defer reader.Release()
			for reader.Next() {
				if !yield(reader.RecordBatch(), nil) {
					callerStopped = true
					return context.Canceled
				}
			}
			return reader.Err()
		})
		if err != nil && !callerStopped {
			yield(nil, err)
		}
	}
}
