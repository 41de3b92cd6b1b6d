package search

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/xgbrun/xgbrun/job"
)

func TestImportanceFindsTheParametersThatMatter(t *testing.T) {
	space := map[string][]string{"eta": {"0..1"}, "alpha": {"0..1"}, "booster": {"gbtree", "dart"}}
	random := rand.New(rand.NewPCG(1, 2))
	var trials []job.Trial
	for range 200 {
		trials = append(trials, job.Trial{State: job.TrialComplete, Params: map[string]string{
			"eta": numberText(random.Float64()), "alpha": numberText(random.Float64()), "booster": space["booster"][random.IntN(2)],
		}})
	}
	// The best eta is in the middle, which a correlation would miss.
	loss := func(t job.Trial) float64 {
		return math.Abs(number(t.Params["eta"])-0.5) + 0.05*float64(len(t.Params["booster"]))
	}
	shares := Importance(space, trials, loss, false)
	total := shares["eta"] + shares["alpha"] + shares["booster"]
	if shares["eta"] < 0.7 || shares["booster"] < 0.05 || shares["alpha"] > 0.03 || math.Abs(total-1) > 1e-9 {
		t.Errorf("got %v", shares)
	}

	for _, few := range [][]job.Trial{nil, trials[:1], trials[:2]} {
		if shares := Importance(space, few, loss, false); len(shares) != 3 || shares["eta"] != 0 {
			t.Errorf("%d trials give %v", len(few), shares)
		}
	}
}

func TestPrunedTrialsRankBelowThoseThatWentFurther(t *testing.T) {
	trials := []job.Trial{
		{Number: 0, State: job.TrialPruned, Rounds: 10},
		{Number: 1, State: job.TrialPruned, Rounds: 20},
		{Number: 2, State: job.TrialComplete, Rounds: 5},
		{Number: 3, State: job.TrialComplete, Rounds: 40},
		{Number: 4, State: job.TrialComplete, Rounds: 40},
	}
	values := []float64{0.9, 0.8, 0.7, 0.6, math.NaN()}
	ranks := rankTrials(trials, func(t job.Trial) float64 { return values[t.Number] }, true)
	if want := [5]float64{3, 2, 0, 1, 4}; [5]float64(ranks) != want {
		t.Errorf("got %v, want %v", ranks, want)
	}
}
