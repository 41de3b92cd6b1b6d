package console

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize"

	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/model"
)

// mostLines is the most lines in an overview. --json gives the whole list.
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
		_, _ = fmt.Fprintln(out, strings.Join(cells, "\t"))
	}
	_ = out.Flush() // A builder does not fail.
	return trailingSpaces.ReplaceAllString(text.String(), "")
}

// trailingSpaces is what empty cells leave at the end of a line. Without those cells, the lines below would be aligned anew.
var trailingSpaces = regexp.MustCompile(`(?m) +$`)

// printable quotes text with control characters, which would move the cursor, break the table or reverse the rest of the line.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
		return strconv.Quote(text)
	}
	return text
}

// overview is a grid that is cut short after mostLines. what names the kind of thing in the rows.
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

// table shows where the workers are, and their rows and rings if they have any.
func table(workers []job.Worker) string {
	rows := [][]any{{"rank", "host", "node", "local", "threads"}}
	withRows := slices.ContainsFunc(workers, func(w job.Worker) bool { return w.Rows > 0 })
	if withRows {
		rows[0] = append(rows[0], "rows")
	}
	if withRows && workers[0].Ring > 0 {
		rows[0] = append(rows[0], "ring")
	}
	for _, w := range workers {
		rows = append(rows, append(placement(w), share(w), w.Ring)[:len(rows[0])])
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
	searched := slices.Sorted(maps.Keys(best.Params))
	text := historyTable(best.History) + "\n"
	if len(searched) > 0 {
		text += rankingTable(result, searched) + "\n"
	}
	text += periodsTable(result.Periods)
	flags := []string{"--rounds", strconv.Itoa(best.BestRound)}
	for _, name := range searched {
		flags = append(flags, "-p", name+"="+best.Params[name])
	}
	score := meanAndSpread(best.History[best.BestRound-1], result.Metric)
	text += fmt.Sprintf("best: %s %s over %d folds, with %s\n", result.Metric, score, result.Folds, shellescape.QuoteCommand(flags))
	if best.BestRound == rounds {
		text += "The last round was the best, so more --rounds may do better.\n"
	}
	return text
}

func meanAndSpread(m job.Metrics, metric string) string { return meanAndSpreadOf(m, "", metric) }

// meanAndSpreadOf is meanAndSpread for the sets whose names have a prefix.
func meanAndSpreadOf(m job.Metrics, prefix, metric string) string {
	return fmt.Sprintf("%#.6g ± %.2g", m[prefix+"mean"][metric], m[prefix+"std"][metric])
}

// historyTable has a line for each round, and a column for each metric. Any of the training rows come last.
func historyTable(history []job.Metrics) string {
	rows := [][]any{{"round"}}
	for i := range history {
		rows = append(rows, []any{i + 1})
	}
	for _, prefix := range []string{"", job.TrainSet + "-"} {
		for _, name := range slices.Sorted(maps.Keys(history[0][prefix+"mean"])) {
			rows[0] = append(rows[0], prefix+name)
			for i, metrics := range history {
				rows[i+1] = append(rows[i+1], meanAndSpreadOf(metrics, prefix, name))
			}
		}
	}
	return grid(rows)
}

// rankingTable has a line for each candidate, and a column for each parameter that was searched.
func rankingTable(result *job.CVResult, searched []string) string {
	rows := [][]any{{"place", result.Metric, "rounds"}}
	for _, name := range searched {
		rows[0] = append(rows[0], name)
	}
	for i, c := range result.Candidates {
		row := []any{i + 1, meanAndSpread(c.History[c.BestRound-1], result.Metric), c.BestRound}
		for _, name := range searched {
			row = append(row, c.Params[name])
		}
		rows = append(rows, row)
	}
	return grid(rows)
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
	addList := func(name string, values []string) {
		if len(values) > 0 {
			facts = append(facts, []any{name, strings.Join(values, ", ")})
		}
	}
	addList("labels", d.Labels)
	addList("classes", d.Classes)
	if len(d.Classes) == 2 && objective.IsBinary(d.Objective) {
		addList("positive", d.Classes[1:])
	}
	roles := [][2]string{{"lower bound", d.LabelLower}, {"upper bound", d.LabelUpper}, {"weight", d.Weight}, {"group", d.Group}}
	for _, role := range roles {
		if role[1] != "" {
			addList(role[0], role[1:])
		}
	}
	addList("missing", d.Missing)
	addList("base margin", d.BaseMargin)
	addList("parameters", params)
	addList("made by", makers)

	features := [][]any{{"feature", "importance", "splits", "kind", "categories"}}
	unused := slices.DeleteFunc(slices.Clone(d.Features), func(f model.Feature) bool { return f.Splits > 0 })
	for _, f := range append(d.ByImportance(), unused...) {
		features = append(features, []any{f.Name, fmt.Sprintf("%.1f%%", 100*f.Importance), f.Splits, kind(f), categories(f)})
	}
	return grid(facts) + "\n" + overview(features, "features")
}

// kind leaves out the usual one.
func kind(f model.Feature) string {
	if f.Kind == "number" {
		return ""
	}
	return f.Kind
}

func categories(f model.Feature) string {
	const most = 6
	if len(f.Categories) == 0 {
		if f.Categorical {
			return "unnamed"
		}
		return ""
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
