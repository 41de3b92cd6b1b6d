package evaluation

import (
	"github.com/xgbrun/xgbrun/internal/train/exact"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/job"
)

// ledger lays out, one after the other, all the sums that one model's metrics need of some rows. The sizeCounter comes first.
type ledger struct {
	counters []counter
	// starts has the place of each counter's first sum, by its key. width counts all sums.
	starts map[string]int
	width  int
	// formulas gives each metric from all sums.
	formulas map[string]func(sums []float64) float64
}

// The places of the sums of the sizeCounter.
const allWeight, positiveWeight = 0, 1

// newLedger returns the same on the coordinator and on each worker. With tables, it has what the result's tables need too.
func (s Spec) newLedger(model int, origins []float32, tables bool) *ledger {
	m := s.Models[model]
	l := &ledger{starts: map[string]int{}, formulas: map[string]func([]float64) float64{}}
	l.include(m.sizeCounter())
	for _, name := range s.Metrics {
		if s.isSwept(name) {
			continue
		}
		c, value := s.formulaOf(name, m, origins)
		l.include(c)
		start := l.starts[c.key]
		l.formulas[name] = func(sums []float64) float64 { return value(sums[start:][:c.width], sums[allWeight]) }
	}
	if tables && m.classes() > 0 && m.classes() <= job.MaxConfusionClasses {
		l.include(m.confusionCounter(s.Threshold))
	}
	if tables && m.givesChances() {
		l.include(m.calibrationCounter())
	}
	return l
}

func (l *ledger) include(c counter) {
	if _, has := l.starts[c.key]; !has {
		l.counters = append(l.counters, c)
		l.starts[c.key] = l.width
		l.width += c.width
	}
}

// add adds some rows to all sums.
func (l *ledger) add(r *objective.Rows, predictions []float32, sums []exact.Sum) {
	for _, c := range l.counters {
		c.add(r, predictions, sums[l.starts[c.key]:][:c.width])
	}
}

// values returns the metrics that are not swept.
func (l *ledger) values(sums []float64) job.MetricValues {
	values := job.MetricValues{}
	for name, value := range l.formulas {
		values[name] = value(sums)
	}
	return values
}

// confusion returns the matrix, or nil if the ledger has none.
func (l *ledger) confusion(sums []float64, classes int) (matrix [][]float64) {
	start, has := l.starts["confusion"]
	for class := 0; has && class < classes; class++ {
		matrix = append(matrix, sums[start+class*classes:][:classes:classes])
	}
	return matrix
}

// calibration returns the bins that hold any weight, or nil if the ledger has none.
func (l *ledger) calibration(sums []float64) (bins []job.CalibrationBin) {
	start, has := l.starts["calibration"]
	for i := 0; has && i < calibrationBins; i++ {
		bin := sums[start+3*i:]
		if weight := bin[0]; weight > 0 {
			bins = append(bins, job.CalibrationBin{
				Low: float64(i) / calibrationBins, High: float64(i+1) / calibrationBins,
				Weight: weight, Predicted: bin[1] / weight, Observed: bin[2] / weight,
			})
		}
	}
	return bins
}
