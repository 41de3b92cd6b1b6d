package job

// DefaultFolds is the number of folds of a CVJob that sets none.
const DefaultFolds = 5

// CVJob describes cross-validation, and a search among parameters.
type CVJob struct {
	// Job must have no validation sets and no outputs. EarlyStopping follows the mean over the folds.
	Job
	// Folds is the number of folds; 0 means DefaultFolds. They are stratified by class.
	// Rows with the same Group or SplitBy are in one fold instead.
	Folds int `json:"folds,omitempty"`
	// Search gives several values for some parameters. Every combination is tried.
	Search map[string][]any `json:"search,omitempty"`
}

// CVResult is what cross-validation gives.
type CVResult struct {
	// Metric ranks the candidates and picks their best rounds. It is the last of the job's metrics.
	Metric string `json:"metric"`
	Folds  int    `json:"folds"`
	// Candidates has one entry for each combination of parameters, the best first.
	Candidates []Candidate `json:"candidates"`
	Summary    Summary     `json:"summary"`
}

// Candidate is the outcome of one combination of parameters.
type Candidate struct {
	// Params has the values of the parameters that were searched, and no others.
	Params map[string]string `json:"params"`
	// BestRound is the number of rounds with the best mean.
	BestRound int `json:"best_round"`
	// History has, for each round, the "mean" over the folds and the "std", their sample standard deviation.
	History []Metrics `json:"history"`
}
