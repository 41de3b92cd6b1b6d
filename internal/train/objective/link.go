package objective

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/train/portable"
)

// These functions round at the same steps as libxgboost's, so that the same predictions tie.
// Each step is a loop of its own, which lets the CPU work on many values at once.

func identity([]float32, int) {}

func exponentials(values []float32, _ int) { portable.ExpEach(values, 1) }

func sigmoids(values []float32, _ int) {
	portable.ExpEach(values, -1)
	for i, odds := range values {
		values[i] = 1 / (odds + 1)
	}
}

func sigmoid(x float32) float32 { return 1 / (float32(portable.Exp(-float64(x))) + 1) }

func steps(values []float32, _ int) {
	for i, x := range values {
		values[i] = 0
		if x > 0 {
			values[i] = 1
		}
	}
}

func softmax(values []float32, classes int) {
	for row := range slices.Chunk(values, classes) {
		top := slices.Max(row)
		for i := range row {
			row[i] -= top
		}
	}
	portable.ExpEach(values, 1)
	for row := range slices.Chunk(values, classes) {
		var sum float64
		for _, x := range row {
			sum += float64(x)
		}
		for i := range row {
			row[i] /= float32(sum)
		}
	}
}

// atLeast is max for a bound that is seldom reached. The built-in function takes several times as long.
func atLeast(x, bound float32) float32 {
	if x < bound {
		return bound
	}
	return x
}
