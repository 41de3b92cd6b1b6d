package structure_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/modelfile/structure"
	"github.com/xgbrun/xgbrun/internal/modelfile/ubjson"
)

// The library runs in the test's process, so a crash or a hang ends the test. Run it with -v to see the model and seed.
func TestWhatPassesDoesNotCrashTheLibrary(t *testing.T) {
	seeds := 150
	if os.Getenv("XGBRUN_SOAK") == "1" {
		seeds = 10_000
	}
	thread := newThread(t)
	for _, name := range soundModels() {
		encodings := [][]byte{fixture(name), convert(thread, fixture(name), cgo.JSON), convert(thread, fixture(name), cgo.UBJSON)}
		passed := 0
		for seed := range seeds {
			model := damage(rand.New(rand.NewPCG(uint64(seed), 1)), encodings[seed%len(encodings)])
			if structure.Check(model) == nil {
				passed++
				t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) { use(newThread(t), model) })
			}
		}
		if passed < seeds/50 || passed > seeds*3/4 {
			t.Errorf("%d of %d damaged copies of %s passed, so the damage tests little", passed, seeds, name)
		}
	}
}

func TestTheDeepestTreeThatPassesFitsTheLibrarysStack(t *testing.T) {
	if errs := use(newThread(t), chain(5000)); len(errs) > 0 {
		t.Error(errs)
	}
}

// use does with a model all that xgbrun does, and returns the library's errors.
func use(thread *cgo.Thread, model []byte) (errs []error) {
	ok := func(_ any, err error) bool {
		if err != nil {
			errs = append(errs, err)
		}
		return err == nil
	}
	booster, config, err := thread.LoadBooster(model)
	if !ok(nil, err) {
		return errs
	}
	features, err := booster.Features()
	if !ok(nil, err) || len(features) > 1000 || config.Outputs > 1000 { // xgbrun refuses gblinear here.
		return errs
	}

	// The rows reach many leaves, by categories, numbers and missing values.
	values := []float32{0, 1, 2, 3, 5, -2, 0.5, 1e9, float32(math.NaN())}
	random := rand.New(rand.NewPCG(1, 1))
	const rows = 70
	dense, columns := cgo.Dense{Columns: len(features)}, make([]cgo.Column, len(features))
	for range rows {
		for i := range columns {
			value := values[random.IntN(len(values))]
			dense.Values = append(dense.Values, value)
			columns[i].Values = append(columns[i].Values, value)
		}
	}
	for _, kind := range []cgo.Prediction{cgo.Value, cgo.Margin, cgo.Contribs, cgo.Leaf} {
		ok(booster.Predict(dense, cgo.Dense{}, kind))
	}
	ok(booster.Save(cgo.UBJSON))
	if head, err := booster.Head(1); ok(nil, err) {
		ok(head.Predict(dense, cgo.Dense{}, cgo.Value))
	}

	for i, feature := range features {
		if feature.Categories.Len() > 0 {
			columns[i] = cgo.Column{Values: make([]float32, rows), Categorical: true, Categories: feature.Categories}
		}
	}
	targets := config.Outputs
	if config.Classes > 0 || len(config.Levels) > 0 {
		targets = 1
	}
	labels := cgo.Dense{Values: make([]float32, rows*targets), Columns: targets}
	matrix, err := thread.NewMatrix(columns)
	if !ok(nil, err) || !ok(nil, matrix.Set(map[cgo.Field]cgo.Dense{cgo.Label: labels})) {
		return errs
	}
	continued := must(thread.NewBooster(matrix))
	if ok(nil, continued.Load(model)) && ok(continued.Configure(cgo.Param{Name: "rate_drop", Value: "0.5"})) {
		ok(nil, continued.Update(0, matrix))
		ok(continued.Eval(matrix))
	}
	return errs
}

var (
	jsonNumber = regexp.MustCompile(`-?\d[\d.E-]*`)
	jsonList   = regexp.MustCompile(`\[[^\[\]{}]*\]`)
	jsonString = regexp.MustCompile(`"[^"]*"`)

	oddIntegers = []int64{0, 1, 2, 3, 4, 6, 7, -1, -2, 100, 65536, 1<<24 - 1, 1e8, math.MaxInt32, math.MinInt32, 1 << 32, math.MaxInt64}
	oddFloats   = []string{"NaN", "Infinity", "-Infinity", "0E0", "-1E0", "1E38", "1E-45", "1E999"}
	oddStrings  = []string{
		"", "x", "c", "dart", "gblinear",
		"multi:softmax", "multi:softprob", "rank:map", "survival:cox", "binary:hinge", "reg:absoluteerror",
	}
)

func pick[T any](random *rand.Rand, values []T) T { return values[random.IntN(len(values))] }

// damage makes one to three changes, which mostly leave the syntax whole.
func damage(random *rand.Rand, model []byte) []byte {
	model = bytes.Clone(model)
	for range 1 + random.IntN(3) {
		root, isUBJSON := ubjson.Parse(model)
		switch {
		case random.IntN(10) == 0:
			model[random.IntN(len(model))] ^= 1 << random.IntN(8)
		case isUBJSON:
			damageValue(random, &root)
			model = root.Append(nil)
		default:
			model = damageText(random, model)
		}
	}
	return model
}

func damageText(random *rand.Rand, model []byte) []byte {
	pattern := pick(random, []*regexp.Regexp{jsonNumber, jsonNumber, jsonNumber, jsonList, jsonString})
	places := pattern.FindAllIndex(model, -1)
	if len(places) == 0 {
		return model
	}
	place := pick(random, places)
	old := model[place[0]:place[1]]
	var text string
	switch {
	case pattern == jsonString:
		text = `"` + pick(random, oddStrings) + `"`
	case pattern == jsonList:
		text = pick(random, []string{"[]", "[0]", "null", "{}", "[0," + string(old[1:]), "[" + string(old[bytes.IndexAny(old, ",]")+1:])})
	case bytes.ContainsRune(old, 'E'):
		text = pick(random, oddFloats)
	default:
		text = fmt.Sprint(pick(random, oddIntegers))
	}
	return slices.Concat(model[:place[0]], []byte(text), model[place[1]:])
}

func damageValue(random *rand.Rand, root *ubjson.Value) {
	var all []*ubjson.Value
	root.Walk(func(v *ubjson.Value) { all = append(all, v) })
	v, odd := pick(random, all), pick(random, oddIntegers)
	size := ubjson.Size(v.Type) + ubjson.Size(v.Marker)
	switch choice := random.IntN(6); {
	case choice == 0:
		other := pick(random, all)
		*v = ubjson.Value{Marker: other.Marker, Type: other.Type, Data: other.Data}
	case len(v.Items) > 0:
		i := random.IntN(len(v.Items))
		v.Items = slices.Delete(v.Items, i, i+1)
		if v.Marker == '{' {
			v.Keys = slices.Delete(v.Keys, i, i+1)
		}
	case v.Marker == 'S':
		v.Data = []byte(pick(random, []string{fmt.Sprint(odd), pick(random, oddStrings)}))
	case size == 0 || len(v.Data) == 0:
	case choice == 1 && v.Type != 0:
		v.Data = v.Data[size:]
	default:
		at := size * random.IntN(len(v.Data)/size)
		for i := range size {
			v.Data[at+i] = byte(odd >> (8 * (size - 1 - i)))
		}
	}
}
