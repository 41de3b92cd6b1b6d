package evaluation

import (
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
	"github.com/xgbrun/xgbrun/job"
)

// The bootstrap's units are the rows, or the queries if there are any. They are dealt into bundles by their numbers, and in each
// resample a bundle counts a Poisson number of times, for both models alike. Random bundles of independent units are
// independent too, so that estimates the same variance as drawing the units does. But a metric of sums then needs only those of
// the bundles, whatever the number of rows, and the counts of a resample fit in the CPU's cache.
const (
	mostBundles = 2048
	// fewestUnits is the least for which there is an interval.
	fewestUnits = 10
)

// The purposes that a job's seed gives random numbers for.
const (
	forBundles = iota
	forCounts
	forResiduals
	forImportance
)

func randomFor(seed int64, purpose uint64) rowhash.Random {
	return rowhash.Random(0).For(uint64(seed)).For(purpose)
}

// bundleOf returns the bundle of one of so many units. If they are few, each has its own.
func bundleOf(unit, units, seed int64) uint16 {
	if units <= mostBundles {
		return uint16(unit)
	}
	return uint16(randomFor(seed, forBundles).For(uint64(unit)).Below(mostBundles))
}

// resamplesFor returns their number for a set of rows. A swept metric goes over all rows in each, so large sets get fewer.
func resamplesFor(rows int64) int {
	const fewest, most, budget = 100, 1000, 50_000_000
	return int(min(max(budget/rows, fewest), most))
}

// drawCounts returns, for each resample, how often each bundle counts.
func drawCounts(seed int64, resamples, bundles int) [][]float32 {
	counts, poisson := make([][]float32, resamples), poissonSteps()
	for r := range counts {
		random := randomFor(seed, forCounts).For(uint64(r))
		counts[r] = make([]float32, bundles)
		for bundle := range counts[r] {
			drawn := uint64(random.For(uint64(bundle))) >> 32
			var count uint64
			for _, step := range poisson {
				count += (step - drawn) >> 63 // It is 1 if drawn is above step. A branch would often be mispredicted.
			}
			counts[r][bundle] = float32(count)
		}
	}
	return counts
}

// poissonSteps returns the Poisson distribution with the mean 1: for each count, the chance of at most that, in units of 2^-32.
// A count above 8 would come once in a million draws.
func poissonSteps() (steps [8]uint64) {
	chance, sum := 1/math.E, 0.0
	for count := range steps {
		sum += chance
		steps[count] = uint64(sum * (1 << 32))
		chance /= float64(count + 1)
	}
	return steps
}

// compare fills in the differences between the first model's metrics and the second's.
func (j judge) compare(first job.MetricValues, against *job.Comparison) error {
	var rows, queries int64
	for _, share := range j.workers.Shares {
		rows += share.Rows
		queries += share.Queries
	}
	d := Division{Units: rows}
	if j.Group != "" {
		d.Units = queries
	}
	var resampled [2][]job.MetricValues
	if d.Units >= fewestUnits {
		against.Resamples = resamplesFor(rows)
		counts := drawCounts(j.Seed, against.Resamples, d.parts())
		for model := range resampled {
			var err error
			if resampled[model], err = j.judgeResamples(model, d, counts); err != nil {
				return err
			}
		}
	}

	against.Difference = map[string]job.Difference{}
	for _, name := range j.Metrics {
		differences := make([]float64, against.Resamples)
		for r := range differences {
			differences[r] = resampled[0][r][name] - resampled[1][r][name]
		}
		value, margin := first[name]-against.Metrics[name], marginOfError(differences, d.parts())
		if name == "ece" {
			margin += math.Abs(biasOf(differences, value))
		}
		if ranksQueries(name) && j.Group == "" { // The set is one query, which is one unit.
			margin = math.NaN()
		}
		against.Difference[name] = job.Difference{Value: value, Low: value - margin, High: value + margin}
	}
	return nil
}

// judgeResamples returns one model's metrics in each resample.
func (j judge) judgeResamples(model int, d Division, counts [][]float32) ([]job.MetricValues, error) {
	l, bundles, err := j.addUp(model, d)
	if err != nil {
		return nil, err
	}
	resamples := make([]totals, len(counts))
	parallel.For(len(counts), j.workers.Threads, func(r int) { resamples[r] = combine(bundles, counts[r]) })

	return j.metricsOf(model, d, l, resamples, nil, func(rows metric.Scored, panels []*metric.Panel) {
		parallel.For(len(panels), j.workers.Threads, func(r int) { addResampled(panels[r], rows, counts[r]) })
	})
}

// combine returns the totals of a resample. It has all rows, though some then have no weight.
func combine(bundles []totals, counts []float32) totals {
	all := totals{sums: make([]float64, len(bundles[0].sums))}
	for b, bundle := range bundles {
		all.rows += bundle.rows
		if count := float64(counts[b]); count > 0 {
			for i, sum := range bundle.sums {
				all.sums[i] += float64(count * sum)
			}
		}
	}
	return all
}

// addResampled gives a panel some rows, with each weight multiplied by the count of the row's bundle.
func addResampled(panel *metric.Panel, rows metric.Scored, counts []float32) {
	const step = 1 << 10
	room := make([]float32, min(step, len(rows.Scores)))
	for from := 0; from < len(rows.Scores); from += step {
		to := min(from+step, len(rows.Scores))
		weights := room[:to-from]
		for i, bundle := range rows.Parts[from:to] {
			weights[i] = counts[bundle]
		}
		if len(rows.Weights) > 0 {
			for i, weight := range rows.Weights[from:to] {
				weights[i] *= weight
			}
		}
		panel.Add(metric.Scored{Scores: rows.Scores[from:to], Labels: rows.Labels[from:to], Weights: weights})
	}
}

// marginOfError returns half the width of a 95% interval, from the values that a difference has in the resamples of some bundles.
// Their spread takes fewer resamples to estimate than their percentiles do, and Student's t allows for the error that is left.
// It is NaN if the difference is undefined in more than a tenth of them, as an AUC is with one or two positive rows.
func marginOfError(resampled []float64, bundles int) float64 {
	defined := slices.DeleteFunc(slices.Clone(resampled), func(v float64) bool { return !isFinite(v) })
	if len(defined) == 0 || 10*len(defined) < 9*len(resampled) {
		return math.NaN()
	}
	n, k := float64(len(defined)), float64(bundles)
	var sum, squares float64
	for _, v := range defined {
		sum += v
	}
	for _, v := range defined {
		squares += square(v - sum/n)
	}
	variance := squares / (n - 1) * k / (k - 1)
	freedom := 1 / (1/(n-1) + 1/(k-1))
	return float64(studentQuantile(freedom) * math.Sqrt(variance))
}

// biasOf estimates by how much noise moves a difference: the resamples are to the sample as that is to the population.
// It matters for ece, whose distances turn any noise into error, and more so for the better calibrated model.
// The estimate is too rough to be subtracted, so it widens the interval instead.
func biasOf(resampled []float64, value float64) float64 {
	var sum, count float64
	for _, v := range resampled {
		if isFinite(v) {
			sum += v - value
			count++
		}
	}
	return sum / count
}

// studentQuantile is the 97.5% quantile of Student's t, by its expansion around the normal one. It is good to 0.1% from 8 degrees on.
func studentQuantile(freedom float64) float64 {
	const z = 1.959963984540054
	const first, second = (z*z*z + z) / 4, (5*z*z*z*z*z + 16*z*z*z + 3*z) / 96
	const third = (3*z*z*z*z*z*z*z + 19*z*z*z*z*z + 17*z*z*z - 15*z) / 384
	return z + (first+(second+third/freedom)/freedom)/freedom
}
