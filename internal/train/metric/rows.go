package metric

import (
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/portable"
)

// rowLoss judges the predictions for one row.
type rowLoss func(row int, predictions []float32) float64

// leastProbability keeps the logarithm of a prediction finite.
const leastProbability = 1e-16

// rowLossOf returns the loss of a metric that is a mean over rows, or nil for any other.
func rowLossOf(n name, p params.Values, r *objective.Rows) rowLoss {
	switch n.kind {
	case "merror":
		return func(row int, predictions []float32) float64 {
			return oneIf(slices.Index(predictions, slices.Max(predictions)) != int(r.Labels[0][row]))
		}
	case "mlogloss":
		return func(row int, predictions []float32) float64 {
			class := int(r.Labels[0][row])
			if class < 0 || class >= len(predictions) { // The objective is not one of classes.
				return math.NaN()
			}
			return surprise(1, float64(predictions[class]))
		}
	case "aft-nloglik":
		noise := objective.NoiseOf(p)
		return func(row int, predictions []float32) float64 {
			return noise.Loss(float64(predictions[0]), float64(r.Lower[row]), float64(r.Upper[row]))
		}
	case "interval-regression-accuracy":
		return func(row int, predictions []float32) float64 {
			time := portable.Exp(float64(predictions[0]))
			return oneIf(float64(r.Lower[row]) <= time && time <= float64(r.Upper[row]))
		}
	case "quantile":
		return meanOverAlphas(r, p.Floats("quantile_alpha"), func(alpha, residual float64) float64 {
			return objective.ExpectileFactor(alpha, residual) * math.Abs(residual)
		})
	case "expectile":
		return meanOverAlphas(r, p.Floats("expectile_alpha"), func(alpha, residual float64) float64 {
			return objective.ExpectileFactor(alpha, residual) * residual * residual
		})
	}
	loss := valueLossOf(n, p)
	if loss == nil {
		return nil
	}
	share := 1 / float64(len(r.Labels))
	return func(row int, predictions []float32) (sum float64) {
		for target, labels := range r.Labels {
			sum += loss(float64(labels[row]), float64(predictions[target]))
		}
		return sum * share
	}
}

// meanOverAlphas is for predictions that have one value for each target at the first alpha, then at the second, and so on.
func meanOverAlphas(r *objective.Rows, alphas []float64, loss func(alpha, residual float64) float64) rowLoss {
	targets := len(r.Labels)
	return func(row int, predictions []float32) (sum float64) {
		for k, prediction := range predictions {
			sum += float64(loss(alphas[k/targets], float64(prediction)-float64(r.Labels[k%targets][row])))
		}
		return sum / float64(len(predictions))
	}
}

// valueLossOf returns the loss of a metric that compares one label y with one prediction, or nil for any other.
func valueLossOf(n name, p params.Values) func(y, prediction float64) float64 {
	switch n.kind {
	case "rmse":
		return func(y, prediction float64) float64 { return square(y - prediction) }
	case "rmsle":
		return func(y, prediction float64) float64 { return square(portable.Log1p(y) - portable.Log1p(prediction)) }
	case "mae":
		return func(y, prediction float64) float64 { return math.Abs(y - prediction) }
	case "mape":
		return func(y, prediction float64) float64 { return math.Abs((y - prediction) / y) }
	case "mphe":
		slope := p.Float("huber_slope", 1)
		return func(y, prediction float64) float64 {
			return square(slope) * (math.Sqrt(1+square((y-prediction)/slope)) - 1)
		}
	case "logloss":
		return func(y, prediction float64) float64 {
			if y*(1-y) == 0 { // One logarithm will do, of the chance that the label was given. No branch picks that.
				return surprise(1, math.Abs(1-y-prediction))
			}
			return surprise(y, prediction) + surprise(1-y, 1-prediction)
		}
	case "error":
		threshold := n.number(0.5)
		return func(y, prediction float64) float64 { return math.Abs(oneIf(prediction > threshold) - y) }
	case "poisson-nloglik":
		return func(y, prediction float64) float64 {
			return portable.LogGamma(y+1) + max(prediction, leastProbability) + surprise(y, prediction)
		}
	case "gamma-deviance":
		const offset = 1e-6
		return func(y, prediction float64) float64 {
			ratio := (y + offset) / (prediction + offset)
			return 2 * (ratio - portable.Log(ratio) - 1)
		}
	case "gamma-nloglik":
		const leastMean = 1e-6
		return func(y, prediction float64) float64 {
			mean := max(prediction, leastMean)
			return y/mean + portable.Log(mean)
		}
	case "tweedie-nloglik":
		power := n.number(1.5)
		return func(y, prediction float64) float64 {
			logarithm := portable.Log(prediction)
			return portable.Exp((2-power)*logarithm)/(2-power) - y*portable.Exp((1-power)*logarithm)/(1-power)
		}
	}
	return nil
}

// surprise returns -y times the logarithm of a prediction.
func surprise(y, prediction float64) float64 {
	if prediction < leastProbability {
		prediction = leastProbability
	}
	return float64(-y * portable.Log(prediction))
}

func square(x float64) float64 { return float64(x * x) }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// coxMeasure is the negative log partial likelihood, as a mean over the events. As in libxgboost, weights have no part in it.
func coxMeasure(r *objective.Rows) (Measure, error) {
	timeline, err := objective.NewTimeline(r)
	if err != nil {
		return nil, err
	}
	hazards := make([]float64, r.Count)
	return func(predictions []float32, outputs int) Tally {
		for row := range hazards {
			hazards[row] = float64(predictions[row*outputs])
		}
		risks := timeline.Risks(hazards)
		return tallyOver(r.Team, r.Count, func(from, to int, t *Tally) {
			for row := from; row < to; row++ {
				if r.Labels[0][row] > 0 {
					t.add(portable.Log(risks[timeline.Reached(row)-1]/hazards[row]), 1)
				}
			}
		})
	}, nil
}
