// Package console shows a job's events to a person: with a bar or a live table on a terminal, and as plain lines otherwise.
package console

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/xgbrun/xgbrun/job"
)

// Options says what a Console shows.
type Options struct {
	// Rounds is the most rounds of a model, which may be 0.
	Rounds int
	// Quiet leaves only warnings and losses.
	Quiet bool
	// Fits is the number of models that cross-validation trains. Their rounds share one bar, and do not show as lines.
	Fits int
	// Tunes says that the job is a search, which ends after Trials or MaxTime. Either may be 0.
	Tunes   bool
	Trials  int
	MaxTime time.Duration
}

// Console shows one job. It uses no colours.
type Console struct {
	Options
	stderr  *os.File
	workers []job.Worker
	// storages has the one that was last reported for each rank.
	storages map[int]job.Storage
	fits     fitCount
	board    *board
	// On a terminal, a search has a panel and any other job a bar.
	panel *panel
	bar   *bar
}

// New returns a console.
func New(stderr *os.File, options Options) *Console {
	return &Console{Options: options, stderr: stderr, storages: map[int]job.Storage{}, board: newBoard(options)}
}

// Show shows an event. A program's own output is left to the caller, since it may belong on standard output.
func (c *Console) Show(e job.Event) {
	if c.Quiet && e.Kind != job.EventWarning && e.Kind != job.EventRestart {
		return
	}
	switch e.Kind {
	case job.EventWorker:
		// Workers come in the order of their ranks, so rank 0 starts the list of a new attempt.
		c.workers = append(c.workers[:min(e.Rank, len(c.workers))], *e.Worker)
		if len(c.workers) == e.WorldSize {
			c.Printf("%s", table(c.workers))
		}
	case job.EventRound:
		c.showRound(e)
	case job.EventFold:
		c.fits.end(e.Round)
		c.Printf("%s  round %d  %s\n", e.Message, e.Round, Metrics(e.Metrics))
		c.showFits()
	case job.EventTrial:
		c.showTrial(*e.Trial)
	case job.EventScheduler, job.EventNote:
		c.Printf("%s\n", e.Message)
	case job.EventStorage:
		c.showStorage(e)
	case job.EventResume:
		if c.Tunes {
			c.Printf("resuming the search from its checkpoint\n")
		} else {
			c.Printf("resuming from the checkpoint of round %d\n", e.Round)
		}
	case job.EventRestart:
		c.closeBar()
		c.fits.openRounds = 0
		c.Printf("lost %s\n%s\n", e.Cause, c.afterLoss(e))
	case job.EventWarning:
		c.Printf("warning: %s\n", e.Message)
	case job.EventDone:
		c.closePanel(false) // The table of the result takes its place.
	case job.EventCheckpoint, job.EventOutput:
	}
}

// afterLoss says how the job goes on.
func (c *Console) afterLoss(restart job.Event) string {
	switch {
	case c.Tunes:
		return "going on with the search; the trials that have ended are kept"
	case c.Fits > 0:
		return "going on with the unfinished fits"
	case restart.Round > 0:
		return fmt.Sprintf("restarting from the checkpoint of round %d", restart.Round)
	}
	return "starting over"
}

func (c *Console) onTerminal() bool {
	return term.IsTerminal(int(c.stderr.Fd())) && os.Getenv("TERM") != "dumb"
}

// terminalSize returns the usual size for a terminal that does not tell its own.
func (c *Console) terminalSize() (width, height int) {
	width, height, _ = term.GetSize(int(c.stderr.Fd()))
	return cmp.Or(max(width, 0), 80), cmp.Or(max(height, 0), 24)
}

// showStorage tells where a worker keeps its rows. A search builds many matrices, so there only a change from memory is news.
func (c *Console) showStorage(e job.Event) {
	searches := c.Fits > 0 || c.Tunes
	repeats := searches && c.storages[e.Rank] == e.Storage
	c.storages[e.Rank] = e.Storage
	if (e.Rank == 0 && !searches) || (e.Storage != job.StorageMemory && !repeats) {
		c.Printf("%s\n", e.Message)
	}
}

func (c *Console) showRound(e job.Event) {
	label := fmt.Sprintf("round %d/%d", e.Round, c.Rounds)
	switch {
	case c.Fits > 0:
		c.fits.openRounds++
		c.showFits()
	case c.onTerminal():
		c.advance(e.Round, c.Rounds, label, Metrics(e.Metrics))
	default:
		c.Printf("%s\n", strings.TrimSpace(label+"  "+Metrics(e.Metrics)))
	}
}

func (c *Console) showFits() {
	if c.onTerminal() {
		// A fit that early stopping extends ends a second time.
		label := fmt.Sprintf("fits %d/%d", min(c.fits.ended, c.Fits), c.Fits)
		c.advance(c.fits.rounds(c.Options), c.Fits*c.Rounds, label, "")
	}
}

func (c *Console) advance(round, total int, label, status string) {
	if c.bar == nil {
		c.bar = newBar(c.stderr, round, total)
	}
	c.bar.advance(round, label, status)
}

func (c *Console) showTrial(report job.TrialReport) {
	ended := c.board.record(report)
	switch {
	case c.panel != nil:
	case c.onTerminal():
		c.panel = newPanel(c.stderr, c.terminalSize, c.board.lines)
	case ended:
		c.Printf("%s\n", c.board.endedLine(report.Trial))
	}
}

// Printf writes whole lines, above the bar or the live table if there is one.
func (c *Console) Printf(format string, args ...any) {
	var out io.Writer = c.stderr
	switch {
	case c.panel != nil:
		out = c.panel
	case c.bar != nil:
		out = c.bar.progress
	}
	_, _ = fmt.Fprintf(out, format, args...)
}

// Close ends the bar or the live table where it stands.
func (c *Console) Close() {
	c.closeBar()
	c.closePanel(true)
}

func (c *Console) closeBar() {
	if c.bar != nil {
		c.bar.close()
		c.bar = nil
	}
}

func (c *Console) closePanel(keep bool) {
	if c.panel != nil {
		c.panel.close(keep)
		c.panel = nil
	}
}

// Metrics formats values as XGBoost's users know them: valid-auc 0.8412.
func Metrics(metrics job.Metrics) string {
	var parts []string
	for _, set := range slices.Sorted(maps.Keys(metrics)) {
		for _, name := range slices.Sorted(maps.Keys(metrics[set])) {
			parts = append(parts, fmt.Sprintf("%s-%s %#.6g", set, name, metrics[set][name]))
		}
	}
	return strings.Join(parts, "  ")
}
