package modelspec_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/internal/modelfile/forest"
	"github.com/xgbrun/xgbrun/internal/train/library"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/version"
	"github.com/xgbrun/xgbrun/job"
)

// modelOf trains five rounds on the feature a alone, as another program would.
func modelOf(t *testing.T, params ...cgo.Param) []byte {
	t.Helper()
	thread, err := cgo.NewThread(cgo.ThreadOptions{Threads: 1})
	succeed(t, err)
	defer thread.Close()
	values := []float32{0, 1, 0, 1}
	matrix, err := thread.NewMatrix([]cgo.Column{{Values: values}})
	succeed(t, err)
	succeed(t, matrix.Set(map[cgo.Field]cgo.Dense{cgo.Label: {Values: values, Columns: 1}}))
	booster, err := thread.NewBooster(matrix)
	succeed(t, err)
	_, err = booster.Configure(params...)
	succeed(t, err)
	succeed(t, booster.SetFeatures([]cgo.Feature{{Name: "a"}}))
	for round := range 5 {
		succeed(t, booster.Update(round, matrix))
	}
	model, err := booster.Save(cgo.UBJSON)
	succeed(t, err)
	return model
}

func finish(t *testing.T, spec *tested, model []byte, stopping metric.Stopping) []byte {
	t.Helper()
	finisher, err := spec.Finisher()
	succeed(t, err)
	rounds, err := forest.Parse(model)
	succeed(t, err)
	file, err := finisher.Finish(rounds, stopping)
	succeed(t, err)
	return file
}

func TestAnInitialModelFixesTheFeaturesAndTheObjective(t *testing.T) {
	for _, want := range []map[string]string{
		{"objective": "count:poisson"},
		{"objective": "multi:softmax", "num_class": "3"},
		{"objective": "reg:quantileerror", "quantile_alpha": "[0.25,0.5]"},
	} {
		var params []cgo.Param
		for name, value := range want {
			params = append(params, cgo.Param{Name: name, Value: value})
		}
		r := setup{initial: modelOf(t, params...)}.make(t)
		if diff := cmp.Diff(want, r.Params.ByName); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
		if names := r.Roles.FeatureNames(); !slices.Equal(names, []string{"a"}) {
			t.Errorf("the features are %q", names)
		}
	}
}

func TestAJobThatDoesNotSuitItsInitialModelIsRefused(t *testing.T) {
	model := modelOf(t)
	for want, j := range map[string]job.Job{
		"the model has objective=reg:squarederror, which cannot change to reg:gamma": {Params: job.Params{"objective": "reg:gamma"}},
		"the model has its base_score, which cannot change":                          {Params: job.Params{"base_score": 0.5}},
		`label "word" is text, but the model does not name its classes`:              {Labels: []string{"word"}},
		"the model has 1 outputs, but this job has 2":                                {Labels: []string{"y", "z"}},
	} {
		j.InitModel = "first.ubj"
		_, err := setup{Job: j, initial: model}.try()
		expectRefusal(t, err, "first.ubj: "+want)
	}

	_, err := setup{Job: job.Job{InitModel: "notes.txt"}, initial: []byte("no model")}.try()
	expectRefusal(t, err, "notes.txt: cannot load the model")

	onMargin := finish(t, setup{Job: job.Job{BaseMargin: []string{"m"}}}.make(t), model, metric.Stopping{Best: 5})
	_, err = setup{initial: onMargin}.try()
	expectRefusal(t, err, `the model was trained on top of ["m"], so it needs --base-margin`)
}

func TestTheModelIsCutAtTheBestRound(t *testing.T) {
	model := modelOf(t)
	stopped := finish(t, setup{}.make(t), model, metric.Stopping{Patience: 3, Best: 2, Score: 0.25})
	for name, c := range map[string]struct {
		initial              []byte
		stopping             metric.Stopping
		trees                int
		bestIndex, bestScore string
	}{
		"without early stopping":    {nil, metric.Stopping{Best: 5}, 5, "", ""},
		"with early stopping":       {nil, metric.Stopping{Patience: 3, Best: 2, Score: 0.25}, 2, "1", "0.25"},
		"after a model of 2 rounds": {stopped, metric.Stopping{Patience: 2, Best: 1, Score: 0.125}, 3, "2", "0.125"},
	} {
		saved := finish(t, setup{Job: job.Job{Model: "model.JSON"}, initial: c.initial}.make(t), model, c.stopping)
		var file struct {
			Learner struct {
				Attributes map[string]string
				Booster    struct{ Model struct{ Trees []any } } `json:"gradient_booster"`
			}
		}
		succeed(t, json.Unmarshal(saved, &file))
		trees, attributes := len(file.Learner.Booster.Model.Trees), file.Learner.Attributes
		if trees != c.trees || attributes["best_iteration"] != c.bestIndex || attributes["best_score"] != c.bestScore {
			t.Errorf("%s: the model has %d trees and the attributes %v", name, trees, attributes)
		}
	}
}

func TestTheModelRecordsWhatShapedIt(t *testing.T) {
	r := setup{Job: job.Job{
		Labels: []string{"flag"},
		Params: job.Params{"learning_rate": 0.2, "device": "cpu", "verbosity": 2},
		Text:   job.TextFormat{Missing: []string{"-999", "n/a", "0,5", "9999-12-31"}, Decimal: ","},
	}}.make(t)
	saved := finish(t, r, modelOf(t), metric.Stopping{Best: 5})
	inspected, err := library.XGBoost{}.Inspect(saved)
	succeed(t, err)
	got := inspected.Annotation
	want := annotation.Annotation{
		Labels:  []string{"flag"},
		Classes: []string{"false", "true"},
		Missing: []string{"-999", "0.5", "9999-12-31"},
		Params:  map[string]string{"eta": "0.2", "objective": "binary:logistic"},
		Version: version.Version,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
