package library

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/train/exact/exacttest"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
	"github.com/xgbrun/xgbrun/job"
)

// These tests hold the packages objective and metric to the real library, which those cannot import.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const rowCount = 1200

// labelling makes a kind of label from a number that the features partly explain.
type labelling func(signal float64) []float32

func oneIf(condition bool) float32 {
	if condition {
		return 1
	}
	return 0
}

var (
	numbers    labelling = func(s float64) []float32 { return []float32{float32(s)} }
	twoNumbers labelling = func(s float64) []float32 { return []float32{float32(s), float32(100 * math.Sin(s))} }
	positive   labelling = func(s float64) []float32 { return []float32{float32(math.Exp(s / 2))} }
	counts     labelling = func(s float64) []float32 { return []float32{float32(math.Floor(math.Exp(s / 2)))} }
	binary     labelling = func(s float64) []float32 { return []float32{oneIf(s > 0.5)} }
	twoBinary  labelling = func(s float64) []float32 { return []float32{oneIf(s > 0.5), oneIf(s < -1)} }
	chances    labelling = func(s float64) []float32 { return []float32{float32(1 / (1 + math.Exp(-s)))} }
	grades     labelling = func(s float64) []float32 { return []float32{oneIf(s > -1) + oneIf(s > 0) + oneIf(s > 2)} }
	// Of these times, those that are negative are censored.
	times labelling = func(s float64) []float32 { return []float32{float32(math.Copysign(math.Exp(-s), math.Sin(50*s)+0.5))} }
	// These are exact times, and times that are censored on the left, on the right, and on both sides.
	bounds labelling = func(s float64) []float32 {
		time := float32(math.Exp(s))
		return [][]float32{{time, time}, {0, time}, {time, float32(math.Inf(1))}, {time, 2 * time}}[int(math.Abs(s)*1000)%4]
	}
)

// table is made-up rows for some parameters, both as the library and as package objective take them.
type table struct {
	params params.Values
	rows   *objective.Rows
	thread *cgo.Thread
	// features and margins have the columns of each. margins is noise, with one column for each output.
	features []cgo.Column
	margins  cgo.Dense
}

func newTable(t *testing.T, given job.Params, label labelling, weighted, inQueries bool) *table {
	random := rand.New(rand.NewPCG(1, 2))
	thread := must(cgo.NewThread(cgo.ThreadOptions{Threads: 1}))
	tb := &table{params: must(params.Parse(given)), thread: thread, features: make([]cgo.Column, 3)}
	t.Cleanup(tb.thread.Close)
	r := &objective.Rows{
		Count: rowCount, Labels: make([][]float32, len(label(0))), Hashes: rowhash.Range(0, rowCount), Peers: exacttest.Alone,
	}
	for row := 0; row < rowCount; {
		size, weight := 1, float32(0.2+3*random.Float64())
		if inQueries {
			size = min(1+random.IntN(50), rowCount-row)
			r.Queries = append(r.Queries, uint32(size))
		}
		for range size {
			signal := random.NormFloat64() / 2
			for f := range tb.features {
				value := random.NormFloat64()
				tb.features[f].Values = append(tb.features[f].Values, float32(value))
				signal += value / float64(1+f)
			}
			for target, value := range label(signal) {
				r.Labels[target] = append(r.Labels[target], value)
			}
			if weighted {
				r.Weights = append(r.Weights, weight)
			}
		}
		row += size
	}
	if tb.params.Objective() == "survival:aft" {
		r.Lower, r.Upper, r.Labels = r.Labels[0], r.Labels[1], nil
	}
	tb.rows = r
	tb.margins.Columns = tb.params.Outputs(len(r.Labels))
	for range rowCount * tb.margins.Columns {
		tb.margins.Values = append(tb.margins.Values, float32(random.NormFloat64()/2+1))
	}
	return tb
}

// booster returns a new booster with a matrix of its own.
func (tb *table) booster(p params.Values, withMargins bool) (*cgo.Booster, *cgo.Matrix) {
	r := tb.rows
	column := func(values []float32) cgo.Dense { return cgo.Dense{Values: values, Columns: 1} }
	fields := map[cgo.Field]cgo.Dense{cgo.Label: {Values: slices.Concat(r.Labels...), Columns: len(r.Labels)}}
	if r.Labels == nil {
		fields = map[cgo.Field]cgo.Dense{cgo.LabelLower: column(r.Lower), cgo.LabelUpper: column(r.Upper)}
	}
	if withMargins {
		fields[cgo.BaseMargin] = tb.margins
	}
	matrix := must(tb.thread.NewMatrix(tb.features))
	weights := r.Weights
	if r.Queries != nil {
		must(0, matrix.SetGroups(r.Queries))
		weights = nil
		for _, first := range r.QueryStarts()[:len(r.Queries)] {
			weights = append(weights, r.Weight(first))
		}
	}
	if r.Weights != nil {
		fields[cgo.Weight] = column(weights)
	}
	must(0, matrix.Set(fields))
	booster := must(tb.thread.NewBooster(matrix))
	must(booster.Configure(Arguments(p, 1)...))
	return booster, matrix
}

// near reports whether two values differ by at most 1e-5, or by that part of their size if they are above 1.
func near(a, b float64) bool { return math.Abs(a-b) <= 1e-5*max(1, math.Abs(b)) }
