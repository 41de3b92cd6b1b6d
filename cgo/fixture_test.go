package cgo

import (
	"math"
	"slices"
	"strings"
	"testing"
)

var nan = float32(math.NaN())

func must[T any](value T, err error) T {
	succeed(err)
	return value
}

// succeed is for calls that are not what a test is about.
func succeed(err error) {
	if err != nil {
		panic(err)
	}
}

func newThread(t *testing.T) *Thread {
	t.Helper()
	thread, err := NewThread(ThreadOptions{Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(thread.Close)
	return thread
}

// exact makes one round predict the mean label of each leaf.
var exact = []Param{{"eta", "1"}, {"lambda", "0"}, {"base_score", "0"}, {"min_child_weight", "0"}}

func fit(m *Matrix, labels []float32, rounds int, params ...Param) *Booster {
	succeed(m.Set(map[Field]Dense{Label: {labels, 1}}))
	b := must(m.thread.NewBooster(m))
	must(b.Configure(slices.Concat(exact, params)...))
	for round := range rounds {
		succeed(b.Update(round, m))
	}
	return b
}

func matrixOf(thread *Thread, values ...float32) *Matrix {
	return must(thread.NewMatrix([]Column{{Values: values}}))
}

func expectScores(t *testing.T, b *Booster, kind Prediction, rows Dense, want ...float32) {
	t.Helper()
	if got, err := b.Predict(rows, Dense{}, kind); err != nil || !slices.Equal(got, want) {
		t.Errorf("%v gave %v, %v; want %v", rows, got, err, want)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}
