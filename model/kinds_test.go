package model_test

import (
	"path/filepath"
	"testing"

	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/model"
)

func loadWithKinds(t *testing.T) *model.Model {
	m := must(model.Load(filepath.Join("..", "testdata", "model-kinds", "churned.json"), model.Options{Threads: 1}))
	t.Cleanup(m.Close)
	return m
}

// The trees use only the age. A column without values fits any kind.
const ages, noDates, noBools = "age: 25, 61, -9", "joined: null, null, null", "member: null, null, null"

func TestAModelWithKindsStillOpens(t *testing.T) {
	m := loadWithKinds(t)
	d := must(m.Describe())
	kinds := []string{d.Features[0].Kind, d.Features[1].Kind, d.Features[2].Kind}
	expect(t, "kinds, classes and missing", []any{kinds, d.Classes, d.Missing}, "[[number time bool] [2 1] [-9]]")
	for rounds, want := range map[job.Rounds]string{
		job.BestRounds: "[0.3761823 0.72527593 0.6211899]", job.FirstRounds(1): "[0.49154046 0.63736904 0.63736904]",
	} {
		scorer := must(m.Scorer(model.ScoreOptions{Rounds: rounds, Missing: []string{"-9.0"}}))
		scores := must(scorer.Score(batchOf(ages, noDates, noBools)))
		expect(t, "scores", scores.Column(0), want)
		expect(t, "classes", scores.Column(1), `["2" "1" "1"]`)
		expect(t, "warnings", scorer.Warnings(), "[]")
	}
}

func TestAScorerChecksWhatTheCommandLineDoes(t *testing.T) {
	m := loadWithKinds(t)
	scorer := must(m.Scorer(model.ScoreOptions{}))
	_, err := scorer.Score(batchOf(ages, "joined: 1704067200000, null, null", noBools))
	expectRefusal(t, err, `column "joined" holds numbers (float64), but the model was trained on dates or timestamps`)
	expect(t, "warnings", scorer.Warnings(), `[the model was trained with --missing "-9"; give that here too if the data has such values]`)

	renamed := must(m.Scorer(model.ScoreOptions{Columns: []string{"f0", "joined", "member"}}))
	expect(t, "classes", lastColumn(renamed, "f0: 25, 61, null", noDates, noBools), `["2" "1" "1"]`)
	_, err = m.Scorer(model.ScoreOptions{Columns: []string{"f0"}})
	expectRefusal(t, err, "the model has 3 features")
}
