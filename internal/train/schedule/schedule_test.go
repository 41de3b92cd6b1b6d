package schedule

import (
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

func TestEachShapeGivesItsFactors(t *testing.T) {
	for text, want := range map[job.Schedule][]float64{
		"":                                  {1, 1, 1},
		"exponential:factor=0.9":            {1, 0.9, 0.81, 0.729},
		"exponential:factor=0.5,min=0.2":    {1, 0.5, 0.25, 0.2, 0.2},
		"step:factor=0.1,every=2":           {1, 1, 0.1, 0.1, 0.01},
		"step: every=2, factor=.1, min=.05": {1, 1, 0.1, 0.1, 0.05},
		"linear:rounds=4":                   {1, 0.75, 0.5, 0.25, 0, 0},
		"linear:rounds=2,from=0.2,to=1":     {0.2, 0.6, 1, 1},
		"cosine:rounds=3,to=0.2":            {1, 0.8, 0.4, 0.2, 0.2},
		"2,1,0.5":                           {2, 1, 0.5, 0.5},
		"[1, 1e-3]":                         {1, 0.001, 0.001},
		"0.5":                               {0.5, 0.5},
	} {
		s, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		for round, factor := range want {
			if got := s.At(round); !(math.Abs(got-factor) <= 1e-14) {
				t.Errorf("%q gives round %d the factor %v, want %v", text, round, got, factor)
			}
		}
		if again, err := Parse(job.Schedule(s.String())); err != nil || !reflect.DeepEqual(again, s) {
			t.Errorf("%q is written as %q, which reads as %+v, %v", text, s, again, err)
		}
	}
}

func TestARateTooSmallForTheLibraryIsZero(t *testing.T) {
	s, _ := Parse("exponential:factor=0.5")
	for round, want := range map[int]string{0: "0.3", 150: "0", math.MaxInt: "0"} {
		if got := s.Rate(0.3, round); got != want {
			t.Errorf("round %d has the rate %s, want %s", round, got, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[job.Schedule]string{
		"cosin:rounds=5":              `unknown shape "cosin"; did you mean "cosine"?`,
		"plateau":                     "use exponential, step, linear, cosine, or a list",
		" ":                           "unknown shape",
		"cosine":                      "cosine needs rounds=",
		"step:factor=0.5":             "step needs every=",
		"exponential:0.99":            `exponential takes factor=, min=, but not "0.99"`,
		"exponential:factor=1.5":      "factor must be a number above 0 and at most 1",
		"exponential:factor=0":        "factor must be a number above 0",
		"exponential:factor=nan":      "factor must be",
		"linear:rounds=2.5":           "rounds must be a whole number",
		"linear:rounds=inf":           "rounds must be a whole number",
		"linear:rounds=5,to=-1":       "to must be a number from 0",
		"linear:rounds=5,rounds=6":    "rounds is given twice",
		"step:factor=.5,every=1,min=": "min must be a number from 0 to 1",
		"1,,0.5":                      `each factor must be a number from 0 to 1000, not ""`,
		"1,inf":                       "each factor must be",
	} {
		if _, err := Parse(text); !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want: %s", text, err, want)
		}
	}
}
