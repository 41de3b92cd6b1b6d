package cgo

import (
	"io"
	"runtime"
	"slices"
	"testing"
)

func TestBatchesSurviveTheCollectorAndMakeOneMatrix(t *testing.T) {
	parts := [][]float32{{}, {1, 2}, {}, {nan, 0}}
	m := must(newThread(t).NewQuantileMatrix(Quantile{Batches: len(parts), MaxBin: 256, Batch: func(i int) (Batch, error) {
		runtime.GC()
		return Batch{Columns: []Column{{Values: slices.Clone(parts[i])}}}, nil
	}}))
	expectScores(t, fit(m, []float32{10, 20, 40, 5}, 1), Value, Dense{[]float32{0, 1, 2, nan}, 1}, 5, 10, 20, 40)
}

// The library's iterator has no way to fail: it would take an error for the end of the data.
func TestABatchThatFailsInAnyPassIsAnError(t *testing.T) {
	const batches, passes = 2, 4
	thread, sound := newThread(t), Batch{Columns: []Column{{Values: []float32{1, 2}}}}
	giving := func(b Batch, err error) func() (Batch, error) { return func() (Batch, error) { return b, err } }
	for want, fail := range map[string]func() (Batch, error){
		"unexpected EOF":         giving(Batch{}, io.ErrUnexpectedEOF),
		"panic: oops":            func() (Batch, error) { panic("oops") },
		"changed between passes": giving(Batch{Columns: []Column{{Values: make([]float32, 999)}}}, nil),
		"some batches have":      giving(Batch{Columns: sound.Columns, Weights: []float32{1, 1}}, nil),
	} {
		for failing := range batches * passes {
			calls := 0
			_, err := thread.NewQuantileMatrix(Quantile{Batches: batches, MaxBin: 8, Batch: func(int) (Batch, error) {
				if calls++; calls-1 == failing {
					return fail()
				}
				return sound, nil
			}})
			expectError(t, err, want)
		}
	}
}

func TestAReferenceMayBelongToAnotherThread(t *testing.T) {
	of := func(ref *Matrix, values ...float32) Quantile {
		return Quantile{Batches: 1, MaxBin: 256, Ref: ref, Batch: func(int) (Batch, error) {
			return Batch{Columns: []Column{{Values: values}}}, nil
		}}
	}
	ref, thread := must(newThread(t).NewQuantileMatrix(of(nil, 0, 2))), newThread(t)
	m := must(thread.NewQuantileMatrix(of(ref, 0, 1, 2, 3)))
	ref.Close()
	expectScores(t, fit(m, []float32{10, 20, 30, 40}, 1), Value, Dense{[]float32{0, 1, 2, 3}, 1}, 15, 15, 35, 35)
	_, err := thread.NewQuantileMatrix(of(ref, 0))
	expectError(t, err, "used after Close")
}
