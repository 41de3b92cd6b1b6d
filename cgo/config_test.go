package cgo

import "testing"

// After 3.4, a booster's configuration says that it has one target until its first round.
func TestOutputsAreKnownBeforeTheLibraryHasSetTheModelUp(t *testing.T) {
	const model = `{"learner": {"learner_model_param": {"num_class": "0", "num_feature": "0", "num_target": "1"}, "objective": `
	for _, c := range []struct {
		objective     string
		targets, want int
	}{
		{`{"name": "reg:squarederror"}`, 0, 1},
		{`{"name": "reg:squarederror"}`, 2, 2},
		{`{"name": "reg:quantileerror", "quantile_loss_param": {"quantile_alpha": "[1E-1,5E-1,9E-1]"}}`, 1, 3},
	} {
		if got := must(parseConfig([]byte(model+c.objective+"}}"), c.targets)).Outputs; got != c.want {
			t.Errorf("%s with %d labels has %d outputs, want %d", c.objective, c.targets, got, c.want)
		}
	}
}
