package console

import (
	"fmt"
	"maps"
	"slices"

	"github.com/xgbrun/xgbrun/internal/cli/trials"
	"github.com/xgbrun/xgbrun/job"
)

// mostTrials is the most trials in the table that ends a search.
const mostTrials = 20

// Tune shows the best trials of a search, its periods, the best parameters, and the command that trains the best model.
func Tune(result *job.TuneResult, command string) string {
	goal, ranked := trials.GoalOf(result), trials.Ranked(result)
	text := grid(trialRows(ranked[:min(len(ranked), mostTrials)], goal))
	if more := len(ranked) - mostTrials; more > 0 {
		text += fmt.Sprintf("and %d more; --json and --report have all\n", more)
	}
	text += "\n" + periodsTable(result.Periods)
	text += fmt.Sprintf("best: trial %d, %s %s at round %d, with %s\n",
		result.Best.Number, goal, score(ranked[0], goal), result.Best.Rounds, settings(result.Best.Params))
	text += "\nThis command trains the same model:\n" + command + "\n"
	if lineage := result.Summary.Lineage; lineage != nil {
		for _, caveat := range lineage.Caveats {
			text += "Note: " + caveat + ".\n"
		}
	}
	return text
}

// trialRows has a heading, a row for each of at least one trial, and a column for each parameter that was searched.
func trialRows(shown []job.Trial, goal trials.Goal) [][]any {
	searched := slices.Sorted(maps.Keys(shown[0].Params))
	rows := [][]any{{"trial", goal, "rounds", "state"}}
	for _, name := range searched {
		rows[0] = append(rows[0], name)
	}
	for _, trial := range shown {
		row := []any{trial.Number, score(trial, goal), trial.Rounds, trial.State}
		for _, name := range searched {
			row = append(row, trial.Params[name])
		}
		rows = append(rows, row)
	}
	return rows
}

// score formats the value of a trial, under folds with its spread.
func score(trial job.Trial, goal trials.Goal) string {
	if _, folds := trial.Metrics["std"]; folds && goal.Set == "mean" {
		return meanAndSpread(trial.Metrics, goal.Metric)
	}
	return fmt.Sprintf("%#.6g", goal.Value(trial))
}

// periodsTable has a line for each rolling fold, and then an empty one. Without such folds it is empty.
func periodsTable(periods []job.Period) string {
	if len(periods) == 0 {
		return ""
	}
	span := func(s job.Stretch) string { return s.From + " to " + s.To }
	rows := [][]any{{"fold", "trains on", "rows", "validates on", "rows"}}
	for i, p := range periods {
		rows = append(rows, []any{i + 1, span(p.Train), p.Train.Rows, span(p.Valid), p.Valid.Rows})
	}
	return grid(rows) + "\n"
}
