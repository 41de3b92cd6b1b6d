package evaluation

import (
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/job"
)

// population is a source of rows, of which a simulation takes many samples.
type population struct {
	name, objective string
	job             job.EvalJob
	rows            int
	draw            func(*rand.Rand, int) table
}

var populations = []population{
	{
		"300 rows of two classes", "binary:logistic", job.EvalJob{Metrics: []string{"auc", "logloss", "f1"}}, 300,
		func(random *rand.Rand, rows int) table { return drawBinary(random, rows, -1) },
	},
	{
		"3,000 weighted rows, 5% positive", "binary:logistic",
		job.EvalJob{Weight: "w", Metrics: []string{"auc", "aucpr", "logloss", "ece", "f1@0.2", "precision-at-recall@0.5"}}, 3000,
		func(random *rand.Rand, rows int) table { return drawBinary(random, rows, -3.85) },
	},
	{"5,000 rows of a regression", "reg:squarederror", job.EvalJob{Metrics: []string{"rmse", "mae", "r2"}}, 5000, drawRegression},
	{"100 queries", "rank:ndcg", job.EvalJob{Group: "n", Metrics: []string{"ndcg@5"}}, 1000, drawRanking},
}

// coverage returns, for each metric, the share of some samples whose interval has the difference on so many rows.
func (p population) coverage(t *testing.T, samples, truthRows int) map[string]float64 {
	m := own(p.objective, 1, "y")
	alone, all := mustSpec(t, p.job, m), p.draw(rand.New(rand.NewPCG(0, 0)), truthRows)
	first := all.judge(t, alone).Metrics
	all.predictions[0] = all.predictions[1]
	second := all.judge(t, alone).Metrics

	results := make([]*job.EvalResult, samples)
	pair := mustSpec(t, p.job, m, m)
	parallel.For(samples, 2, func(i int) {
		s := pair
		s.Seed = int64(i)
		results[i] = p.draw(rand.New(rand.NewPCG(1, uint64(i))), p.rows).judge(t, s)
	})
	shares := map[string]float64{}
	for _, result := range results {
		for name, d := range result.Against.Difference {
			truth := first[name] - second[name]
			shares[name] += oneIf(d.Low <= truth && truth <= d.High) / float64(samples)
		}
	}
	return shares
}

func TestIntervalsCoverAbout95Percent(t *testing.T) {
	chosen, samples, truthRows := []population{populations[0], populations[3]}, 120, 200_000
	if os.Getenv("XGBRUN_SOAK") == "1" {
		chosen, samples, truthRows = populations, 1000, 4_000_000
	}
	tolerance := 3.3 * math.Sqrt(0.95*0.05/float64(samples))
	for _, p := range chosen {
		for name, share := range p.coverage(t, samples, truthRows) {
			t.Logf("%s, %s: %.1f%%", p.name, name, 100*share)
			if math.Abs(share-0.95) > tolerance {
				t.Errorf("%s: the intervals of %s cover %.1f%%", p.name, name, 100*share)
			}
		}
	}
}

// Both models are off by the same noise in a resample, but that adds to the error only of the one that has none.
func TestTheIntervalOfECEAllowsForItsBias(t *testing.T) {
	const rows = 400
	all := table{}
	for row := range rows {
		all.labels = append(all.labels, float32(row%2))
		all.predictions[0] = append(all.predictions[0], 0.5)
		all.predictions[1] = append(all.predictions[1], 0.9)
	}
	m := own("binary:logistic", 1, "y")
	d := all.judge(t, mustSpec(t, job.EvalJob{Metrics: []string{"ece"}}, m, m)).Against.Difference["ece"]

	// With the noise e in the share of positive rows, the difference is |e| + e - 0.4.
	noise := 0.5 / math.Sqrt(rows)
	bias, deviation := noise*math.Sqrt(2/math.Pi), noise*math.Sqrt(2-2/math.Pi)
	if got, want := d.High-d.Value, 1.96*deviation+bias; math.Abs(got-want) > 0.1*want {
		t.Errorf("the margin is %v, not %v", got, want)
	}
}

func TestCountsArePoisson(t *testing.T) {
	const resamples, bundles = 200, 1000
	shares := map[float32]float64{}
	for _, counts := range drawCounts(7, resamples, bundles) {
		for _, count := range counts {
			shares[count] += 1.0 / (resamples * bundles)
		}
	}
	for count, factorial := range []float64{1, 1, 2, 6, 24} {
		if got, want := shares[float32(count)], 1/math.E/factorial; math.Abs(got-want) > 0.004 {
			t.Errorf("the count %d has the share %v, not %v", count, got, want)
		}
	}
}

func TestStudentsQuantile(t *testing.T) {
	for freedom, want := range map[float64]float64{8: 2.306, 30: 2.042, 100: 1.984} { // from a printed table
		if got := studentQuantile(freedom); math.Abs(got-want) > 0.002 {
			t.Errorf("%v degrees give %v, not %v", freedom, got, want)
		}
	}
}

func TestWhenThereIsNoInterval(t *testing.T) {
	m := own("binary:logistic", 1, "y")
	s := mustSpec(t, job.EvalJob{Metrics: []string{"auc", "logloss", "pre@5"}}, m, m)
	hasInterval := func(all table, name string) bool { return !math.IsNaN(all.judge(t, s).Against.Difference[name].Low) }
	random := rand.New(rand.NewPCG(1, 1))

	if hasInterval(drawBinary(random, fewestUnits-1, 0), "logloss") {
		t.Error("so few rows have an interval")
	}
	all := drawBinary(random, 200, -99)
	all.labels[0] = 1
	if hasInterval(all, "auc") || hasInterval(all, "pre@5") || !hasInterval(all, "logloss") {
		t.Errorf("with one positive row: %+v", all.judge(t, s).Against)
	}
	all.predictions[1] = all.predictions[0]
	if d := all.judge(t, s).Against.Difference["logloss"]; d != (job.Difference{}) || Verdict("logloss", d) != "same" {
		t.Errorf("a model differs from itself by %+v", d)
	}
}

// A resample's weights are rounded, so its positive rows may weigh a little less than their exact total.
func TestARecallOfOneIsReachedInEveryResample(t *testing.T) {
	m := own("binary:logistic", 1, "y")
	s := mustSpec(t, job.EvalJob{Weight: "w", Metrics: []string{"precision-at-recall@1"}}, m, m)
	d := drawBinary(rand.New(rand.NewPCG(1, 1)), 200, 0).judge(t, s).Against.Difference["precision-at-recall@1"]
	if math.IsNaN(d.Low) {
		t.Errorf("there is no interval: %+v", d)
	}
}

func TestVerdictsHeedTheDirectionOfAMetric(t *testing.T) {
	verdicts := map[string]string{"auc": "better", "ndcg@5-": "better", "f1": "better", "rmse": "worse", "ece": "worse", "bias": ""}
	for name, want := range verdicts {
		if got := Verdict(name, job.Difference{Value: 2, Low: 1, High: 3}); got != want {
			t.Errorf("a higher %s is %q", name, got)
		}
	}
	if got := Verdict("auc", job.Difference{Value: 1, Low: -1, High: 3}); got != "unclear" {
		t.Errorf("an interval around 0 is %q", got)
	}
}

func BenchmarkComparingOnAMillionRows(b *testing.B) {
	m := own("binary:logistic", 1, "y")
	s, all := mustSpec(b, job.EvalJob{}, m, m), drawBinary(rand.New(rand.NewPCG(1, 1)), 1_000_000, -2)
	for b.Loop() {
		all.judge(b, s)
	}
}
