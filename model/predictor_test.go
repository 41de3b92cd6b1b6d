package model

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/train/scoring"
)

const randomRows, trainedRounds = 400, 5

// randomColumn draws whole numbers below a limit. One in ten is missing.
func randomColumn(random *rand.Rand, limit int) []float32 {
	values := make([]float32, randomRows)
	for i := range values {
		values[i] = float32(random.IntN(limit))
		if random.IntN(10) == 0 {
			values[i] = float32(math.NaN())
		}
	}
	return values
}

// trainOnNoise returns a model of one numeric and two categorical features. params is such as "eta=1 gamma=2".
func trainOnNoise(t *testing.T, random *rand.Rand, targets int, params string) *Model {
	thread, err := cgo.NewThread(cgo.ThreadOptions{Threads: 1})
	require(t, err)
	defer thread.Close()
	matrix, err := thread.NewMatrix([]cgo.Column{
		{Values: randomColumn(random, 50)},
		{Values: randomColumn(random, 3), Categorical: true},
		{Values: randomColumn(random, 70), Categorical: true},
	})
	require(t, err)
	labels := make([]float32, targets*randomRows)
	for i := range labels {
		labels[i] = float32(random.IntN(2))
	}
	require(t, matrix.Set(map[cgo.Field]cgo.Dense{cgo.Label: {Values: labels, Columns: targets}}))
	booster, err := thread.NewBooster(matrix)
	require(t, err)
	var settings []cgo.Param
	for param := range strings.FieldsSeq(params) {
		name, value, _ := strings.Cut(param, "=")
		settings = append(settings, cgo.Param{Name: name, Value: value})
	}
	_, err = booster.Configure(settings...)
	require(t, err)
	for round := range trainedRounds {
		require(t, booster.Update(round, matrix))
	}
	require(t, booster.SetFeatures([]cgo.Feature{{Name: "x"}, {Name: "few", Categorical: true}, {Name: "many", Categorical: true}}))
	saved, err := booster.Save(cgo.UBJSON)
	require(t, err)
	m, err := Parse(saved, Options{Threads: 2})
	require(t, err)
	t.Cleanup(m.Close)
	return m
}

func require(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expectSameBits compares values and margins, with and without base margins, on rows that have unseen categories too.
func expectSameBits(t *testing.T, random *rand.Rand, ours, library predictor, outputs int) {
	t.Helper()
	rows := cgo.Dense{Values: slices.Concat(randomColumn(random, 60), randomColumn(random, 4), randomColumn(random, 80)), Columns: 3}
	given := cgo.Dense{Values: make([]float32, outputs*randomRows), Columns: outputs}
	for i := range given.Values {
		given.Values[i] = float32(random.NormFloat64())
	}
	for _, kind := range []cgo.Prediction{cgo.Value, cgo.Margin} {
		for _, baseMargin := range []cgo.Dense{{}, given} {
			got, err := ours.Predict(rows, baseMargin, kind)
			require(t, err)
			want, err := library.Predict(rows, baseMargin, kind)
			require(t, err)
			if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) }) {
				t.Errorf("kind %d with %d base margins: got %v..., want %v...", kind, baseMargin.Columns, got[:4], want[:4])
			}
		}
	}
}

func TestCategoricalModelsGiveTheBitsOfTheLibrary(t *testing.T) {
	for seed, c := range []struct {
		params   string
		targets  int
		compiled bool
	}{
		{"objective=reg:squarederror", 1, true},
		{"objective=binary:logistic", 1, true},
		{"objective=binary:logistic", 3, true},
		{"objective=binary:logitraw", 1, true},
		{"objective=binary:hinge", 1, true},
		{"objective=count:poisson", 1, true},
		{"objective=rank:ndcg", 1, true},
		{"objective=multi:softprob num_class=3", 1, true},
		{"objective=multi:softmax num_class=3 num_parallel_tree=2 subsample=0.5", 1, true},
		{"objective=reg:quantileerror quantile_alpha=[0.2,0.5,0.8]", 1, true},
		{"objective=reg:expectileerror expectile_alpha=[0.2,0.8]", 1, true},
		{"grow_policy=lossguide max_depth=12 max_leaves=30", 1, true},
		{"updater=grow_quantile_histmaker,prune gamma=0.5", 1, true},
		{"rate_drop=0.5 one_drop=1", 1, false},
		{"multi_strategy=multi_output_tree", 2, false},
	} {
		t.Run(c.params, func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			m := trainOnNoise(t, random, c.targets, c.params)
			for _, rounds := range []int{trainedRounds, 2} {
				booster, err := m.slice(scoring.Span{To: rounds})
				require(t, err)
				ours := m.predictorFor(booster, cgo.Value)
				if _, compiled := ours.(*forestPredictor); compiled != c.compiled {
					t.Errorf("%d rounds: compiled is %t, want %t", rounds, compiled, c.compiled)
				}
				expectSameBits(t, random, ours, booster, m.config.Outputs)
			}
		})
	}
}
