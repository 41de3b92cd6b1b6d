package cgo

// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime/cgo"
)

// Batch is some rows of a quantile matrix.
type Batch struct {
	Columns []Column
	// Sparse, if set, has the values. Columns is then optional, and only says which are categorical.
	Sparse *Sparse
	// Weights has one value for each row, in all batches or in none. The
	// library's own sketch takes them into account.
	Weights []float32
}

// Rows returns the number of rows.
func (b Batch) Rows() int {
	if b.Sparse != nil {
		return len(b.Sparse.Starts) - 1
	}
	return len(b.Columns[0].Values)
}

// Quantile describes a quantile matrix, which keeps only the bin of each value.
type Quantile struct {
	// Batches is the number of batches: at least one, which may be empty.
	Batches int
	// Batch returns the i-th batch. It is called for several passes and must give
	// the same rows in each. The buffers must stay as they are until the next
	// call. It must not call the Thread.
	Batch func(i int) (Batch, error)
	// MaxBin must equal the booster's max_bin.
	MaxBin int
	// Ref, if set, is the quantile matrix whose cuts are used. Otherwise the library sketches.
	// It may belong to another Thread, which is then held up until the new matrix stands.
	Ref *Matrix
	// Pages, if set, is a folder. The matrix then keeps each batch as a page of one
	// file there, which it opens by name whenever it needs one.
	Pages string
}

// NewQuantileMatrix builds a matrix through the library's iterator API.
func (t *Thread) NewQuantileMatrix(q Quantile) (*Matrix, error) {
	if q.Pages != "" {
		return t.iterate(C.XR_PAGED_QUANTILE, q)
	}
	return t.iterate(C.XR_QUANTILE, q)
}

// NewPagedMatrix is NewMatrix for rows that do not fit in memory. Its arguments are as in Quantile.
func (t *Thread) NewPagedMatrix(pages string, batches int, batch func(i int) (Batch, error)) (*Matrix, error) {
	return t.iterate(C.XR_PAGED_PLAIN, Quantile{Pages: pages, Batches: batches, Batch: batch})
}

// iterate has the library build a matrix of the given kind, by calling back for q's batches.
func (t *Thread) iterate(kind C.enum_xr_kind, q Quantile) (m *Matrix, err error) {
	if q.Ref == nil || q.Ref.thread == t {
		return t.iterateWithOpenRef(kind, q)
	}
	err = q.Ref.do(func(*arguments) (err error) { // Nothing can close it during a call on its own Thread.
		m, err = t.iterateWithOpenRef(kind, q)
		return err
	})
	return m, err
}

// iterateWithOpenRef is iterate, once no other thread can free q.Ref.
func (t *Thread) iterateWithOpenRef(kind C.enum_xr_kind, q Quantile) (m *Matrix, err error) {
	err = t.do(func(args *arguments) (err error) {
		var ref, handle C.handle
		if q.Ref != nil {
			if ref, err = q.Ref.handleFor(q.Ref.thread); err != nil {
				return err
			}
		}
		it := &iterator{Quantile: q}
		if err := check(C.xr_XGProxyDMatrixCreate(&it.proxy)); err != nil {
			return err
		}
		// A paged matrix keeps pointers to the iterator and the proxy, though it asks for no more batches.
		self := cgo.NewHandle(it)
		freeIterator := func() {
			self.Delete()
			_ = check(C.xr_XGDMatrixFree(it.proxy)) // It fails only for a nil handle.
		}
		config := args.textf(`{"missing":NaN,"nthread":%d,"max_bin":%d,"cache_prefix":%s}`, t.options.Threads, q.MaxBin, quote(q.Pages))
		err = check(C.xr_iterated_matrix(kind, C.uintptr_t(self), it.proxy, ref, config, &handle))
		it.args.release()
		it.Quantile = Quantile{} // The iterator lives as long as the matrix, but the caller's batches need not.
		if err != nil {
			freeIterator()
			return errors.Join(it.err, err)
		}
		built := t.own(handle, func(h C.handle) *C.char {
			defer freeIterator()
			return C.xr_XGDMatrixFree(h)
		})
		// A callback cannot report an error. The library saw the end of the data, and built a matrix that lacks rows.
		if it.err != nil {
			built.release()
			return it.err
		}
		m = &Matrix{object: built}
		C.xr_trim() // Growing the matrix batch by batch leaves much freed memory behind.
		return nil
	})
	return m, err
}

// iterator is the state behind the callbacks xrReset and xrNext.
type iterator struct {
	Quantile
	// proxy is the matrix through which each batch is handed over.
	proxy C.handle
	// args keeps the current batch pinned.
	args arguments
	// next is the number of the batch to hand over next.
	next int
	// shapes has what each batch looked like in the first pass.
	shapes []batchShape
	err    error
}

type batchShape struct {
	rows     int
	weighted bool
}

//export xrReset
func xrReset(self C.uintptr_t) {
	cgo.Handle(self).Value().(*iterator).next = 0
}

//export xrNext
func xrNext(self C.uintptr_t) C.int {
	it := cgo.Handle(self).Value().(*iterator)
	if it.err != nil || it.next >= it.Batches {
		return 0
	}
	it.err = it.feed()
	if it.err != nil {
		return 0
	}
	it.next++
	return 1
}

// feed puts the next batch into the proxy.
func (it *iterator) feed() (err error) {
	defer func() { // A panic cannot unwind through the library's frames.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("libxgboost: batch %d: panic: %v", it.next, cause)
		}
	}()
	it.args.release()
	batch, err := it.Batch(it.next)
	if err != nil {
		return err
	}
	got := batchShape{rows: batch.Rows(), weighted: len(batch.Weights) > 0}
	if it.next == len(it.shapes) {
		it.shapes = append(it.shapes, got)
	}
	// The library would write out of bounds, or reuse the weights of the batch before.
	if got != it.shapes[it.next] || got.weighted != it.shapes[0].weighted {
		return fmt.Errorf("libxgboost: batch %d changed between passes, or only some batches have weights", it.next)
	}
	if batch.Sparse != nil {
		err = it.setSparse(*batch.Sparse, batch.Columns)
	} else {
		err = it.setColumns(batch.Columns)
	}
	if err != nil {
		return err
	}
	if !got.weighted {
		return nil
	}
	return setField(&it.args, it.proxy, Weight, Dense{batch.Weights, 1})
}

// setSparse hands over sparse rows. columns, which may be nil, only says which features are categorical.
func (it *iterator) setSparse(rows Sparse, columns []Column) error {
	if err := rows.check(); err != nil {
		return err
	}
	starts, indices, values := it.args.sparse(rows)
	if err := check(C.xr_XGProxyDMatrixSetDataCSR(it.proxy, starts, indices, values, C.uint64_t(rows.Columns))); err != nil {
		return err
	}
	if columns == nil {
		return nil
	}
	return setTypes(&it.args, it.proxy, columns)
}

func (it *iterator) setColumns(columns []Column) error {
	data, err := it.args.columns(columns)
	if err != nil {
		return err
	}
	if err := check(C.xr_XGProxyDMatrixSetDataColumnar(it.proxy, data)); err != nil {
		return err
	}
	return setTypes(&it.args, it.proxy, columns)
}
