package frames

import (
	"bytes"
	"context"
	"encoding/gob"
	"io"
	"iter"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/xgbrun/xgbrun/internal/transport/chunks"
	"github.com/xgbrun/xgbrun/partition"
)

// Client is a worker's end. It is safe for concurrent use.
type Client struct {
	send func(any) error

	mu      sync.Mutex
	opened  int
	streams map[int]chan chunk
}

// NewClient returns a client that asks through send.
func NewClient(send func(any) error) *Client {
	return &Client{send: send, streams: map[int]chan chunk{}}
}

// Handle reports whether a message was for the client. It does not block.
func (c *Client) Handle(message any) bool {
	m, ok := message.(chunk)
	if ok {
		c.mu.Lock()
		defer c.mu.Unlock()
		if stream, open := c.streams[m.Stream]; open {
			stream <- m
		}
	}
	return ok
}

// read has decode read the stream that request opens.
func (c *Client) read(ctx context.Context, request func(stream int) any, decode func(io.Reader) error) error {
	incoming := make(chan chunk, window+1)
	c.mu.Lock()
	c.opened++
	id := c.opened
	c.streams[id] = incoming
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		delete(c.streams, id)
		c.mu.Unlock()
		_ = c.send(stop{id}) // Without the driver, this process is about to end.
	}()
	if err := c.send(request(id)); err != nil {
		return err
	}
	reader := &chunks.Reader{Next: func() ([]byte, error) {
		select {
		case m := <-incoming:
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
	if err == nil { // An error may follow a stream that looks whole.
		_, err = io.Copy(io.Discard, reader)
	}
	return reader.Cause(err)
}

// Sets returns the job's sets. It waits for as long as the driver takes to get them ready.
func (c *Client) Sets(ctx context.Context) ([]Input, error) {
	var listing catalog
	err := c.read(ctx, func(id int) any { return list{id} }, func(r io.Reader) error { return gob.NewDecoder(r).Decode(&listing) })
	if err != nil {
		return nil, err
	}
	schemas := []*arrow.Schema{nil}
	for _, encoded := range listing.Schemas {
		reader, err := ipc.NewReader(bytes.NewReader(encoded))
		if err != nil {
			return nil, err
		}
		schemas = append(schemas, reader.Schema())
		reader.Release()
	}
	sets := make([]Input, len(listing.Sets))
	for s, set := range listing.Sets {
		sets[s].Paths = set.Paths
		for i, p := range set.Partitions {
			info := partition.Info{Name: p.Name, Schema: schemas[p.Schema], Blocks: p.Blocks, Digest: p.Digest}
			sets[s].Frame = append(sets[s].Frame, remote{c, s, i, info})
		}
	}
	return sets, nil
}

// remote is a partition that the driver holds.
type remote struct {
	client     *Client
	set, index int
	info       partition.Info
}

func (p remote) Info() partition.Info { return p.info }

func (p remote) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		if start >= end {
			return
		}
		more := true
		err := p.client.read(ctx, func(id int) any {
			return fetch{Stream: id, Set: p.set, Rows: partition.Range{Partition: p.index, Start: start, End: end}, Columns: columns}
		}, func(r io.Reader) error {
			reader, err := ipc.NewReader(r)
			if err != nil {
				return err
			}
			defer reader.Release()
			for reader.Next() {
				if more = yield(reader.RecordBatch(), nil); !more {
					return context.Canceled
				}
			}
			return reader.Err()
		})
		if err != nil && more {
			yield(nil, err)
		}
	}
}
