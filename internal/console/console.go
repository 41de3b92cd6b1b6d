// Package console shows a job's events to a person: with a progress bar on a terminal, and as plain lines otherwise.
package console

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"

	"github.com/xgbrun/xgbrun/job"
)

// Console shows one job.
type Console struct {
	stdout, stderr *os.File
	rounds         int
	workers        []job.Worker
	bar            *bar
}

// New returns a console for a job of so many rounds, which may be 0. Only a program's own output goes to stdout.
func New(stdout, stderr *os.File, rounds int) *Console {
	return &Console{stdout: stdout, stderr: stderr, rounds: rounds}
}

// Show shows an event.
func (c *Console) Show(e job.Event) {
	switch e.Kind {
	case job.EventWorker:
		if c.workers = append(c.workers[:min(e.Rank, len(c.workers))], *e.Worker); len(c.workers) == e.WorldSize {
			c.Printf("%s", table(c.workers))
		}
	case job.EventRound:
		c.showRound(e)
	case job.EventScheduler:
		c.Printf("%s\n", e.Message)
	case job.EventStorage:
		if e.Rank == 0 || e.Storage != job.StorageMemory {
			c.Printf("%s\n", e.Message)
		}
	case job.EventResume:
		c.Printf("resuming from the checkpoint of round %d\n", e.Round)
	case job.EventRestart:
		c.Close()
		if e.Round > 0 {
			c.Printf("lost %s\nrestarting from the checkpoint of round %d\n", e.Cause, e.Round)
		} else {
			c.Printf("lost %s\nstarting over\n", e.Cause)
		}
	case job.EventWarning:
		c.Printf("warning: %s\n", e.Message)
	case job.EventOutput:
		out := c.stdout
		if e.Stream == "stderr" {
			out = c.stderr
		}
		_, _ = fmt.Fprintf(out, "[%d] %s\n", e.Rank, e.Message)
	case job.EventCheckpoint, job.EventDone:
	}
}

func (c *Console) showRound(e job.Event) {
	if !term.IsTerminal(int(c.stderr.Fd())) || os.Getenv("TERM") == "dumb" {
		c.Printf("%s\n", strings.TrimSpace(fmt.Sprintf("round %d/%d  %s", e.Round, c.rounds, Metrics(e.Metrics))))
		return
	}
	if c.bar == nil {
		c.bar = newBar(c.stderr, e.Round, c.rounds)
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

func table(workers []job.Worker) string {
	var text strings.Builder
	out := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	withRows := slices.ContainsFunc(workers, func(w job.Worker) bool { return w.Rows > 0 })
	line := func(rows string, cells ...any) {
		if _, _ = fmt.Fprintf(out, "%v\t%v\t%v\t%v\t%v", cells...); withRows {
			_, _ = fmt.Fprint(out, "\t", rows)
		}
		_, _ = fmt.Fprintln(out)
	}
	line("rows", "rank", "host", "node", "local", "threads")
	for _, w := range workers {
		rows := fmt.Sprint(w.Rows)
		if w.Standby {
			rows = "stands by"
		}
		line(rows, w.Rank, w.Host, w.NodeRank, w.LocalRank, w.Threads)
	}
	_ = out.Flush()
	return text.String()
}
