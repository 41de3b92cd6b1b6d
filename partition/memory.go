package partition

import (
	"context"
	"fmt"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// FromBatches makes a partition of record batches that share one schema. It
// neither copies nor retains them: they must outlive its use.
func FromBatches(name string, batches ...arrow.RecordBatch) Partition {
	p := inMemory{info: Info{Name: name}, batches: batches}
	for _, batch := range batches {
		p.info.Schema = batches[0].Schema()
		p.info.Blocks = append(p.info.Blocks, batch.NumRows())
	}
	return p
}

type inMemory struct {
	info    Info
	batches []arrow.RecordBatch
}

func (p inMemory) Info() Info { return p.info }

func (p inMemory) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for _, r := range Span(p.info.Blocks, start, end) {
			batch, err := p.slice(r, columns)
			if err != nil {
				yield(nil, err)
				return
			}
			if err := ctx.Err(); err != nil {
				batch.Release()
				yield(nil, err)
				return
			}
			more := yield(batch, nil)
			batch.Release()
			if !more {
				return
			}
		}
	}
}

func (p inMemory) slice(r Range, columns []string) (arrow.RecordBatch, error) {
	batch := p.batches[r.Partition]
	if !batch.Schema().Equal(p.info.Schema) {
		return nil, fmt.Errorf("%s: batch %d has another schema than the first", p.info.Name, r.Partition+1)
	}
	fields, arrays := make([]arrow.Field, len(columns)), make([]arrow.Array, len(columns))
	for i, name := range columns {
		found := batch.Schema().FieldIndices(name)
		if len(found) != 1 {
			return nil, fmt.Errorf("%s: found %d columns named %q", p.info.Name, len(found), name)
		}
		fields[i], arrays[i] = batch.Schema().Field(found[0]), batch.Column(found[0])
	}
	whole := array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, batch.NumRows())
	defer whole.Release()
	return whole.NewSlice(r.Start, r.End), nil
}
