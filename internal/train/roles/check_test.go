package roles

import (
	"testing"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/job"
)

func TestAValidationSetMustMeanWhatTheTrainingSetDoes(t *testing.T) {
	const two, three = "v:list v_0:element v_1:element y:int", "v:list v_0:element v_1:element v_2:element y:int"
	for _, c := range []struct{ train, valid, want string }{
		{"n:int city:text y:int", "y:float city:text other:struct n:float", ""},
		{"n:int city:text y:int", "n:null city:null y:int", ""},
		{"zip:text y:int", "zip:zeros y:int", ""},
		{"y:float features:sparse", "y:float features:sparse", ""},
		{two, two, ""},
		{two, three, `p0: list "v" has 3 values, but had 2 in training`},
		{"n:int y:int", "n:text y:int", `p0: column "n" holds text (utf8), but integers in the training data`},
		{"n:text y:int", "n:int y:int", `p0: column "n" holds integers (int64), but text in the training data`},
		{"n:int y:int", "n:date y:int", `p0: column "n" holds dates or timestamps (date32), but integers in the training data`},
		{"n:int y:int", "n:stray y:int", "p0: it has a stray cell"},
		{"n:int y:int", "y:int", `p0: the feature column "n" is missing`},
		{"n:int y:int", "n:int", `p0: the label column "y" is missing`},
		{"n:int y:int", "y:float features:sparse", `p0: "n" cannot be a feature`},
	} {
		err := mustAssign(t, job.Job{}, c.train).CheckValid(layoutOf(c.valid))
		expectVerdict(t, c.train+", then "+c.valid, err, c.want)
	}
}

func TestDataMustSupplyTheFeaturesOfAModel(t *testing.T) {
	number := cgo.Feature{Name: "city"}
	names := cgo.Feature{Name: "city", Categorical: true, Categories: cgo.Categories{Text: []string{"Oslo"}}}
	numbered := cgo.Feature{Name: "city", Categorical: true, Categories: cgo.Categories{Ints: []int64{7}}}
	codes := cgo.Feature{Name: "city", Categorical: true}
	for _, c := range []struct {
		feature     cgo.Feature
		files, want string
	}{
		{names, "other:words city:text", ""},
		{names, "city:digits", ""},
		{names, "city:null", ""},
		{names, "City:text", `p0: the feature column "city" is missing; did you mean "City"?`},
		{names, "city:int", `p0: column "city" holds integers (int64), but the model was trained on text`},
		{number, "city:date", ""},
		{number, "city:text", `p0: column "city" holds text (utf8), but the model was trained on numbers`},
		{number, "city:stray", "p0: it has a stray cell"},
		{numbered, "city:float", ""},
		{numbered, "city:text", `p0: column "city" holds text (utf8), but the model was trained on integer categories`},
		{codes, "city:int", ""},
		{codes, "city:intdict", `p0: column "city" holds integers (int64), but the model was trained on bare category codes`},
		{cgo.Feature{Name: "f29"}, "features:sparse", ""},
		{number, "features:sparse", `p0: "city" cannot be a feature`},
	} {
		expectVerdict(t, c.files, Match(layoutOf(c.files), []cgo.Feature{c.feature}, nil), c.want)
	}
}

func TestAColumnMustBeOfTheKindThatTheModelStores(t *testing.T) {
	for _, c := range []struct {
		trained     annotation.Kind
		files, want string
	}{
		{"", "x:int | x:float", ""},
		{"", "x:date", "p0: column \"x\" holds dates or timestamps (date32), but the model was trained on numbers"},
		{annotation.Time, "x:date", ""},
		{annotation.Time, "x:null", ""},
		{annotation.Time, "x:text", "p0: column \"x\" holds text (utf8), but the model was trained on dates or timestamps"},
		{annotation.Bool, "x:int", "p0: column \"x\" holds integers (int64), but the model was trained on bools"},
		{annotation.Empty, "x:date", ""},
		{"of a later release", "x:int", ""},
	} {
		expectVerdict(t, c.files, Match(layoutOf(c.files), []cgo.Feature{{Name: "x"}}, []annotation.Kind{c.trained}), c.want)
	}
}
