package main

import (
	"context"
	"encoding/json"
	"time"

	"github.com/spf13/pflag"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/internal/cli/console"
	"github.com/xgbrun/xgbrun/internal/cluster/shutdown"
	"github.com/xgbrun/xgbrun/job"
)

// session runs a job for a command. It holds the flags that say how the job is driven, and where its events and
// summary go.
type session struct {
	*process
	events      string
	json, quiet bool
	// display says what kind of progress the job makes. run adds the rounds and --quiet.
	display console.Options
	// programs says that the job runs the user's programs, whose output is its result.
	programs bool
	// given holds the flags --rank, --world-size and so on.
	given job.Rank
	// rank is this process's place under a scheduler, from given and the environment. It is nil without one.
	rank *job.Rank

	// screen is used only through show.
	screen *console.Console
	// log is where --events goes, or nil.
	log *stream
	// notable has the job's restarts, resumptions and warnings.
	notable []job.Event
	// printed says that a result was sent to standard output.
	printed bool
	// saved says what the job has saved, as in "the model is saved as model.ubj". unwritten has the outputs that failed.
	saved     string
	unwritten []unwritten
}

func (s *session) addFlags(flags *pflag.FlagSet, withSummary bool) {
	flags.StringVar(&s.events, "events", "", "write each event to `FILE`, as a line of JSON")
	flags.BoolVarP(&s.quiet, "quiet", "q", false, "show no progress, only warnings and errors")
	if withSummary {
		flags.BoolVar(&s.json, "json", false, "print the summary as JSON on standard output")
	}
}

// run calls the job's function, and shows its events and the summary that it returns. rounds is 0 for a job without any.
func (s *session) run(rounds int, run func(context.Context, ...xgbrun.Option) (any, error)) (err error) {
	shutdown.SurviveBrokenPipes()
	ctx := s.interruptible()
	if s.events != "" && s.leads() {
		s.log, err = s.openEventLog(ctx, s.events)
		if err != nil {
			return err
		}
	}
	s.display.Rounds = rounds
	s.display.Quiet = s.quiet
	s.screen = console.New(s.stderr.standardFile(), s.display)
	summary, err := run(ctx, xgbrun.WithRank(s.rank), xgbrun.WithEvents(func(event job.Event) { s.handle(ctx, event) }))
	s.show(0, s.screen.Close)
	if summary != nil && s.json && s.leads() {
		text, err := json.Marshal(summary)
		s.noteUnwritten("the summary", err)
		if err == nil {
			s.print(string(text) + "\n")
		}
	}
	s.flushOutputs()
	if err != nil {
		return err
	}
	return s.reportUnwritten()
}

// handle passes an event on. It waits for no reader, except that a program's output slows down to the pace of one that reads.
func (s *session) handle(ctx context.Context, event job.Event) {
	if event.Kind == job.EventRestart || event.Kind == job.EventResume || event.Kind == job.EventWarning {
		s.notable = append(s.notable, event)
	}
	if s.log != nil {
		if event.Kind == job.EventOutput {
			s.log.WaitForRoom(ctx, s.patience())
		}
		s.log.post(eventLine(event))
	}
	if event.Kind != job.EventOutput {
		s.show(len(event.Message), func() { s.screen.Show(event) })
		return
	}
	out := s.stdout
	if event.Stream == "stderr" {
		out = s.stderr
	}
	out.WaitForRoom(ctx, s.patience())
	out.printf("[%d] %s\n", event.Rank, event.Message)
}

// show queues a use of the screen, which writes about size bytes to standard error.
func (s *session) show(size int, use func()) {
	s.stderr.Post(size, func() error {
		use()
		return nil
	})
}

// say ends the progress bar and prints a line about the result, unless the session is quiet.
func (s *session) say(line string) {
	s.show(0, s.screen.Close)
	if s.leads() && !s.quiet {
		s.stderr.printf("%s\n", line)
	}
}

// warnAfterJob shows a warning about a job's result, and keeps it for the report. --events has ended with the job.
func (s *session) warnAfterJob(message string) {
	event := job.Event{Kind: job.EventWarning, Message: message}
	s.notable = append(s.notable, event)
	s.show(len(message), func() { s.screen.Show(event) })
}

// print ends the progress bar and writes a result to standard output.
func (s *session) print(text string) {
	s.show(0, s.screen.Close)
	s.printed = true
	s.stdout.printf("%s", text)
}

// patience is how long a reader may take nothing before the session gives up on it.
func (s *session) patience() time.Duration {
	if s.programs {
		return programPatience
	}
	return patience
}
