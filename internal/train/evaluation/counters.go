package evaluation

import (
	"fmt"
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/train/exact"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/objective"
)

// counter adds up something about rows and their predictions.
type counter struct {
	// key is the same for counters that add up the same.
	key string
	// width counts its sums.
	width int
	add   func(r *objective.Rows, predictions []float32, sums []exact.Sum)
}

// addTerm adds all digits of a term, which takes up to three float32s.
func addTerm(sum *exact.Sum, term float64) {
	for range 3 {
		piece := float32(term)
		sum.Add(piece)
		term -= float64(piece)
		if term == 0 || !isFinite(term) {
			return
		}
	}
}

func isFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

// rowAdder adds one row to some sums, given its weight and its own predictions.
type rowAdder func(r *objective.Rows, row int, weight float64, own []float32, sums []exact.Sum)

// eachRow makes a counter that adds the rows which have any weight.
func (m Model) eachRow(key string, width int, add rowAdder) counter {
	return counter{key: key, width: width, add: func(r *objective.Rows, predictions []float32, sums []exact.Sum) {
		for row := range r.Count {
			if weight := float64(r.Weight(row)); weight > 0 {
				add(r, row, weight, predictions[row*m.Outputs:][:m.Outputs], sums)
			}
		}
	}}
}

// sizeCounter has the weight of all rows, and that of the positive ones by the first label.
func (m Model) sizeCounter() counter {
	return m.eachRow("size", 2, func(r *objective.Rows, row int, weight float64, _ []float32, sums []exact.Sum) {
		addTerm(&sums[0], weight)
		if len(r.Labels) > 0 {
			addTerm(&sums[1], float64(float64(r.Labels[0][row])*weight))
		}
	})
}

// tallyCounter has the metric.Tally of one of training's metrics.
func (m Model) tallyCounter(name string) counter {
	return counter{key: name, width: 2, add: func(r *objective.Rows, predictions []float32, sums []exact.Sum) {
		measure, _ := metric.MeasureOf(name, m.Params, r) // Only cox-nloglik can fail, which is swept here.
		tally := measure(predictions, m.Outputs)
		sums[0].Merge(&tally.Loss)
		sums[1].Merge(&tally.Weight)
	}}
}

// meanCounter has the weighted sum of a term for each row.
func (m Model) meanCounter(key string, term func(r *objective.Rows, row int, own []float32) float64) counter {
	return m.eachRow(key, 1, func(r *objective.Rows, row int, weight float64, own []float32, sums []exact.Sum) {
		addTerm(&sums[0], float64(term(r, row, own)*weight))
	})
}

// meanOverTargets is meanCounter for a term that compares one label with that target's predictions, which lie Targets apart.
func (m Model) meanOverTargets(key string, term func(label float32, own []float32) float64) counter {
	return m.meanCounter(key, func(r *objective.Rows, row int, own []float32) (sum float64) {
		for target, labels := range r.Labels {
			sum += term(labels[row], own[target:])
		}
		return sum / float64(m.Targets)
	})
}

func likeliest(probabilities []float32) int {
	return slices.Index(probabilities, slices.Max(probabilities))
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// outcomeCounter has three weights for each output: of the rows that are rightly given its class, that are given it, and that have it.
func (m Model) outcomeCounter(threshold float32) counter {
	key := fmt.Sprint("outcomes@", threshold)
	if m.Scale == ClassShares {
		return m.eachRow(key, 3*m.Outputs, func(r *objective.Rows, row int, weight float64, own []float32, sums []exact.Sum) {
			given, actual := likeliest(own), int(r.Labels[0][row])
			if given == actual {
				addTerm(&sums[3*given], weight)
			}
			addTerm(&sums[3*given+1], weight)
			addTerm(&sums[3*actual+2], weight)
		})
	}
	return m.eachRow(key, 3*m.Outputs, func(r *objective.Rows, row int, weight float64, own []float32, sums []exact.Sum) {
		for target, labels := range r.Labels {
			positive := float64(float64(labels[row]) * weight)
			if own[target] >= threshold {
				addTerm(&sums[3*target], positive)
				addTerm(&sums[3*target+1], weight)
			}
			addTerm(&sums[3*target+2], positive)
		}
	})
}

// decisionValue returns accuracy, precision, recall or f1 from the sums of outcomeCounter.
// Of several outputs it is the plain mean, in which, as in scikit-learn, a share of no rows counts as 0.
func (m Model) decisionValue(kind string, sums []float64, weight float64) float64 {
	var total, count float64
	for output := range slices.Chunk(sums, 3) {
		hits, given, actual := output[0], output[1], output[2]
		if m.Scale == ClassShares && given == 0 && actual == 0 { // No row has anything to do with the class.
			continue
		}
		var value float64
		switch kind {
		case "accuracy":
			value = (weight - (given - hits) - (actual - hits)) / weight
		case "precision":
			value = hits / given
		case "recall":
			value = hits / actual
		default:
			value = 2 * hits / (given + actual)
		}
		if m.Outputs == 1 || weight == 0 || !math.IsNaN(value) {
			total += value
		}
		count++
	}
	return total / count
}

// confusionCounter has, for each true class, the weight that is given each class.
func (m Model) confusionCounter(threshold float32) counter {
	classes := m.classes()
	return m.eachRow("confusion", classes*classes, func(r *objective.Rows, row int, weight float64, own []float32, sums []exact.Sum) {
		label := float64(r.Labels[0][row])
		if m.Scale == ClassShares {
			addTerm(&sums[int(label)*classes+likeliest(own)], weight)
			return
		}
		given := int(oneIf(own[0] >= threshold))
		addTerm(&sums[given], float64((1-label)*weight))
		addTerm(&sums[2+given], float64(label*weight))
	})
}

const calibrationBins = 10

// calibrationCounter has three sums for each tenth of the probabilities: of the weights, of the probabilities, and of the outcomes.
// As in scikit-learn, a probability on an edge is in the lower bin.
func (m Model) calibrationCounter() counter {
	return m.eachRow("calibration", 3*calibrationBins, func(r *objective.Rows, row int, weight float64, own []float32, sums []exact.Sum) {
		chance, outcome := float64(own[0]), float64(r.Labels[0][row])
		if m.Scale == ClassShares {
			class := likeliest(own)
			chance, outcome = float64(own[class]), oneIf(class == int(outcome))
		}
		bin := min(max(int(math.Ceil(chance*calibrationBins))-1, 0), calibrationBins-1)
		addTerm(&sums[3*bin], weight)
		addTerm(&sums[3*bin+1], float64(chance*weight))
		addTerm(&sums[3*bin+2], float64(outcome*weight))
	})
}

// calibrationError is the mean distance between a bin's probability and its outcome.
func calibrationError(sums []float64, weight float64) (total float64) {
	for bin := range slices.Chunk(sums, 3) {
		total += math.Abs(bin[1] - bin[2])
	}
	return total / weight
}

// squaredDistance is the Brier score of one row. Of several classes it is the sum over them, and of several labels the mean.
func (m Model) squaredDistance(r *objective.Rows, row int, own []float32) (sum float64) {
	for output, chance := range own {
		var outcome float64
		if m.Scale == ClassShares {
			outcome = oneIf(output == int(r.Labels[0][row]))
		} else {
			outcome = float64(r.Labels[output][row])
		}
		sum += square(float64(chance) - outcome)
	}
	return sum / float64(m.Targets)
}

func square(x float64) float64 { return float64(x * x) }

// varianceCounter has three sums for each target: of the squared errors, of the labels, and of their squares.
// Labels count from an origin among them, so that their variance keeps its digits even if their mean is far larger.
func (m Model) varianceCounter(origins []float32) counter {
	return m.eachRow("variance", 3*m.Targets, func(r *objective.Rows, row int, weight float64, own []float32, sums []exact.Sum) {
		for target, labels := range r.Labels {
			label := float64(labels[row])
			shifted := label - float64(origins[target])
			addTerm(&sums[3*target], float64(square(label-float64(own[target]))*weight))
			addTerm(&sums[3*target+1], float64(shifted*weight))
			addTerm(&sums[3*target+2], float64(square(shifted)*weight))
		}
	})
}

// explainedShare is R², as a mean over the targets. It is NaN if one of them is constant.
func explainedShare(sums []float64, weight float64) (total float64) {
	const rounding = 1e-14
	for target := range slices.Chunk(sums, 3) {
		errors, labels, squares := target[0], target[1], target[2]
		spread := squares - square(labels)/weight
		if spread <= rounding*squares {
			return math.NaN()
		}
		total += 1 - errors/spread
	}
	return total / float64(len(sums)/3)
}

// formula gives a metric from the sums of its counter, and the weight of all rows.
type formula func(sums []float64, weight float64) float64

func mean(sums []float64, weight float64) float64 { return sums[0] / weight }

// formulaOf returns how a metric that is not swept is computed for a model.
func (s Spec) formulaOf(name string, m Model, origins []float32) (counter, formula) {
	kind := kindOf(name)
	switch {
	case kind == "accuracy" && m.Scale == ClassShares:
		return m.meanCounter(name, func(r *objective.Rows, row int, own []float32) float64 {
			return oneIf(likeliest(own) == int(r.Labels[0][row]))
		}), mean
	case decides(name):
		threshold, given := argumentOf(name)
		if !given {
			threshold = s.Threshold
		}
		return m.outcomeCounter(threshold), func(sums []float64, weight float64) float64 { return m.decisionValue(kind, sums, weight) }
	case kind == "brier":
		return m.meanCounter(name, m.squaredDistance), mean
	case kind == "ece":
		return m.calibrationCounter(), calibrationError
	case kind == "r2":
		return m.varianceCounter(origins), explainedShare
	case kind == "bias":
		return m.meanOverTargets(name, func(label float32, own []float32) float64 { return float64(own[0]) - float64(label) }), mean
	case kind == "coverage":
		at := m.levelOf(name) * m.Targets
		return m.meanOverTargets(name, func(label float32, own []float32) float64 { return oneIf(label <= own[at]) }), mean
	case kind == "interval-coverage":
		last := m.Outputs - m.Targets
		return m.meanOverTargets(name, func(label float32, own []float32) float64 {
			return oneIf(own[0] <= label && label <= own[last])
		}), mean
	}
	return m.tallyCounter(name), func(sums []float64, _ float64) float64 { return metric.ValueOf(name, sums[0], sums[1]) }
}
