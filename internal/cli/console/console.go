// Package console shows a job's events to a person: with a progress bar on a terminal, and as plain lines otherwise.
package console

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/xgbrun/xgbrun/job"
)

// Options says what a Console shows.
type Options struct {
	// Rounds is the job's number of rounds, which may be 0.
	Rounds int
	// Quiet leaves only warnings and losses.
	Quiet bool
	// Folds says that the job trains many models. Their rounds then show in the progress bar, but not as lines.
	Folds bool
}

// Console shows one job. It uses no colours.
type Console struct {
	Options
	stderr  *os.File
	workers []job.Worker
	bar     *bar
}

// New returns a console.
func New(stderr *os.File, options Options) *Console {
	return &Console{Options: options, stderr: stderr}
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
		c.Close()
		c.Printf("%s  round %d  %s\n", e.Message, e.Round, Metrics(e.Metrics))
	case job.EventScheduler, job.EventNote:
		c.Printf("%s\n", e.Message)
	case job.EventStorage:
		if (e.Rank == 0 && !c.Folds) || e.Storage != job.StorageMemory {
			c.Printf("%s\n", e.Message)
		}
	case job.EventResume:
		c.Printf("resuming from the checkpoint of round %d\n", e.Round)
	case job.EventRestart:
		c.Close()
		switch {
		case e.Round > 0:
			c.Printf("lost %s\nrestarting from the checkpoint of round %d\n", e.Cause, e.Round)
		case c.Folds:
			c.Printf("lost %s\nstarting this fold over\n", e.Cause)
		default:
			c.Printf("lost %s\nstarting over\n", e.Cause)
		}
	case job.EventWarning:
		c.Printf("warning: %s\n", e.Message)
	case job.EventCheckpoint, job.EventDone, job.EventOutput:
	}
}

func (c *Console) showRound(e job.Event) {
	if !term.IsTerminal(int(c.stderr.Fd())) || os.Getenv("TERM") == "dumb" {
		if !c.Folds {
			c.Printf("%s\n", strings.TrimSpace(fmt.Sprintf("round %d/%d  %s", e.Round, c.Rounds, Metrics(e.Metrics))))
		}
		return
	}
	if c.bar == nil {
		c.bar = newBar(c.stderr, e.Round, c.Rounds)
	}
	c.bar.advance(e.Round, Metrics(e.Metrics))
}

// Printf writes whole lines, above the bar if there is one.
func (c *Console) Printf(format string, args ...any) {
	var out io.Writer = c.stderr
	if c.bar != nil {
		out = c.bar.progress
	}
	_, _ = fmt.Fprintf(out, format, args...)
}

// Close ends the bar where it stands.
func (c *Console) Close() {
	if c.bar != nil {
		c.bar.close()
		c.bar = nil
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
