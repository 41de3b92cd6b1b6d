package search

import (
	"math"

	"github.com/xgbrun/xgbrun/internal/train/portable"
)

// noiseVariance is the part of a score that the parameters are not expected to explain.
const noiseVariance = 0.05

// gaussianProcess predicts the score at any point of a grid from the scores at some points, and says how sure it is.
// Before it has learnt any, each score has mean 0 and variance 1.
type gaussianProcess struct {
	grid grid
	// weights has, for each axis, what the square of a difference in position adds to the square of a distance.
	weights []float64
	points  []point
	// factor has the rows of the Cholesky factor of the points' covariance, and whitened the scores solved by that factor.
	factor   [][]float64
	whitened []float64
}

func newGaussianProcess(g grid) *gaussianProcess {
	process := &gaussianProcess{grid: g}
	for _, a := range g {
		process.weights = append(process.weights, sensitivity(a.name)/float64(len(g)))
	}
	return process
}

// learn adds the score at a point.
func (g *gaussianProcess) learn(p point, score float64) {
	row, mean, variance := g.solve(p)
	diagonal := math.Sqrt(variance + noiseVariance)
	g.points = append(g.points, p)
	g.factor = append(g.factor, append(row, diagonal))
	g.whitened = append(g.whitened, (score-mean)/diagonal)
}

// predict returns the expected score at a point, and its standard deviation.
func (g *gaussianProcess) predict(p point) (mean, deviation float64) {
	_, mean, variance := g.solve(p)
	return mean, math.Sqrt(variance)
}

// solve returns the row that a point would add to the factor, without its diagonal, and the prediction that follows from it.
func (g *gaussianProcess) solve(p point) (row []float64, mean, variance float64) {
	row = make([]float64, len(g.points))
	variance = 1
	for i, known := range g.points {
		rest := g.covariance(p, known)
		for j, entry := range g.factor[i][:i] {
			rest -= float64(entry * row[j])
		}
		row[i] = rest / g.factor[i][i]
		mean += float64(row[i] * g.whitened[i])
		variance -= float64(row[i] * row[i])
	}
	return row, mean, max(variance, 0)
}

// covariance is the Matérn kernel of order 5/2.
func (g *gaussianProcess) covariance(p, q point) float64 {
	square := 0.0
	for i := range g.grid {
		difference := g.grid[i].difference(p[i], q[i])
		square += float64(g.weights[i] * difference * difference)
	}
	r := math.Sqrt(5 * square)
	return float64((1 + r + r*r/3) * portable.Exp(-r))
}
