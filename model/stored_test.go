package model_test

import (
	"fmt"
	"math"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/model"
)

// storedModel is a file in testdata/model-v1, and what Python's xgboost reads from it. The README there shows how.
type storedModel struct {
	file string
	// summary has the objective, the rounds, the trees, and the splits on each feature.
	summary string
	// annotation has the labels, classes, base margins and parameters, and the version of xgbrun.
	annotation string
	// columns names the output. scores has its numbers for storedRows, row after row, and classes its last column.
	columns []string
	scores  [][]float64
	classes string
}

var storedModels = []storedModel{
	{
		file:       "tier.ubj",
		summary:    "multi:softprob 4 12 [13 12 11]",
		annotation: "[tier] [bronze gold silver] [] map[eta:0.8 max_depth:2 num_class:3 objective:multi:softprob] 0.1.0",
		columns:    []string{"prediction_bronze", "prediction_gold", "prediction_silver", "class"},
		scores: [][]float64{
			{0.8845910, 0.0251747, 0.0902343},
			{0.0823360, 0.8587459, 0.0589181},
			{0.1162151, 0.7719662, 0.1118187},
			{0.4298037, 0.0548174, 0.5153789},
		},
		classes: `["bronze" "gold" "gold" "silver"]`,
	},
	{
		file:       "churned.json",
		summary:    "binary:logistic 10 10 [16 5 6]",
		annotation: "[churned] [no yes] [offset] map[eta:0.8 max_depth:2 objective:binary:logistic] 0.1.0",
		columns:    []string{"prediction", "class"},
		scores:     [][]float64{{0.9895549}, {0.0206185}, {0.5420273}, {0.8917832}},
		classes:    `["yes" "no" "yes" "yes"]`,
	},
}

var storedRows = []string{"age: 25, 61, null, 44", `city: "Zürich", "Oslo", "Lima", null`, "plan: 7, 3, 20, 7", "offset: 0.5, 0, -0.5, 0"}

func TestModelsOfTheFirstReleaseStillOpen(t *testing.T) {
	for _, stored := range storedModels {
		t.Run(stored.file, func(t *testing.T) {
			path := filepath.Join("..", "testdata", "model-v1", stored.file)
			m, err := model.Load(path, model.Options{Threads: 1})
			if err != nil {
				t.Fatal(err)
			}
			defer m.Close()
			stored.expectDescription(t, m)
			stored.expectScores(t, m)
			expect(t, "missing", must(m.Describe()).Missing, "[-9]")
		})
	}
}

func (stored storedModel) expectDescription(t *testing.T, m *model.Model) {
	expect(t, "features", m.Features(), "[{age false {[] []}} {city true {[Lima Oslo Zürich] []}} {plan true {[] [3 7 20]}}]")
	d := must(m.Describe())
	var splits []int
	for _, feature := range d.Features {
		splits = append(splits, feature.Splits)
	}
	expect(t, "summary", fmt.Sprintf("%s %d %d %v", d.Objective, d.Rounds, d.Trees, splits), stored.summary)
	expect(t, "annotation", fmt.Sprintf("%v %v %v %v %s", d.Labels, m.Classes(), d.BaseMargin, d.Params, d.Xgbrun), stored.annotation)
	expect(t, "version of XGBoost", d.XGBoost, "3.4.2")
}

func (stored storedModel) expectScores(t *testing.T, m *model.Model) {
	output := must(must(m.Scorer(model.ScoreOptions{})).Score(batchOf(storedRows...)))
	defer output.Release()
	var names []string
	for _, field := range output.Schema().Fields() {
		names = append(names, field.Name)
	}
	expect(t, "columns", names, fmt.Sprint(stored.columns))
	for row, scores := range stored.scores {
		for column, want := range scores {
			got := output.Column(column).(*array.Float32).Value(row)
			if !(math.Abs(float64(got)-want) < 1e-6) {
				t.Errorf("row %d: %s is %v, want %v", row, names[column], got, want)
			}
		}
	}
	expect(t, "classes", output.Column(len(names)-1), stored.classes)
}
