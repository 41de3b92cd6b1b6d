package evaluation

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
)

// tests/test_eval.py compares each metric with scikit-learn's, and with that of training.

var columns = layout.OfSchema("data", arrow.NewSchema([]arrow.Field{
	{Name: "y", Type: arrow.PrimitiveTypes.Float32}, {Name: "w", Type: arrow.PrimitiveTypes.Float32},
	{Name: "n", Type: arrow.PrimitiveTypes.Int64}, {Name: "text", Type: arrow.BinaryTypes.String},
	{Name: "blob", Type: arrow.BinaryTypes.Binary},
}, nil))

// foreign is a model from another program, and own one from xgbrun.
func foreign(objective string, outputs int) modelspec.Model {
	return modelspec.Model{Objective: objective, Outputs: outputs}
}

func own(objective string, outputs int, label string, classes ...string) modelspec.Model {
	m := foreign(objective, outputs)
	m.Annotation = annotation.Annotation{Labels: []string{label}, Classes: classes, Version: "1"}
	return m
}

func mustSpec(t testing.TB, j job.EvalJob, models ...modelspec.Model) Spec {
	t.Helper()
	s, err := New(j, models, columns)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// table is a set of rows, with the predictions of its models.
type table struct {
	labels, weights []float32
	predictions     [2][]float32
	segments        []int64
	// querySize is the rows of each query, or 0.
	querySize int
}

// judge divides the rows among workers, at the given ends.
func (all table) judge(t testing.TB, s Spec, ends ...int) *job.EvalResult {
	t.Helper()
	bounds := slices.Concat([]int{0}, ends, []int{len(all.labels)})
	var shares []*Share
	workers := Workers{Threads: len(bounds) - 1}
	for w := range len(bounds) - 1 {
		shares = append(shares, all.share(t, s, bounds[w], bounds[w+1]))
		workers.Shares = append(workers.Shares, shares[w].Contents(int64(len(all.labels))))
	}
	workers.Sums = func(request SumsRequest) (replies [][]PartSums, err error) {
		for _, share := range shares {
			replies = append(replies, share.Sums(request))
		}
		return replies, nil
	}
	workers.Sorted = func(requests []SortedRequest) (replies []metric.Scored, err error) {
		for w, share := range shares {
			replies = append(replies, share.Sorted(requests[w]))
		}
		return replies, nil
	}
	result, err := Judge(s, workers)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func (all table) share(t testing.TB, s Spec, from, to int) *Share {
	share := &Share{Spec: s, FirstRow: int64(from), Threads: 1 + from%3}
	share.Rows.Count, share.Rows.Labels = to-from, [][]float32{all.labels[from:to]}
	if s.Weight != "" {
		share.Rows.Weights = all.weights[from:to]
	}
	if s.Group != "" {
		share.FirstQuery = int64(from / all.querySize)
		share.Rows.Queries = slices.Repeat([]uint32{uint32(all.querySize)}, (to-from)/all.querySize)
	}
	for i, m := range s.Models {
		share.Predictions = append(share.Predictions, all.predictions[i][from*m.Outputs:to*m.Outputs])
	}
	if len(s.By) > 0 {
		builder := array.NewInt64Builder(memory.DefaultAllocator)
		builder.AppendValues(all.segments[from:to], nil)
		share.Segments = []*Segments{segmentsOf(t, builder.NewArray())}
	}
	return share
}

func segmentsOf(t testing.TB, values arrow.Array) *Segments {
	rows := make([]int, values.Len())
	for i := range rows {
		rows[i] = i
	}
	segments := NewSegments("n", len(rows))
	if err := segments.Set(values, rows, func(text string) bool { return text == "NA" }); err != nil {
		t.Fatal(err)
	}
	return segments
}

// draw makes rows of which two models see the signal through some noise, the second through more.
// label gives a row's label, and predict a model's prediction from what it sees.
func draw(random *rand.Rand, rows int, label, predict func(signal float64) float64) (all table) {
	for range rows {
		signal := 1.5 * random.NormFloat64()
		all.labels = append(all.labels, float32(label(signal)))
		all.weights = append(all.weights, float32(0.5+random.Float64()))
		all.segments = append(all.segments, random.Int64N(12)-2)
		for model, noise := range []float64{0.5, 0.8} {
			all.predictions[model] = append(all.predictions[model], float32(predict(signal+noise*random.NormFloat64())))
		}
	}
	return all
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// drawBinary has fewer positive rows the lower its offset is.
func drawBinary(random *rand.Rand, rows int, offset float64) table {
	chance := func(signal float64) float64 { return sigmoid(signal + offset) }
	return draw(random, rows, func(signal float64) float64 { return oneIf(random.Float64() < chance(signal)) }, chance)
}

func drawRegression(random *rand.Rand, rows int) table {
	label := func(signal float64) float64 { return signal + random.ExpFloat64() }
	return draw(random, rows, label, func(seen float64) float64 { return seen })
}

func drawRanking(random *rand.Rand, rows int) table {
	grade := func(signal float64) float64 { return math.Floor(4 * sigmoid(signal+random.NormFloat64()) * 0.999) }
	all := draw(random, rows, grade, func(seen float64) float64 { return seen })
	all.querySize = 10
	return all
}
