package job

import (
	"encoding/json"
	"strconv"
)

// Rounds selects the rounds of a model that score: AllRounds, BestRounds, FirstRounds or RoundsBetween.
type Rounds string

const (
	// AllRounds is what XGBoost's Booster scores with.
	AllRounds Rounds = "all"
	// BestRounds is those up to the model's best_iteration, as in XGBoost's scikit-learn interface, or all if it has none.
	BestRounds Rounds = "best"
)

// FirstRounds selects the first n rounds.
func FirstRounds(n int) Rounds { return Rounds(strconv.Itoa(n)) }

// RoundsBetween selects the rounds from first to last, which count from 1. Its text is such as "11..20"; "11.." has no last.
func RoundsBetween(first, last int) Rounds {
	return Rounds(strconv.Itoa(first) + ".." + strconv.Itoa(last))
}

// UnmarshalJSON takes a number as well as a string.
func (r *Rounds) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(r)) == nil {
		return nil
	}
	return json.Unmarshal(data, (*json.Number)(r))
}
