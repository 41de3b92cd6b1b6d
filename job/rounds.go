package job

import (
	"encoding/json"
	"strconv"
)

// Rounds selects the rounds of a model that score: AllRounds, BestRounds or FirstRounds.
type Rounds string

const (
	// AllRounds is what XGBoost's Booster scores with.
	AllRounds Rounds = "all"
	// BestRounds is those up to the model's best_iteration, as in XGBoost's scikit-learn interface, or all if it has none.
	BestRounds Rounds = "best"
)

// FirstRounds selects the first n rounds.
func FirstRounds(n int) Rounds { return Rounds(strconv.Itoa(n)) }

// UnmarshalJSON takes a number as well as a string.
func (r *Rounds) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(r)) == nil {
		return nil
	}
	return json.Unmarshal(data, (*json.Number)(r))
}
