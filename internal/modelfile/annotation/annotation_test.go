package annotation

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/cgo"
)

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBooster(t *testing.T) *cgo.Booster {
	t.Helper()
	thread, err := cgo.NewThread(cgo.ThreadOptions{Threads: 1})
	succeed(t, err)
	t.Cleanup(thread.Close)
	booster, err := thread.NewBooster()
	succeed(t, err)
	return booster
}

func expectAnnotation(t *testing.T, booster *cgo.Booster, want Annotation) {
	t.Helper()
	got, err := Read(booster)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestTheStoredFormIsThatOfReleasedModels(t *testing.T) {
	const stored = `{"labels":["y"],"classes":["no","yes"],"base_margin":["offset"],` +
		`"missing":["-9"],"params":{"eta":"1"},"version":"1.2.3"}`
	full := Annotation{
		Labels: []string{"y"}, Classes: []string{"no", "yes"}, BaseMargin: []string{"offset"}, Missing: []string{"-9"},
		Params: map[string]string{"eta": "1"}, Version: "1.2.3",
	}
	for want, a := range map[string]Annotation{stored: full, "{}": {}} {
		booster := newBooster(t)
		attributes, err := a.Attributes()
		succeed(t, err)
		succeed(t, booster.SetAttr("xgbrun", attributes["xgbrun"]))
		got, err := booster.Attr("xgbrun")
		if err != nil || got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
		expectAnnotation(t, booster, a)
	}
}

func TestModelsOfOtherProgramsAndOfLaterVersionsAreRead(t *testing.T) {
	booster := newBooster(t)
	expectAnnotation(t, booster, Annotation{})
	succeed(t, booster.SetAttr("xgbrun", `{"labels":["y"],"added_later":1}`))
	expectAnnotation(t, booster, Annotation{Labels: []string{"y"}})
}

func TestADamagedAnnotationIsAnError(t *testing.T) {
	booster := newBooster(t)
	succeed(t, booster.SetAttr("xgbrun", `{"labels":`))
	_, err := Read(booster)
	if err == nil || !strings.HasPrefix(err.Error(), `the attribute "xgbrun" is damaged`) {
		t.Errorf("got %v", err)
	}
}
