package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/internal/cli/console"
	"github.com/xgbrun/xgbrun/internal/cli/report"
	"github.com/xgbrun/xgbrun/internal/cli/trials"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

func tuneCommand(p *process) *cobra.Command {
	var j job.TuneJob
	s := session{process: p}
	values := paramValues{}
	var page string
	cmd := &cobra.Command{
		Use:   "tune --data PATH --label COL (--valid PATH | --valid-fraction F | --valid-where EXPR | --folds K | --time COL) --model OUT",
		Short: "Search for the best parameters, and save their model",
		Long: `Search for the parameters that give the best value of the last metric on the last validation set, and save their model.
-p KEY=A..B searches a range, -p KEY=A..B:log a logarithmic one, and -p KEY=A,B,C a list. Without any of those, the usual
parameters are searched, except those that -p sets. Poor trials stop early. The same --seed gives the same trials on any workers.`,
		Example: "  xgbrun tune --data sales.csv --label churned --valid-fraction 0.2 --rounds 500 --trials 30 --model model.ubj\n" +
			"  xgbrun tune --data sales.csv --label churned --time day -p eta=0.02..0.3:log -p max_depth=3..10 \\\n" +
			"      --max-time 1h --checkpoint search --model model.ubj --report search.html",
		Args: noArguments,
		RunE: func(*cobra.Command, []string) error {
			if err := values.divide(j.Params, &j.Search); err != nil {
				return err
			}
			return tune(&s, j, page)
		},
	}
	flags := cmd.Flags()
	addJobFlags(flags, &j.Job, values.add)
	flags.Lookup("rounds").Usage = "give a trial at most `N` rounds"
	flags.Lookup("param").Usage = "set the XGBoost parameter `KEY=VALUE`, or search it over A..B, A..B:log or A,B,C; repeatable"
	addModelFlags(flags, &j.Job, &page)
	flags.Var(countFlag(&j.Trials, ""), "trials",
		fmt.Sprintf("try `N` sets of parameters (default %d, or with --max-time as many as there is time for)", job.DefaultTrials))
	flags.DurationVar((*time.Duration)(&j.MaxTime), "max-time", 0,
		"end the search this long after the start, and save the best model so far")
	flags.Int64Var(&j.Seed, "seed", 0, "let `N` decide which trials are proposed; samples of rows and columns follow -p seed")
	flags.Var(countFlag(&j.Folds, ""), "folds",
		fmt.Sprintf("compare trials on `K` folds, and train the best on all rows (default with --time: %d)", job.DefaultFolds))
	addSearchFlags(flags, &j.Time, &j.Gap, &j.Rings)
	addConfigFlag(cmd, &j, func(_ job.TuneJob, given func(string) bool) {
		values.override(j.Params, j.Search)
		// A search has either validation sets or folds, so a flag for the one replaces the file's keys for the other.
		if overrideValidation(&j.Job, given) {
			j.Folds, j.Time, j.Gap = 0, "", ""
		}
		if given("folds") || given("time") {
			j.Valid, j.ValidFraction, j.ValidWhere = nil, 0, ""
		}
		overrideSetting(&j.Job, given)
	})
	addSettingFlags(flags, &j.Job)
	s.addRankFlags(flags)
	s.addFlags(flags, true)
	return cmd
}

// tuneOutput is what tune prints with --json.
type tuneOutput struct {
	*job.TuneResult
	// Command is the line for a shell that trains the best model.
	Command string `json:"command"`
}

func tune(s *session, j job.TuneJob, page string) error {
	if j.Model == "" {
		return fault.Input("--model must name the file to save the best model as")
	}
	if err := refuseMisspeltRanges(j.Params); err != nil {
		return err
	}
	if err := s.findRank(j.Cluster); err != nil {
		return err
	}
	s.display = console.Options{Tunes: true, Trials: j.Trials, MaxTime: time.Duration(j.MaxTime)}
	if j.Trials == 0 && j.MaxTime == 0 {
		s.display.Trials = job.DefaultTrials
	}
	return s.run(cmp.Or(j.Rounds, job.DefaultRounds), func(ctx context.Context, options ...xgbrun.Option) (any, error) {
		if err := s.checkReport(ctx, page); err != nil {
			return nil, err
		}
		result, err := xgbrun.Tune(ctx, j, options...)
		if err != nil || !s.leads() {
			return nil, err
		}
		s.saved = "the model is saved as " + j.Model
		command, err := shellCommand(os.Args[0], result.Train)
		s.noteUnwritten("the command that trains it", err)
		if !s.json {
			s.print(console.Tune(result, command))
		}
		for _, message := range trials.Warnings(j, result) {
			s.warnAfterJob(message)
		}
		s.say(describeTuning(j.Model, result, s.display.Trials))
		s.writeReport(ctx, page, func(origin report.Origin) ([]byte, error) {
			return report.Search{Model: j.Model, TrainCommand: command, TuneResult: result, Origin: origin}.Page()
		})
		return tuneOutput{TuneResult: result, Command: command}, nil
	})
}

// describeTuning returns the last line of a search that was to have some trials, or 0 for as many as there was time for.
func describeTuning(path string, result *job.TuneResult, wanted int) string {
	tried := english.Plural(len(result.Trials), "trial", "")
	switch {
	case result.Summary.StoppedBy == job.StoppedByMaxTime:
		tried += " (stopped by --max-time)"
	case len(result.Trials) < wanted:
		tried += " (there are no other combinations)"
	}
	return fmt.Sprintf("saved %s: the best of %s in %.1f s, with %s",
		path, tried, result.Summary.Seconds["total"], english.Plural(result.Best.Rounds, "round", ""))
}
