package dmatrix

import (
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/cgo"
)

func newThread(t *testing.T) *cgo.Thread {
	thread := must(cgo.NewThread(cgo.ThreadOptions{Threads: 1}))
	t.Cleanup(thread.Close)
	return thread
}

func tableOf(t *testing.T, feature cgo.Feature, fields map[cgo.Field][]int, columns ...[]float32) Table {
	s := newSpool(t, len(columns[0]), len(columns))
	for i, column := range columns {
		copy(s.Column(i), column)
	}
	return Table{Spool: s, Features: []cgo.Feature{feature}, Fields: fields}
}

// means trains one round that predicts the mean label of each leaf.
func means(t *testing.T, thread *cgo.Thread, train *cgo.Matrix, more ...string) *cgo.Booster {
	b := must(thread.NewBooster(train))
	var params []cgo.Param
	for pair := range slices.Chunk(append([]string{"eta", "1", "lambda", "0", "base_score", "0"}, more...), 2) {
		params = append(params, cgo.Param{Name: pair[0], Value: pair[1]})
	}
	must(b.Configure(params...))
	if err := b.Update(0, train); err != nil {
		t.Fatal(err)
	}
	return b
}

func TestGivenCutsAreTheOnlyOnesAndTheSpoolCanGo(t *testing.T) {
	thread := newThread(t)
	table := tableOf(t, cgo.Feature{}, map[cgo.Field][]int{cgo.Label: {1, 2}, cgo.Weight: {3}},
		[]float32{0, 1, 2, 3, missing}, []float32{0, 4, 10, 20, 50}, []float32{1, 1, 2, 2, 3}, []float32{1, 3, 1, 1, 1})
	train := must(table.Quantile(thread, 256, must(Reference(thread, table.Features, [][]float32{{0, 2}}, 256))))
	valid := must(table.Plain(thread))
	table.Spool.Close()
	b := means(t, thread, train)
	for _, m := range []*cgo.Matrix{train, valid} {
		expect(t, "both targets of each row", must(b.PredictMatrix(m, cgo.Value)), "[3 1 3 1 15 2 15 2 50 3]")
	}
}

func TestCodesAreSplitAsCategoriesOverManyBatches(t *testing.T) {
	const batchRows = 1 << 16
	const rows = 2*batchRows + 1
	codes, labels := make([]float32, rows), make([]float32, rows)
	for i := range rows {
		codes[i] = float32(i / batchRows)
		labels[i] = 8 * float32(i/batchRows%2)
	}
	thread, feature := newThread(t), cgo.Feature{Categorical: true, Categories: cgo.Categories{Text: []string{"a", "b", "c"}}}
	table := tableOf(t, feature, map[cgo.Field][]int{cgo.Label: {1}}, codes, labels)
	for _, ref := range []*cgo.Matrix{nil, must(Reference(thread, table.Features, [][]float32{nil}, 256))} {
		// No one threshold parts the middle code from both others.
		b := means(t, thread, must(table.Quantile(thread, 256, ref)), "max_depth", "1")
		expect(t, "scores", must(b.Predict(cgo.Dense{Values: []float32{0, 1, 2}, Columns: 1}, cgo.Dense{}, cgo.Value)), "[0 8 0]")
		expect(t, "categories", must(b.Features())[0].Categories.Text, "[a b c]")
	}
}

func TestAQueryHasTheWeightOfItsFirstRow(t *testing.T) {
	thread := newThread(t)
	label := map[cgo.Field][]int{cgo.Label: {1}}
	train := must(tableOf(t, cgo.Feature{}, label, []float32{0, 1}, []float32{0, 1}).Quantile(thread, 256, nil))
	// The model puts the relevant row first in one query, and last in the other.
	valid := tableOf(t, cgo.Feature{}, map[cgo.Field][]int{cgo.Label: {1}, cgo.Weight: {2}},
		[]float32{0, 1, 0, 1}, []float32{0, 1, 1, 0}, []float32{3, 9, 1, 9})
	valid.Groups = []uint32{2, 2}
	b := means(t, thread, train, "eval_metric", "ndcg@1")
	expect(t, "metrics", must(b.Eval(must(valid.Plain(thread)))), "[{ndcg@1 0.75}]")
}
