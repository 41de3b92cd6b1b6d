package densify

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/cgo"
)

var features = []cgo.Feature{
	{Name: "a"},
	{Name: "b"},
	{Name: "city", Categorical: true, Categories: cgo.Categories{Text: []string{"Lima", "Oslo", "Rome"}}},
}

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

func expectEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestTwinsAreChosenOnlyIfTheyHideEveryMissingValueCheaply(t *testing.T) {
	edges := [][]float32{{-1000, 0, 2000}, {1000, 3000}, nil}
	for _, c := range []struct {
		name       string
		incomplete []bool
		edges      [][]float32
		want       []Twin
	}{
		{"nothing is missing", []bool{false, false, false}, edges, nil},
		{"a has nulls", []bool{true, false, false}, edges, []Twin{{Feature: 0, Low: -2000, High: 4000}}},
		{"b has nulls", []bool{false, true, false}, edges, []Twin{{Feature: 1, Low: 0, High: 6000}}},
		{"b is 0 or null", []bool{false, true, false}, [][]float32{{1}, {0}, nil}, []Twin{{Feature: 1, Low: -1e-5, High: 1e-5}}},
		{"more twins than categorical features", []bool{true, true, false}, edges, nil},
		{"a categorical feature has nulls", []bool{true, false, true}, edges, nil},
		{"a has only nulls", []bool{true, false, false}, [][]float32{nil, {1}, nil}, nil},
		{"no room above a", []bool{true, false, false}, [][]float32{{0, 1e38}, {1}, nil}, nil},
	} {
		expectEqual(t, c.name, Choose(features, c.incomplete, c.edges).Twins, c.want)
	}
}

func twinOfB(low, high float32) Plan {
	return Plan{Features: len(features), Twins: []Twin{{Feature: 1, Low: low, High: high}}}
}

func TestATwinFollowsTheFeaturesWithItsMissingValuesInTheFirstBin(t *testing.T) {
	s, edges := twinOfB(-9, 9), [][]float32{{0}, {1, 2}, nil}
	expectEqual(t, "edges", s.Edges(edges), [][]float32{{0}, {1, 2, 9}, nil, {-9, 1, 2}})
	expectEqual(t, "the given edges", edges, [][]float32{{0}, {1, 2}, nil})
	expectEqual(t, "features", s.Extend(features), []cgo.Feature{features[0], features[1], features[2], features[1]})
}

// table has rows in which a null of b acts as a large value in one city, and as a small one elsewhere.
func table() (a, b, city, labels []float32) {
	random := rand.New(rand.NewPCG(3, 3))
	for row := range 600 {
		a = append(a, random.Float32())
		b = append(b, float32(1+random.IntN(4)))
		city = append(city, float32(row%3))
		labels = append(labels, a[row]+b[row]+20*city[row])
		hidden := b[row] == 1
		if city[row] == 1 {
			hidden = b[row] == 4
		}
		if hidden && row%2 == 0 {
			b[row] = float32(math.NaN())
		}
	}
	return a, b, city, labels
}

func train(t *testing.T) (*cgo.Thread, *cgo.Booster) {
	thread := must(cgo.NewThread(cgo.ThreadOptions{Threads: 1}))
	t.Cleanup(thread.Close)
	a, b, city, labels := table()
	matrix := must(thread.NewMatrix([]cgo.Column{
		{Values: a}, {Values: b}, {Values: city, Categorical: true, Categories: features[2].Categories},
	}))
	succeed(matrix.Set(map[cgo.Field]cgo.Dense{cgo.Label: {Values: labels, Columns: 1}}))
	booster := must(thread.NewBooster(matrix))
	must(booster.Configure(cgo.Param{Name: "max_depth", Value: "4"}))
	for round := range 3 {
		succeed(booster.Update(round, matrix))
	}
	succeed(booster.SetFeatures(features))
	succeed(booster.SetAttr("num_feature", "the user's own"))
	return thread, booster
}

func score(booster *cgo.Booster, columns ...[]float32) []float32 {
	return must(booster.Predict(cgo.Dense{Values: slices.Concat(columns...), Columns: len(columns)}, cgo.Dense{}, cgo.Value))
}

func filled(values []float32, with float32) []float32 {
	values = slices.Clone(values)
	for i, v := range values {
		if math.IsNaN(float64(v)) {
			values[i] = with
		}
	}
	return values
}

func TestAWidenedModelScoresFilledRowsAsTheStockOneScoresNulls(t *testing.T) {
	const low, high = -100, 100
	thread, stock := train(t)
	s, saved := twinOfB(low, high), must(stock.Save(cgo.UBJSON))
	widened, ok := s.Widen(saved)
	if !ok {
		t.Fatal("the model does not fit")
	}
	wide, _, err := thread.LoadBooster(widened)
	if err != nil {
		t.Fatal(err)
	}
	a, b, city, _ := table()
	want := score(stock, a, b, city)
	expectEqual(t, "scores", score(wide, a, filled(b, high), city, filled(b, low)), want)
	expectEqual(t, "features", must(wide.Features()), s.Extend(features))
	expectEqual(t, "attribute", must(wide.Attr("num_feature")), "the user's own")
	for _, v := range []float32{low, high} {
		if slices.Equal(score(stock, a, filled(b, v), city), want) {
			t.Errorf("all nulls go the way of %v, so the model tests only one direction", v)
		}
	}

	narrowed, ok := s.Narrow(widened)
	if !ok || !bytes.Equal(narrowed, saved) {
		t.Errorf("narrowing does not give the stock model back: %t", ok)
	}
}

func TestAThresholdBeyondTheBinsOfMissingValuesDoesNotFit(t *testing.T) {
	_, stock := train(t)
	saved := must(stock.Save(cgo.UBJSON))
	for _, s := range []Plan{twinOfB(50, 100), twinOfB(-100, -50)} {
		if _, fits := s.Widen(saved); fits {
			t.Errorf("thresholds from 1 to 4 fit %+v", s.Twins)
		}
	}
	if _, ok := twinOfB(-100, 100).Narrow(saved[:len(saved)-1]); ok {
		t.Error("a truncated model was rewritten")
	}
}

func TestWithoutTwinsAModelIsLeftAlone(t *testing.T) {
	const model = "in any format"
	for _, rewrite := range []func([]byte) ([]byte, bool){Plan{}.Widen, Plan{}.Narrow} {
		got, ok := rewrite([]byte(model))
		if !ok || string(got) != model {
			t.Errorf("got %q, %t", got, ok)
		}
	}
}
