// Package objective has XGBoost's objectives: which labels each takes, where boosting starts, its gradients,
// and how margins become predictions.
//
// The results are libxgboost's on a single worker, up to rounding. Unlike the library's, they are the same
// however the rows are divided or ordered, and on every CPU: see the packages exact and portable.
package objective

import (
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// Gradient fills in the first and second derivative of the loss at each margin, weights included.
// All three slices go row after row. random is that of the round. It may be a collective.
type Gradient func(margins, grad, hess []float32, random rowhash.Random)

// Link turns the margins of some rows, with so many outputs each, into the predictions that metrics judge. It works in place.
type Link func(values []float32, outputs int)

// definition is one objective.
type definition struct {
	// gradient prepares for a worker's training rows. It may be a collective.
	gradient func(params.Values, *Rows) (Gradient, error)
	link     Link
	// start gives the base score of each output, and newtonStart takes a Newton step instead. With neither, the library has a constant.
	start       func(params.Values, *Rows) []float64
	newtonStart bool
	// scalesPositives says that the objective heeds scale_pos_weight.
	scalesPositives bool
}

// definitionOf returns an objective, or false if only a later libxgboost has it.
func definitionOf(name string) (definition, bool) {
	switch name {
	case "reg:squarederror", "reg:linear":
		return definition{gradient: pointwise(squaredError), link: identity, start: labelMeans, scalesPositives: true}, true
	case "reg:logistic", "binary:logistic":
		return definition{gradient: pointwise(logistic), link: sigmoids, start: labelMeans, scalesPositives: true}, true
	case "binary:logitraw":
		return definition{gradient: pointwise(logistic), link: identity, start: labelMeans, scalesPositives: true}, true
	case "reg:gamma":
		return definition{gradient: pointwise(gamma), link: exponentials, start: labelMeans, scalesPositives: true}, true
	case "count:poisson":
		return definition{gradient: pointwise(poisson), link: exponentials, start: labelMeans}, true
	case "reg:tweedie":
		return definition{gradient: pointwise(tweedie), link: exponentials, start: labelMeans}, true
	case "reg:squaredlogerror":
		return definition{gradient: pointwise(squaredLogError), link: identity, newtonStart: true}, true
	case "reg:pseudohubererror":
		return definition{gradient: pointwise(pseudoHuber), link: identity, newtonStart: true}, true
	case "binary:hinge":
		return definition{gradient: pointwise(hinge), link: steps, newtonStart: true}, true
	case "reg:absoluteerror":
		return definition{gradient: absoluteError, link: identity, start: smoothedMedians}, true
	case "reg:quantileerror":
		return definition{gradient: quantileError, link: sortQuantiles, start: labelQuantiles}, true
	case "reg:expectileerror":
		return definition{gradient: expectileError, link: stackExpectiles, start: labelExpectiles}, true
	case "multi:softprob", "multi:softmax":
		return definition{gradient: crossEntropy, link: softmax, start: logFrequencies}, true
	case "rank:ndcg", "rank:map", "rank:pairwise":
		return definition{gradient: lambdaRank, link: identity, start: zero}, true
	case "survival:cox":
		return definition{gradient: cox, link: exponentials, newtonStart: true}, true
	case "survival:aft": // Its metrics judge the logarithm of the time.
		return definition{gradient: acceleratedFailure, link: identity}, true
	}
	return definition{}, false
}

// Known reports whether this package has an objective. GradientOf and LinkOf need that.
func Known(name string) bool {
	_, known := definitionOf(name)
	return known
}

// GradientOf returns the gradient of the parameters' objective on a worker's training rows. It may be a collective.
func GradientOf(p params.Values, r *Rows) (Gradient, error) {
	d, _ := definitionOf(p.Objective())
	return d.gradient(p, r)
}

// LinkOf returns an objective's link. That of multi:softmax gives probabilities, not a class.
func LinkOf(name string) Link {
	d, _ := definitionOf(name)
	return d.link
}

// positiveScale returns the factor for the weight of a row whose label is 1.
func positiveScale(p params.Values) float32 {
	if d, _ := definitionOf(p.Objective()); d.scalesPositives {
		return float32(p.Float("scale_pos_weight", 1))
	}
	return 1
}
