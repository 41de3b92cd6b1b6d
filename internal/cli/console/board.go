package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/xgbrun/xgbrun/internal/cli/trials"
	"github.com/xgbrun/xgbrun/job"
)

// The most trials of each kind in the live table.
const mostRunning, mostBest = 12, 5

// board keeps the standing of a search. A panel reads it while events are added.
type board struct {
	Options
	started time.Time

	mu   sync.Mutex
	goal trials.Goal
	// open has the trials that are proposed and have not ended, and ended the numbers of the others.
	open   map[int]job.Trial
	ended  map[int]bool
	pruned int
	// best has the best few that have ended, in order.
	best []job.Trial
}

func newBoard(options Options) *board {
	return &board{Options: options, started: time.Now(), open: map[int]job.Trial{}, ended: map[int]bool{}}
}

// record takes the report of a trial, and returns whether it is news that the trial has ended. A restart repeats those reports.
func (b *board) record(report job.TrialReport) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.goal = trials.Goal{Set: report.Set, Metric: report.Metric, Maximize: report.Maximize}
	if b.ended[report.Number] {
		return false
	}
	if report.State == job.TrialRunning {
		b.open[report.Number] = report.Trial
		return false
	}
	delete(b.open, report.Number)
	b.ended[report.Number] = true
	if report.State == job.TrialPruned {
		b.pruned++
	}
	b.best = append(b.best, report.Trial)
	slices.SortFunc(b.best, b.goal.Compare)
	b.best = b.best[:min(len(b.best), mostBest)]
	return true
}

// endedLine describes a trial that has just been recorded as ended.
func (b *board) endedLine(trial job.Trial) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	value := fmt.Sprintf("%s %s", b.goal, score(trial, b.goal))
	if b.best[0].Number == trial.Number {
		value += " (best so far)"
	}
	return fmt.Sprintf("trial %d%s  %s at round %d  %s  %s",
		trial.Number, b.ofTrials(), trial.State, trial.Rounds, value, settings(trial.Params))
}

// ofTrials returns what follows a count of trials: "/50", or nothing if only the time limits them.
func (b *board) ofTrials() string {
	if b.Trials == 0 {
		return ""
	}
	return fmt.Sprintf("/%d", b.Trials)
}

// lines returns the live table in at most that many lines: the trials that are running, the best that have ended, and the counts.
func (b *board) lines(most int) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var running []job.Trial
	for _, trial := range b.open {
		if trial.Rounds > 0 {
			running = append(running, trial)
		}
	}
	slices.SortFunc(running, func(x, y job.Trial) int { return cmp.Compare(x.Number, y.Number) })
	status := b.status(len(running))

	// The heading and the status take a line each. If the rest is short, the best trials get half of it.
	room := max(most-2, 0)
	best := b.best[:min(len(b.best), max(room-len(running), (room+1)/2))]
	running = running[:min(len(running), room-len(best), mostRunning)]
	if len(best)+len(running) == 0 {
		return []string{status}
	}
	table := grid(trialRows(slices.Concat(best, running), b.goal))
	return append(strings.Split(strings.TrimSuffix(table, "\n"), "\n"), status)
}

func (b *board) status(running int) string {
	spent := time.Since(b.started).Round(time.Second).String()
	if b.MaxTime > 0 {
		spent += " of " + b.MaxTime.String()
	}
	return fmt.Sprintf("%d%s trials ended (%d pruned), %d running, %d waiting  %s",
		len(b.ended), b.ofTrials(), b.pruned, running, len(b.open)-running, spent)
}

// settings formats parameters as KEY=VALUE, in the order of their names.
func settings(params map[string]string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(params)) {
		parts = append(parts, printable(name+"="+params[name]))
	}
	return strings.Join(parts, " ")
}
