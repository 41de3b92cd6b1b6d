package model_test

import (
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/model"
)

func TestFeaturesMayBeFieldsOfAStruct(t *testing.T) {
	scorer := must(fit(t, annotation.Annotation{}, amounts).Scorer(model.ScoreOptions{Columns: []string{"user.x", "user.city"}}))
	user := array.RecordToStructArray(batchOf(xs, cities))
	schema := arrow.NewSchema([]arrow.Field{{Name: "user", Type: user.DataType()}}, nil)
	scores := must(scorer.Score(array.NewRecordBatch(schema, []arrow.Array{user}, 4).NewSlice(1, 4)))
	expect(t, "the scores", scores.Column(0), "[2 12 18]")
}

func TestALargeBatchIsScoredInSlices(t *testing.T) {
	scorer := must(fit(t, annotation.Annotation{}, slices.Concat(amounts, amounts)).Scorer(model.ScoreOptions{}))
	scorer.SetMaxInputs(6)
	expect(t, "the scores", must(scorer.Score(batchOf(xs, cities))).Columns(), "[[0 2 12 18] [0 2 12 18]]")
	_, err := scorer.Score(batchOf("x: 0, 0, 1, 1e300", cities))
	expectRefusal(t, err, `feature "x" is 1e+300`)
	expect(t, "its row", fault.From(err).Row, "4")
}
