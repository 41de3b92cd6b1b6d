package job

import "strconv"

// DefaultTrials is the number of trials of a TuneJob that sets neither Trials nor MaxTime.
const DefaultTrials = 50

// TuneJob describes a search for the parameters that give the best model. The same job gives the same
// trials and the same model on any workers, and a job with more Trials starts with those of one with fewer.
type TuneJob struct {
	// Job needs a validation set, unless there are Folds. Trials are compared by the last metric of the last set.
	// Rounds is the most that a trial gets. MaxTime ends the search, but not the refit that follows one under folds.
	Job
	// Search gives, for some parameters, the values to choose from, or a Range or LogRange.
	// If it is empty, the usual parameters are searched, except those that Params sets.
	Search map[string][]any `json:"search,omitempty"`
	// Trials is the most sets of parameters to try. 0 means DefaultTrials, or with MaxTime as many as there is time for.
	Trials int `json:"trials,omitempty"`
	// Seed decides which trials are proposed. The samples of rows and columns follow the parameter seed instead.
	Seed int64 `json:"seed,omitempty"`
	// Folds, if set, replaces the validation set by cross-validation, and the best trial is then refitted on all rows.
	// With Time, 0 means DefaultFolds.
	Folds int `json:"folds,omitempty"`
	// These are as in CVJob.
	Time string `json:"time,omitempty"`
	Gap  string `json:"gap,omitempty"`
	// Rings is too, but 0 means as many as the workers' memory allows.
	Rings int `json:"rings,omitempty"`
}

// Range returns the entry of TuneJob.Search for all values from low to high. In text it is "low..high".
// A parameter that takes only whole numbers gets only those.
func Range(low, high float64) []any { return []any{rangeText(low, high)} }

// LogRange is Range on a logarithmic scale, on which 0.01 to 0.1 is as wide as 0.1 to 1. In text it is "low..high:log".
func LogRange(low, high float64) []any { return []any{rangeText(low, high) + ":log"} }

func rangeText(low, high float64) string {
	return strconv.FormatFloat(low, 'f', -1, 64) + ".." + strconv.FormatFloat(high, 'f', -1, 64)
}

// TuneResult is what tuning gives. A Rank other than the first gets only the Summary.
type TuneResult struct {
	// Model is the best model, as in Result.
	Model []byte    `json:"-"`
	Best  BestTrial `json:"best"`
	// Trials has all that count, by their numbers.
	Trials []Trial `json:"trials"`
	// Set and Metric say which of a trial's Metrics it is judged by, and Maximize that higher is better.
	Set      string `json:"set"`
	Metric   string `json:"metric"`
	Maximize bool   `json:"maximize"`
	// Search is the space that was searched, under the main names of its parameters, with each value or range as text.
	Search map[string][]string `json:"search"`
	// Periods has that of each fold, if the job has a Time.
	Periods []Period `json:"periods,omitempty"`
	// Train is the job that gives Model, byte for byte. It lacks any frames, and Cluster unless that matters.
	Train   Job     `json:"train"`
	Summary Summary `json:"summary"`
}

// BestTrial describes the model that a search has chosen.
type BestTrial struct {
	// Number, Params and Metrics are those of its Trial.
	Number int               `json:"number"`
	Params map[string]string `json:"params"`
	// Rounds counts those of the model, without those of the job's InitModel.
	Rounds  int     `json:"rounds"`
	Metrics Metrics `json:"metrics"`
}

// Trial is one set of parameters, and how it did.
type Trial struct {
	// Number counts from 1, in the order in which trials are proposed.
	Number int `json:"number"`
	// Params has the values of the parameters that were searched, and no others.
	Params map[string]string `json:"params"`
	State  TrialState        `json:"state"`
	// Rounds counts those that it was given, and BestRound is the best of them. Without EarlyStopping, that is the last.
	Rounds    int `json:"rounds"`
	BestRound int `json:"best_round"`
	// Metrics has those of BestRound. Under folds, its sets are "mean" and "std", as in Candidate.
	Metrics Metrics `json:"metrics"`
}

// TrialState says why a trial has the rounds that it has.
type TrialState string

const (
	// TrialRunning is a trial that may get more rounds. In a result, it is a first trial that MaxTime has cut short.
	TrialRunning TrialState = "running"
	// TrialPruned is a trial that was stopped because earlier ones had done better.
	TrialPruned TrialState = "pruned"
	// TrialComplete is a trial that had all its rounds, or that early stopping ended.
	TrialComplete TrialState = "complete"
)

// TrialReport is the part of an EventTrial that describes the trial.
type TrialReport struct {
	Trial
	// Set, Metric and Maximize are as in TuneResult.
	Set      string `json:"set"`
	Metric   string `json:"metric"`
	Maximize bool   `json:"maximize"`
}
