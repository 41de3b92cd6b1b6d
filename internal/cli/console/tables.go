package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/dustin/go-humanize"

	"al.essio.dev/pkg/shellescape"

	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/model"
)

// mostLines bounds a list that is only an overview. JSON has all of it.
const mostLines = 200

// grid aligns rows of cells.
func grid(rows [][]any) string {
	var text strings.Builder
	out := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(fmt.Sprint(cell))
		}
		_, _ = fmt.Fprintln(out, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	_ = out.Flush() // A builder does not fail.
	return text.String()
}

// printable keeps a name from moving the cursor or breaking the table.
func printable(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

func overview(rows [][]any, what string) string {
	if len(rows) <= mostLines {
		return grid(rows)
	}
	return grid(rows[:mostLines]) + fmt.Sprintf("and %d more %s; --json has all\n", len(rows)-mostLines, what)
}

func placement(w job.Worker) []any { return []any{w.Rank, w.Host, w.NodeRank, w.LocalRank, w.Threads} }

func share(w job.Worker) any {
	if w.Standby {
		return "stands by"
	}
	return w.Rows
}

func table(workers []job.Worker) string {
	rows := [][]any{{"rank", "host", "node", "local", "threads"}}
	withRows := slices.ContainsFunc(workers, func(w job.Worker) bool { return w.Rows > 0 })
	if withRows {
		rows[0] = append(rows[0], "rows")
	}
	for _, w := range workers {
		rows = append(rows, append(placement(w), share(w))[:len(rows[0])])
	}
	return grid(rows)
}

// Preview shows what a job would do.
func Preview(p *job.Preview) string {
	columns := [][]any{{"column", "holds", "role"}}
	for _, c := range p.Columns {
		columns = append(columns, []any{c.Name, c.Holds, c.Role})
	}
	facts := [][]any{{"objective", cmp.Or(p.Objective, "binary:logistic or multi:softprob, by the number of classes")}, {"rows", p.Rows}}
	for _, name := range slices.Sorted(maps.Keys(p.ValidRows)) {
		facts = append(facts, []any{"rows of " + name, p.ValidRows[name]})
	}
	workers := [][]any{{"rank", "host", "node", "local", "threads", "rows", "needs", "may use", "storage"}}
	for _, w := range p.Workers {
		row := append(placement(w.Worker), share(w.Worker))
		if !w.Standby {
			row = append(row, humanize.IBytes(uint64(w.Memory)), humanize.IBytes(uint64(w.Allowance)), cmp.Or(w.Storage, "does not fit"))
		}
		workers = append(workers, row)
	}
	return overview(columns, "columns") + "\n" + grid(facts) + "\n" + grid(workers)
}

// CV shows each round of the best candidate, and then ranks all. rounds is the most that were allowed.
func CV(result *job.CVResult, rounds int) string {
	best := result.Candidates[0]
	names := slices.Sorted(maps.Keys(best.History[0]["mean"]))
	spread := func(m job.Metrics, name string) string {
		return fmt.Sprintf("%#.6g ± %.2g", m["mean"][name], m["std"][name])
	}
	history := [][]any{{"round"}}
	for _, name := range names {
		history[0] = append(history[0], name)
	}
	for i, metrics := range best.History {
		row := []any{i + 1}
		for _, name := range names {
			row = append(row, spread(metrics, name))
		}
		history = append(history, row)
	}
	text := grid(history) + "\n"

	searched := slices.Sorted(maps.Keys(best.Params))
	if len(searched) > 0 {
		ranking := [][]any{{"place", result.Metric, "rounds"}}
		for _, name := range searched {
			ranking[0] = append(ranking[0], name)
		}
		for i, c := range result.Candidates {
			row := []any{i + 1, spread(c.History[c.BestRound-1], result.Metric), c.BestRound}
			for _, name := range searched {
				row = append(row, c.Params[name])
			}
			ranking = append(ranking, row)
		}
		text += grid(ranking) + "\n"
	}
	flags := []string{"--rounds", strconv.Itoa(best.BestRound)}
	for _, name := range searched {
		flags = append(flags, "-p", name+"="+best.Params[name])
	}
	text += fmt.Sprintf("best: %s %s over %d folds, with %s\n", result.Metric, spread(best.History[best.BestRound-1], result.Metric), result.Folds, shellescape.QuoteCommand(flags))
	if best.BestRound == rounds {
		text += "The last round was the best, so more --rounds may do better.\n"
	}
	return text
}

// Model shows a model, with its most important features first.
func Model(d model.Description) string {
	facts := [][]any{{"objective", d.Objective}, {"rounds", d.Rounds}, {"trees", d.Trees}}
	var params []string
	for _, name := range slices.Sorted(maps.Keys(d.Params)) {
		params = append(params, name+"="+d.Params[name])
	}
	makers := []string{"XGBoost " + d.XGBoost}
	if d.Xgbrun != "" {
		makers = append(makers, "xgbrun "+d.Xgbrun)
	}
	for _, fact := range []struct {
		name   string
		values []string
	}{{"labels", d.Labels}, {"classes", d.Classes}, {"base margin", d.BaseMargin}, {"parameters", params}, {"made by", makers}} {
		if len(fact.values) > 0 {
			facts = append(facts, []any{fact.name, strings.Join(fact.values, ", ")})
		}
	}
	features := [][]any{{"feature", "importance", "splits", "categories"}}
	unused := slices.DeleteFunc(slices.Clone(d.Features), func(f model.Feature) bool { return f.Splits > 0 })
	for _, f := range append(d.ByImportance(), unused...) {
		features = append(features, []any{f.Name, fmt.Sprintf("%.1f%%", 100*f.Importance), f.Splits, categories(f)})
	}
	return grid(facts) + "\n" + overview(features, "features")
}

func categories(f model.Feature) string {
	const most = 6
	if len(f.Categories) == 0 {
		return map[bool]string{true: "unnamed"}[f.Categorical]
	}
	var first []string
	for _, name := range f.Categories[:min(len(f.Categories), most)] {
		first = append(first, fmt.Sprint(name))
	}
	if len(f.Categories) > most {
		first = append(first, "...")
	}
	return fmt.Sprintf("%d: %s", len(f.Categories), strings.Join(first, ", "))
}
