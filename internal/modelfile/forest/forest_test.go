package forest_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/modelfile/forest"
	"github.com/xgbrun/xgbrun/internal/modelfile/ubjson"
)

func must[T any](value T, err error) T {
	succeed(err)
	return value
}

func succeed(err error) {
	if err != nil {
		panic(err)
	}
}

// The ids of trees outgrow one byte within so many rounds.
const rounds = 130

var kinds = map[string]struct {
	params string
	labels int
}{
	"plain":         {"max_depth=3", 1},
	"classes":       {"objective=multi:softprob num_class=3 max_depth=2", 1},
	"forest":        {"num_parallel_tree=2 subsample=0.5 max_depth=2", 1},
	"dropout":       {"rate_drop=0.3 max_depth=2", 1},
	"vector leaves": {"multi_strategy=multi_output_tree max_depth=2", 2},
}

// train returns a booster with awkward names, and values of all magnitudes.
func train(t *testing.T, params string, labels int) *cgo.Booster {
	thread := must(cgo.NewThread(cgo.ThreadOptions{Threads: 1}))
	t.Cleanup(thread.Close)
	random := rand.New(rand.NewPCG(1, 2))
	var values, label []float32
	for range 60 {
		values = append(values, float32(math.Pow(10, 20*random.Float64()-10)))
		for range labels {
			label = append(label, float32(random.IntN(3)))
		}
	}
	matrix := must(thread.NewMatrix([]cgo.Column{{Values: values}}))
	succeed(matrix.Set(map[cgo.Field]cgo.Dense{cgo.Label: {Values: label, Columns: labels}}))
	booster := must(thread.NewBooster(matrix))
	var settings []cgo.Param
	for param := range strings.FieldsSeq(params) {
		name, value, _ := strings.Cut(param, "=")
		settings = append(settings, cgo.Param{Name: name, Value: value})
	}
	must(booster.Configure(settings...))
	succeed(booster.SetFeatures([]cgo.Feature{{Name: "größe \"<a>\"\t\n\x01\b \\ \\u00e4"}}))
	succeed(booster.SetAttr("trees", "the user's own"))
	for round := range rounds {
		succeed(booster.Update(round, matrix))
	}
	return booster
}

func TestEverythingGivesTheBytesOfTheLibrary(t *testing.T) {
	for name, kind := range kinds {
		t.Run(name, func(t *testing.T) {
			booster := train(t, kind.params, kind.labels)
			expect := func(what string, got []byte, want *cgo.Booster, format cgo.Format) {
				if !bytes.Equal(got, must(want.Save(format))) {
					t.Errorf("%s differs from the library's", what)
				}
			}
			var grown forest.Model
			for round := range rounds {
				grown = grown.Append(must(forest.Parse(must(must(booster.Slice(round, round+1)).Save(cgo.UBJSON)))))
			}
			expect("a model that grew by rounds", grown.Bytes(), booster, cgo.UBJSON)
			expect("its JSON", ubjson.AppendJSON(nil, grown.Bytes()), booster, cgo.JSON)

			head := must(booster.Head(7))
			succeed(head.SetAttr("a", "1"))
			succeed(head.SetAttr("z", "2"))
			cut := must(forest.Parse(grown.Bytes())).Head(7).WithAttributes(map[string]string{"gone": "3"})
			expect("a cut model", cut.WithAttributes(map[string]string{"z": "2", "a": "1", "gone": ""}).Bytes(), head, cgo.UBJSON)
		})
	}
}

func TestNoDamageIsTakenForAWholeModelOrCausesAPanic(t *testing.T) {
	sound := must(must(train(t, "rate_drop=0.3 max_depth=1", 1).Head(2)).Save(cgo.UBJSON))
	for at := range sound {
		if _, err := forest.Parse(sound[:at]); err == nil {
			t.Fatalf("the first %d bytes passed", at)
		}
		flipped := bytes.Clone(sound)
		flipped[at] ^= 1 << (at % 8)
		if m, err := forest.Parse(flipped); err == nil && len(forest.Model{}.Append(m).Bytes()) == 0 {
			t.Fatalf("damage at byte %d gave an empty file", at)
		}
	}
}
