package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/internal/cli/console"
	"github.com/xgbrun/xgbrun/internal/cli/report"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

func trainCommand(p *process) *cobra.Command {
	var j job.Job
	s := session{process: p}
	var page string
	var dry bool
	cmd := &cobra.Command{
		Use:   "train --data PATH --label COL --model OUT",
		Short: "Train a model",
		Long:  "Train a model on Parquet, Arrow, CSV or LIBSVM files. Every column without a role is a feature, and text is categorical.",
		Example: "  xgbrun train --data sales.csv --label churned --valid-fraction 0.2 --early-stopping 10 " +
			"--model model.ubj --report run.html\n" +
			"  xgbrun train --data flights/train --valid flights/valid --label late \\\n" +
			"      -p objective=binary:logistic -p eval_metric=auc --workers 3 --model model.ubj",
		Args: noArguments,
		RunE: func(*cobra.Command, []string) error {
			for _, key := range slices.Sorted(maps.Keys(j.Params)) {
				if err := refuseRange("train takes one value", key, j.Params[key]); err != nil {
					return err
				}
			}
			if dry {
				return dryRun(&s, j)
			}
			return train(&s, j, page)
		},
	}
	addTrainFlags(cmd, &j, &page)
	flags := cmd.Flags()
	flags.BoolVar(&dry, "dry-run", false, "show the columns, the workers and their memory, and train nothing")
	s.addRankFlags(flags)
	s.addFlags(flags, true)
	return cmd
}

// addTrainFlags adds the flags that describe a training job, and --config. page is the report's path.
func addTrainFlags(cmd *cobra.Command, j *job.Job, page *string) {
	flags := cmd.Flags()
	addJobFlags(flags, j, func(key, value string) { j.Params[key] = value })
	addModelFlags(flags, j, page)
	flags.DurationVar((*time.Duration)(&j.MaxTime), "max-time", 0, "end training this long after the start, and save the best model so far")
	addConfigFlag(cmd, j, func(flagged job.Job, given func(string) bool) {
		overrideParams(j.Params, flagged.Params)
		overrideValidation(j, given)
		overrideSetting(j, given)
	})
	addSettingFlags(flags, j)
}

func train(s *session, j job.Job, page string) error {
	if j.Model == "" {
		return fault.Input("--model must name the file to save the model as")
	}
	if err := s.findRank(j.Cluster); err != nil {
		return err
	}
	// Most of the driver's heap is the model. That stays, and gives the collector nothing to scan.
	debug.SetGCPercent(30)
	return s.run(cmp.Or(j.Rounds, job.DefaultRounds), func(ctx context.Context, options ...xgbrun.Option) (any, error) {
		if err := s.checkReport(ctx, page); err != nil {
			return nil, err
		}
		result, err := xgbrun.Train(ctx, j, options...)
		if err != nil {
			return nil, err
		}
		s.saved = "the model is saved as " + j.Model
		s.say(describeTraining(j.Model, result.Summary))
		s.writeReport(ctx, page, func(origin report.Origin) ([]byte, error) {
			run := report.Run{Model: j.Model, Summary: result.Summary, History: result.History, Origin: origin}
			// A driver of agents may have no libxgboost. The page then has no description of the model.
			run.Description, run.Undescribed = describe(result.Model)
			return run.Page()
		})
		return result.Summary, nil
	})
}

func dryRun(s *session, j job.Job) error {
	if len(j.Labels) == 0 && j.LabelLower == "" {
		return fault.Input("--label must name the column to predict")
	}
	s.quiet = true
	return s.run(0, func(ctx context.Context, options ...xgbrun.Option) (any, error) {
		preview, err := xgbrun.DryRun(ctx, j, options...)
		if err != nil {
			return nil, err
		}
		if !s.json {
			s.print(console.Preview(preview))
		}
		for _, w := range preview.Workers {
			if w.Storage == "" && !w.Standby {
				return preview, fault.Input("the rows of rank %d would not fit in its memory; use more hosts or more memory", w.Rank)
			}
		}
		return preview, nil
	})
}

func describeTraining(path string, s job.Summary) string {
	rounds := fmt.Sprintf("%d rounds", s.Rounds)
	if s.BestRound != s.Rounds {
		rounds = fmt.Sprintf("the best %d of %d rounds", s.BestRound, s.Rounds)
	}
	if s.StoppedBy == job.StoppedByMaxTime {
		rounds += " (stopped by --max-time)"
	}
	line := fmt.Sprintf("saved %s: %s on %d rows in %.1f s  %s", path, rounds, s.Rows, s.Seconds["total"], console.Metrics(s.Metrics))
	return strings.TrimSpace(line)
}
