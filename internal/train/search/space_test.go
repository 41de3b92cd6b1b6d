package search

import (
	"bytes"
	"encoding/gob"
	"reflect"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

func mustParse(t *testing.T, search map[string][]any) Space {
	t.Helper()
	space, err := ParseSpace(search, params.Values{})
	if err != nil {
		t.Fatal(err)
	}
	return space
}

func TestASpaceHasMainNamesAndSurvivesGob(t *testing.T) {
	space := mustParse(t, map[string][]any{
		"learning_rate": {"1e-2..0.3:log"}, "max_depth": job.Range(3, 10), "reg_alpha": {10, "2", 0.5, 10},
		"grow_policy": {"lossguide", "depthwise"},
	})
	var sent bytes.Buffer
	var received Space
	if err := gob.NewEncoder(&sent).Encode(space); err != nil {
		t.Fatal(err)
	}
	if err := gob.NewDecoder(&sent).Decode(&received); err != nil {
		t.Fatal(err)
	}
	described := map[string][]string{
		"alpha": {"0.5", "2", "10"}, "eta": {"0.01..0.3:log"}, "grow_policy": {"lossguide", "depthwise"}, "max_depth": {"3..10"},
	}
	if got := received.Describe(); !reflect.DeepEqual(got, described) {
		t.Errorf("described as %v", got)
	}
	extremes := []map[string]string{
		{"alpha": "0.5", "eta": "0.01", "grow_policy": "lossguide", "max_depth": "3"},
		{"alpha": "2", "eta": "0.3", "grow_policy": "depthwise", "max_depth": "10"},
		{"alpha": "10", "eta": "0.3", "grow_policy": "depthwise", "max_depth": "10"},
	}
	if got := received.Extremes(); !reflect.DeepEqual(got, extremes) {
		t.Errorf("the extremes are %v", got)
	}
}

func TestTheDefaultSpaceLeavesOutWhatIsFixed(t *testing.T) {
	fixed, _ := params.Parse(job.Params{"learning_rate": 0.1})
	space, err := ParseSpace(nil, fixed)
	if described := space.Describe(); err != nil || described["eta"] != nil || described["max_depth"] == nil {
		t.Errorf("got %v, %v", described, err)
	}
	for _, d := range defaultSpace {
		fixed = fixed.With(d.Name, "1")
	}
	if _, err := ParseSpace(nil, fixed); !fault.IsInput(err) {
		t.Errorf("with everything fixed, got %v", err)
	}
}

func TestBadSpacesAreRefused(t *testing.T) {
	fixed, _ := params.Parse(job.Params{"lambda": 2})
	for _, c := range []struct {
		search map[string][]any
		want   string
	}{
		{map[string][]any{"eta": {"0.3..0.1"}}, "from a lower number to a higher one"},
		{map[string][]any{"eta": {"0.3..0.3"}}, "from a lower number to a higher one"},
		{map[string][]any{"eta": {"0..1:log"}}, "must start above 0"},
		{map[string][]any{"eta": {"0.1..1:ln"}}, "is not a range such as"},
		{map[string][]any{"eta": {"0...5"}}, "is not a range such as"},
		{map[string][]any{"eta": {"nan..1"}}, "is not a range such as"},
		{map[string][]any{"eta": {"0..inf"}}, "are limited to"},
		{map[string][]any{"eta": {"0.1..1", 2}}, "either one range or a list"},
		{map[string][]any{"eta": {}}, "has 0 values"},
		{map[string][]any{"eta": make([]any, maxListed+1)}, "has 1001 values"},
		{map[string][]any{"eta": {0.1}, "learning_rate": {0.2}}, "search the same parameter"},
		{map[string][]any{"reg_lambda": {1, 2}}, "both searched and set to 2"},
		{map[string][]any{"max_depth": {"2.5..6"}}, "only whole numbers"},
		{map[string][]any{"max_bin": {"1..64"}}, "max_bin must be between"},
		{map[string][]any{"grow_policy": {"0..1"}}, "has no range"},
		{map[string][]any{"booster": {"gbtree", "gblinear"}}, "not supported"},
		{map[string][]any{"objective": {"a", "b"}}, "cannot be searched"},
		{map[string][]any{"predictor": {"auto"}}, "changes nothing"},
		{map[string][]any{"n_estimators": {"10..100"}}, "use --rounds"},
	} {
		if _, err := ParseSpace(c.search, fixed); !fault.IsInput(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestARangesValuesAreShortAndSpanIt(t *testing.T) {
	for _, c := range []struct {
		name, text     string
		fewest, length int
	}{
		{"eta", "0.01..0.3:log", 500, len("0.0123")},
		{"subsample", "0.999..1", 100, len("0.999123")},
		{"base_score", "-1..1", 1000, len("-0.998")},
		{"max_depth", "3..10:log", 8, len("10")},
		{"max_leaves", "2..4000000:log", 500, len("4000000")},
	} {
		d := mustParse(t, map[string][]any{c.name: {c.text}}).Dimensions[0]
		values := newGrid(Space{[]Dimension{d}})[0].values
		if len(values) < c.fewest || number(values[0]) != d.Low || number(values[len(values)-1]) != d.High {
			t.Errorf("%s has the values %v", c.text, values)
		}
		for i, value := range values {
			if len(value) > c.length || i > 0 && number(value) <= number(values[i-1]) || d.Whole && strings.ContainsAny(value, ".e") {
				t.Errorf("%s has the value %s", c.text, value)
			}
		}
	}
}
