package fault

import "testing"

func TestOnlyACloseNameIsSuggested(t *testing.T) {
	known := []string{"eta", "beta", "n", "max_depth", "min_child_weight"}
	for name, want := range map[string]string{
		"max_dept":      `; did you mean "max_depth"?`,
		"MAX_DEPTH":     `; did you mean "max_depth"?`,
		"betas":         `; did you mean "beta"?`, // The closest wins,
		"zeta":          `; did you mean "eta"?`,  // and of two as close, the first.
		"etaxx":         `; did you mean "eta"?`,
		"etaxxx":        "",
		"minchldwght":   "",
		"minchildweigt": `; did you mean "min_child_weight"?`, // A longer name may have more mistakes.
		"x":             "",                                   // Nothing of it would be left.
		"":              "",
	} {
		if got := DidYouMean(name, known); got != want {
			t.Errorf("%q gave %q, want %q", name, got, want)
		}
	}
}
