package search

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/job"
)

// objective gives the watched metric of some parameters after a round.
type objective func(params map[string]string, round int) float64

// boosting imitates a loss. It falls with eta times the rounds, and deep trees overfit. Some values of lambda diverge.
func boosting(params map[string]string, round int) float64 {
	if number(params["lambda"]) > 80 {
		return math.NaN()
	}
	progress := number(params["eta"]) * float64(round)
	return 1/(1+progress) + progress*number(params["max_depth"])/400 + math.Abs(number(params["subsample"])-0.7)
}

func curveOf(loss objective, params map[string]string, rounds int) []float64 {
	values := make([]float64, rounds)
	for i := range values {
		values[i] = loss(params, i+1)
	}
	return values
}

type outcome struct {
	Params map[string]string
	Status
}

// run plays the engine until so many trials have ended, or the space is used up. Without random, it trains one trial
// at a time. With it, proposals and results come in any order, and results have too few rounds or too many.
func run(t *testing.T, config Config, loss objective, trials int, random *rand.Rand) []outcome {
	t.Helper()
	study := New(config)
	var outcomes []outcome
	for {
		var trainable []int
		running := 0
		for i := range outcomes {
			outcomes[i].Status = study.Status(i)
			if outcomes[i].State == job.TrialRunning {
				running++
			}
			if outcomes[i].Wanted > outcomes[i].Rounds {
				trainable = append(trainable, i)
			}
		}
		if running > MaxInFlight || running > 0 && len(trainable) == 0 {
			t.Fatalf("%d trials are running, of which %d can go on", running, len(trainable))
		}
		if len(outcomes) < trials && (running == 0 || random != nil && random.IntN(3) == 0) {
			if params, ok := study.Propose(); ok {
				study.Add(params)
				outcomes = append(outcomes, outcome{Params: params})
				continue
			}
		}
		if running == 0 {
			return outcomes
		}
		number, rounds := trainable[0], outcomes[trainable[0]].Wanted
		if random != nil {
			number = trainable[random.IntN(len(trainable))]
			rounds = min(1+random.IntN(outcomes[number].Wanted+10), config.Rounds)
		}
		study.Observe(number, curveOf(loss, outcomes[number].Params, rounds))
	}
}

func defaultConfig(seed int64, rounds, patience int) Config {
	return Config{Space: Space{defaultSpace}, Seed: seed, Rounds: rounds, Stopping: metric.Stopping{Metric: "rmse", Patience: patience}}
}

func TestTrialsDependNeitherOnTheOrderOfResultsNorOnLaterTrials(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		config := defaultConfig(int64(seed), []int{1, 12, 25, 100}[seed%4], []int{0, 1, 7}[seed%3])
		want := run(t, config, boosting, 30, nil)
		if len(want) != 30 || want[0].State != job.TrialComplete {
			t.Fatalf("seed %d: %d trials, and the first is %s", seed, len(want), want[0].State)
		}
		for _, trials := range []int{30, 1 + random.IntN(29)} {
			if got := run(t, config, boosting, trials, random); !reflect.DeepEqual(got, want[:trials]) {
				t.Errorf("seed %d: got\n%v, want\n%v", seed, got, want[:trials])
			}
		}
	}
}

func TestAResumedStudyGoesOnAlike(t *testing.T) {
	config := defaultConfig(1, 100, 10)
	want := run(t, config, boosting, 26, nil)
	study := New(config)
	for _, stored := range want[:25] {
		study.Add(stored.Params)
	}
	for i, stored := range slices.Backward(want[:25]) {
		study.Observe(i, curveOf(boosting, stored.Params, config.Rounds))
	}
	for i, stored := range want[:25] {
		if got := study.Status(i); got != stored.Status {
			t.Errorf("trial %d is %+v, want %+v", i, got, stored.Status)
		}
	}
	if next, _ := study.Propose(); !reflect.DeepEqual(next, want[25].Params) {
		t.Errorf("got %v, want %v", next, want[25].Params)
	}
}

func TestTheSeedChangesTheTrialsAndTheDirectionDoesNot(t *testing.T) {
	config := defaultConfig(1, 100, 0)
	want := run(t, config, boosting, 20, nil)
	if reflect.DeepEqual(run(t, defaultConfig(2, 100, 0), boosting, 20, nil), want) {
		t.Error("two seeds give the same trials")
	}
	config.Stopping.Metric = "auc"
	negated := func(params map[string]string, round int) float64 { return -boosting(params, round) }
	if got := run(t, config, negated, 20, nil); !reflect.DeepEqual(got, want) {
		t.Errorf("got\n%v, want\n%v", got, want)
	}
}

func TestWhatBecomesOfASecondTrial(t *testing.T) {
	flat := func(value float64) objective { return func(map[string]string, int) float64 { return value } }
	falling := func(_ map[string]string, round int) float64 { return 2.2 - float64(round)/10 } // It is at 1.2 at the first rung.
	dipping := func(_ map[string]string, round int) float64 { return 5 + math.Abs(float64(round-3)) }
	for name, c := range map[string]struct {
		first, second objective
		patience      int
		want          Status
	}{
		"worse":                    {flat(1), flat(2), 0, Status{job.TrialPruned, 10, 10, 10}},
		"better":                   {flat(2), flat(1), 0, Status{job.TrialComplete, 80, 80, 80}},
		"equal":                    {flat(1), flat(1), 0, Status{job.TrialComplete, 80, 80, 80}},
		"behind, but catching up":  {flat(1), falling, 0, Status{job.TrialComplete, 80, 80, 80}},
		"NaN":                      {flat(math.Inf(1)), flat(math.NaN()), 0, Status{job.TrialPruned, 10, 10, 10}},
		"after NaN":                {flat(math.NaN()), flat(9), 0, Status{job.TrialComplete, 80, 80, 80}},
		"out of patience":          {flat(1), dipping, 4, Status{job.TrialComplete, 7, 7, 3}},
		"worse than one that ends": {flat(1), dipping, 8, Status{job.TrialPruned, 10, 10, 3}},
	} {
		study := New(defaultConfig(0, 80, c.patience))
		for range 2 {
			params, _ := study.Propose()
			study.Add(params)
		}
		study.Observe(1, curveOf(c.second, nil, 80))
		if early := study.Status(1); early.Rounds > 10 || early.Wanted != early.Rounds {
			t.Errorf("%s: it did not wait for the first trial: %+v", name, early)
		}
		study.Observe(0, curveOf(c.first, nil, 80))
		if got := study.Status(1); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestAGenerousLimitOfRoundsDoesNotPutOffPruning(t *testing.T) {
	for _, c := range []struct {
		rounds, patience int
		want             []int
	}{
		{9, 0, []int{9}},
		{24, 0, []int{6, 12, 24}},
		{100, 1, []int{12, 25, 50, 100}},
		{10_000, 0, []int{1250, 2500, 5000, 10_000}},
		{10_000, 10, []int{50, 100, 200, 10_000}},
		{10_000, 100, []int{250, 500, 1000, 10_000}},
		{10_000, math.MaxInt, []int{1250, 2500, 5000, 10_000}},
	} {
		if got := rungsFor(c.rounds, c.patience); !slices.Equal(got, c.want) {
			t.Errorf("%d rounds with a patience of %d give the rungs %v, want %v", c.rounds, c.patience, got, c.want)
		}
	}
}

func TestNoRoundIsWantedThatEarlyStoppingMayDiscard(t *testing.T) {
	study := New(defaultConfig(0, 800, 5))
	params, _ := study.Propose()
	study.Add(params)
	study.Observe(0, []float64{3, 2, 1, 2})
	if got, want := study.Status(0), (Status{job.TrialRunning, 8, 4, 3}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestProposalsDoNotWaitForTheLastRungOfRecentTrials(t *testing.T) {
	study := New(defaultConfig(0, 80, 0))
	for number := range MaxInFlight {
		params, ok := study.Propose()
		if !ok {
			t.Fatalf("trial %d is not proposed", number)
		}
		study.Add(params)
		study.Observe(number, make([]float64, 40))
	}
	if _, ok := study.Propose(); ok {
		t.Error("more than MaxInFlight trials can run")
	}
}

func TestAFiniteSpaceIsUsedUpWithoutRepeats(t *testing.T) {
	config := defaultConfig(3, 20, 0)
	config.Space = mustParse(t, map[string][]any{
		"max_depth": {"1..10"}, "eta": {0.1, 0.2, 0.3}, "subsample": {0.5, 1}, "grow_policy": {"depthwise", "lossguide"},
	})
	outcomes := run(t, config, boosting, 1000, rand.New(rand.NewPCG(1, 1)))
	distinct := map[string]bool{}
	for _, o := range outcomes {
		distinct[fmt.Sprint(o.Params)] = true
	}
	if len(outcomes) != 120 || len(distinct) != 120 {
		t.Errorf("%d trials, of which %d differ; want all 120", len(outcomes), len(distinct))
	}
}

func TestProposalsLearn(t *testing.T) {
	// The best point is far from the first trial, and has deep trees, which a study is slow to try.
	config := defaultConfig(0, 40, 0)
	config.Space = mustParse(t, map[string][]any{
		"max_depth": {"1..11"}, "gamma": {"0..1"}, "alpha": {"0..1"}, "subsample": {"0..1"}, "grow_policy": {"lossguide", "depthwise"},
	})
	distance := func(params map[string]string, _ int) float64 {
		sum := math.Abs(number(params["max_depth"])-9) / 10
		if params["grow_policy"] == "lossguide" {
			sum += 0.5
		}
		for _, name := range []string{"gamma", "alpha", "subsample"} {
			sum += math.Abs(number(params[name]) - 0.3)
		}
		return sum
	}
	var bests []float64
	for config.Seed = range 7 {
		best := math.Inf(1)
		for _, o := range run(t, config, distance, 60, nil) {
			best = min(best, distance(o.Params, 1))
		}
		bests = append(bests, best)
	}
	// Fewer than one random point in 1000 is this close, so random search gets there with one seed in 20.
	const near = 0.2
	slices.Sort(bests)
	if bests[len(bests)/2] > near {
		t.Errorf("the best trials are at %.2f from the optimum", bests)
	}
}

func TestHalvingSavesMostRounds(t *testing.T) {
	rounds := 0
	for _, o := range run(t, defaultConfig(0, 200, 0), boosting, 60, nil) {
		rounds += o.Rounds
	}
	if rounds > 60*200/2 {
		t.Errorf("60 trials of 200 rounds took %d", rounds)
	}
}

func BenchmarkTenThousandTrials(b *testing.B) {
	for b.Loop() {
		study := New(defaultConfig(0, 100, 0))
		for number := range 10_000 {
			params, _ := study.Propose()
			study.Add(params)
			study.Observe(number, curveOf(boosting, params, 100))
		}
	}
}
