package subset

import (
	"context"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// Without selects all rows but the deleted ones. load gives their places, and is called when those are first needed.
func Without(source partition.Partition, load func(context.Context) (*roaring64.Bitmap, error)) *Selector {
	s := newSelector(source)
	deleted := &deletedRows{file: source.Info(), load: load}
	s.choose = deleted.choose
	return s
}

type deletedRows struct {
	file partition.Info
	load func(context.Context) (*roaring64.Bitmap, error)

	mu     sync.Mutex
	places *roaring64.Bitmap
}

func (d *deletedRows) choose(ctx context.Context, start, end int64) (*array.Boolean, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.places == nil {
		places, err := d.load(ctx)
		if err != nil {
			return nil, err
		}
		if rows := d.file.Rows(); !places.IsEmpty() && places.Maximum() >= uint64(rows) {
			return nil, fault.File(d.file.Name, "", "its table has deleted row %d, but the file has only %d; one of the two is damaged",
				places.Maximum()+1, rows)
		}
		d.places = places
	}
	bits := allSelected(end - start)
	places := d.places.Iterator()
	places.AdvanceIfNeeded(uint64(start))
	for places.HasNext() && places.PeekNext() < uint64(end) {
		bitutil.ClearBit(bits, int(int64(places.Next())-start))
	}
	return newMask(bits, end-start), nil
}
