package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/internal/cli/console"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// session runs a job for a command. It holds the flags that say how the job is driven, and where its events and
// summary go.
type session struct {
	events      string
	json, quiet bool
	// folds says that the job trains many models.
	folds bool
	// given holds the flags --rank, --world-size and so on.
	given job.Rank
	// rank is this process's place under a scheduler, from given and the environment. It is nil without one.
	rank *job.Rank

	screen *console.Console
	// notable has the job's restarts, resumptions and warnings.
	notable []job.Event
}

func (s *session) addFlags(flags *pflag.FlagSet, withSummary bool) {
	flags.StringVar(&s.events, "events", "", "write each event to `FILE`, as a line of JSON")
	flags.BoolVarP(&s.quiet, "quiet", "q", false, "show no progress, only warnings and errors")
	if withSummary {
		flags.BoolVar(&s.json, "json", false, "print the summary as JSON on standard output")
	}
}

// run calls the job's function, and shows its events and the summary that it returns. rounds is 0 for a job without any.
func (s *session) run(rounds int, run func(context.Context, ...xgbrun.Option) (any, error)) error {
	var logErr error
	log := func(job.Event) {}
	if s.events != "" && s.leads() {
		if strings.Contains(s.events, "://") {
			return fault.File(s.events, "", "--events takes a file on a disk, not a URL")
		}
		file, err := os.Create(s.events)
		if err != nil {
			return fault.File(s.events, "", "cannot write the events: %v", errors.Unwrap(err))
		}
		defer file.Close()
		encoder := json.NewEncoder(file)
		log = func(event job.Event) {
			if logErr == nil {
				logErr = encoder.Encode(event)
			}
		}
	}
	ctx, stop := interruptible()
	defer stop()
	s.screen = console.New(os.Stdout, os.Stderr, console.Options{Rounds: rounds, Quiet: s.quiet, Folds: s.folds})
	summary, err := run(ctx, xgbrun.WithRank(s.rank), xgbrun.WithEvents(func(event job.Event) {
		log(event)
		s.screen.Show(event)
		if event.Kind == job.EventRestart || event.Kind == job.EventResume || event.Kind == job.EventWarning {
			s.notable = append(s.notable, event)
		}
	}))
	s.screen.Close()
	if summary != nil && s.json && s.leads() {
		err = errors.Join(err, json.NewEncoder(os.Stdout).Encode(summary))
	}
	return errors.Join(err, logErr)
}

// say ends the progress bar and prints a line about the result, unless the session is quiet.
func (s *session) say(line string) {
	s.screen.Close()
	if s.leads() && !s.quiet {
		s.screen.Printf("%s\n", line)
	}
}
