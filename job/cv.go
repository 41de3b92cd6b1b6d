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
	// Time names a column of dates, times or numbers, which is no feature. The folds then roll: each
	// validates on a later stretch than it trains on. Rows with equal times are never split.
	Time string `json:"time,omitempty"`
	// Gap is the time that each fold leaves out before its stretch, such as "7d" or "12h", or a number if Time has numbers.
	Gap string `json:"gap,omitempty"`
	// Rings is the most fits that run side by side, each on a part of the workers that holds all rows.
	// Each such ring reads the data for itself. 0 means 1. It does not change the result.
	Rings int `json:"rings,omitempty"`
}

// CVResult is what cross-validation gives.
type CVResult struct {
	// Metric ranks the candidates and picks their best rounds. It is the last of the job's metrics.
	Metric string `json:"metric"`
	Folds  int    `json:"folds"`
	// Candidates has one entry for each combination of parameters, the best first.
	Candidates []Candidate `json:"candidates"`
	// Periods has that of each fold, if the job has a Time.
	Periods []Period `json:"periods,omitempty"`
	Summary Summary  `json:"summary"`
}

// Period is the rows of one rolling fold.
type Period struct {
	Train Stretch `json:"train"`
	Valid Stretch `json:"valid"`
}

// Stretch is the rows from one time to another, both included. The times are text, such as "2024-03-01".
type Stretch struct {
	From string `json:"from"`
	To   string `json:"to"`
	Rows int64  `json:"rows"`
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
