package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/internal/cli/console"
	"github.com/xgbrun/xgbrun/job"
)

// cvFile is a job file as cv reads it: that of tune works too.
type cvFile struct {
	job.CVJob
	Trials int   `json:"trials"`
	Seed   int64 `json:"seed"`
}

func cvCommand(p *process) *cobra.Command {
	var file cvFile
	j := &file.CVJob
	s := session{process: p}
	values := paramValues{}
	cmd := &cobra.Command{
		Use:   "cv --data PATH --label COL",
		Short: "Cross-validate, and compare a grid of parameters",
		Long: `Cross-validate, with folds that are stratified by class, keep each --group or --split-by value whole, or roll along --time.
A parameter with several values, repeated or with commas, is searched. The files are read only once. For ranges, see tune.`,
		Example: "  xgbrun cv --data sales.csv --label churned --folds 5 -p max_depth=4,6,8 -p eta=0.1,0.3 --rounds 200\n" +
			"  xgbrun cv --data sales.csv --label churned --time day --gap 7d",
		Args: noArguments,
		RunE: func(*cobra.Command, []string) error {
			if file.Seed != 0 {
				s.stderr.printf("warning: cv ignores the key seed, which picks the trials of tune; XGBoost's belongs under params\n")
			}
			if err := values.divide(j.Params, &j.Search); err != nil {
				return err
			}
			return crossValidate(&s, *j)
		},
	}
	flags := cmd.Flags()
	addJobFlags(flags, &j.Job, values.add)
	flags.Var(countFlag(&j.Folds, fmt.Sprint(job.DefaultFolds)), "folds", "make `K` folds")
	addSearchFlags(flags, &j.Time, &j.Gap, &j.Rings)
	addConfigFlag(cmd, &file, func(_ cvFile, given func(string) bool) {
		// Ignore the keys that only train and tune have, so that their job files work here too.
		j.Valid, j.ValidFraction, j.Model, j.Checkpoint = nil, 0, "", ""
		j.MaxTime, j.CheckpointEvery, j.ValidWhere = 0, 0, ""
		values.override(j.Params, j.Search)
		overrideSetting(&j.Job, given)
	})
	addSettingFlags(flags, &j.Job)
	s.addFlags(flags, true)
	return cmd
}

func crossValidate(s *session, j job.CVJob) error {
	s.display.Fits = cmp.Or(j.Folds, job.DefaultFolds)
	for _, key := range slices.Sorted(maps.Keys(j.Search)) {
		if err := refuseRange("cv tries only lists of values", key, j.Search[key]...); err != nil {
			return err
		}
		s.display.Fits *= len(j.Search[key])
	}
	rounds := cmp.Or(j.Rounds, job.DefaultRounds)
	return s.run(rounds, func(ctx context.Context, options ...xgbrun.Option) (any, error) {
		result, err := xgbrun.CV(ctx, j, options...)
		if err != nil {
			return nil, err
		}
		if !s.json {
			s.print(console.CV(result, rounds))
		}
		return result, nil
	})
}
