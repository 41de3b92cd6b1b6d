package job

import "context"

// Hooks is code of the caller's that a job calls as it trains. It runs in the caller's own process, so it needs no cgo
// and no program of its own on the workers. The job calls one hook at a time, and waits for it. An error fails the job.
//
// Under a scheduler, every rank needs the same hooks. Each then gets only its own rank's rows.
type Hooks struct {
	Objective *ObjectiveHook
	Metric    *MetricHook
	// Callback is called before the first round and after each one. It applies only to the training of a single model.
	//
	// After a loss, or from a checkpoint, the calls start again before the first round, with the same values.
	// So the model stays the same if each decision follows from the rounds so far.
	Callback func(context.Context, Round) (Decision, error)
}

// ObjectiveHook gives the gradients. It takes the place of Job.CustomObjective, but may give a negative hess.
type ObjectiveHook struct {
	// Name identifies it in messages and checkpoints.
	Name string
	// Gradients returns the first and second derivative of the loss at each margin, weights included.
	// In each round, counted from 0, it is called with the training rows of each worker.
	Gradients func(ctx context.Context, round int, rows ScoredRows) (grad, hess []float32, err error)
}

// MetricHook is a metric that follows those in Job.Params and Job.CustomMetrics. It has either Sums and Value, or Whole.
type MetricHook struct {
	Name string
	// Maximize tells early stopping whether higher is better. If it is nil, the name decides, as for XGBoost's metrics.
	Maximize *bool
	// Margins asks for margins in place of predictions.
	Margins bool

	// Sums reduces one worker's rows to numbers that can be added to those of the others, and Value gives the metric
	// from the totals. Sums must always give equally many, and is not called for a worker without rows.
	Sums  func(context.Context, ScoredRows) ([]float64, error)
	Value func(ctx context.Context, totals []float64) (float64, error)

	// Whole gets all rows of a set, in their order, which takes time and memory on the first rank in every round.
	// It gives one or more values under names of its own, and early stopping watches the last.
	// A search keeps only that last one, under Name.
	Whole func(context.Context, ScoredRows) ([]MetricValue, error)
}

// ScoredRows is what a hook gets to see of some rows.
type ScoredRows struct {
	// Scores has Outputs margins or predictions for each row, row after row.
	Scores  []float32
	Outputs int
	// Labels has a column for each label. A text label has the numbers of its classes, in sorted order.
	// Survival times with bounds have Lower and Upper instead.
	Labels       [][]float32
	Lower, Upper []float32
	// Weights is empty if all are 1. For an objective they include the job's ClassWeight.
	Weights []float32
	// Queries gives the number of rows in each query of a ranking job. Those rows are adjacent.
	Queries []uint32
}

// MetricValue is the value of one metric.
type MetricValue struct {
	Name  string
	Value float64
}

// SetMetrics has the metrics of one set, in the order of the job.
type SetMetrics struct {
	Set    string
	Values []MetricValue
}

// Round is how far a job has got, as its Callback sees it.
type Round struct {
	// Number counts the rounds that the job has trained, and InitialRounds those of the model that it adds to.
	Number, InitialRounds int
	// Last says that no round will follow, whatever the Decision.
	Last bool
	// Metrics has those of the latest round: first on the training set, if the job has TrainMetrics, then on each validation set.
	Metrics []SetMetrics
	// Model returns the model so far, or nil if there is none yet. It works only until the Callback returns.
	Model func() ([]byte, error)
}

// Decision is what a Callback wants of the rounds to come.
type Decision struct {
	// Stop ends training with the rounds so far.
	Stop bool
	// Params changes parameters from the next round on. It takes eta, gamma, alpha, lambda, max_depth, max_leaves,
	// min_child_weight and max_delta_step, and their aliases.
	Params Params
}
