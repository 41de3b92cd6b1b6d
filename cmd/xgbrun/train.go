package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/internal/console"
	"github.com/xgbrun/xgbrun/job"
)

func trainCommand() *cobra.Command {
	j := job.Job{Params: job.Params{}}
	var s session
	cmd := &cobra.Command{
		Use:   "train --data PATH --label COL --model OUT",
		Short: "Train a model",
		Long:  "Train a model on Parquet or Arrow files. Every column without a role is a feature, and text is categorical.",
		Example: `  xgbrun train --data flights/train --valid flights/valid --label late \
      -p objective=binary:logistic -p eval_metric=auc --workers 3 --model model.ubj`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if err := s.findRank(j.Cluster); err != nil {
				return err
			}
			var result *xgbrun.Result
			err := s.run(cmp.Or(j.Rounds, job.DefaultRounds), func(ctx context.Context, options ...xgbrun.Option) (err error) {
				result, err = xgbrun.Train(ctx, j, options...)
				return err
			})
			if err == nil && s.leads() {
				fmt.Fprintln(os.Stderr, describeTraining(j.Model, result.Summary))
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&j.Data.Paths, "data", nil, "train on the file, folder or glob at `PATH`; repeatable")
	flags.StringArrayVar(&j.Labels, "label", nil, "predict the column `COL`; repeat it for several targets")
	flags.Var(parsed{set: func(path string) error {
		if j.Model = path; path == "" {
			return errors.New("it must name a file")
		}
		return nil
	}}, "model", "save the model as `OUT`, ending in .ubj or .json")
	flags.Var(parsed{set: func(text string) error {
		j.Valid = addValid(j.Valid, text)
		return nil
	}}, "valid", "evaluate on `[NAME=]PATH` after each round; repeatable")
	flags.Var(count(&j.Rounds, fmt.Sprint(job.DefaultRounds)), "rounds", "boost `N` rounds")
	flags.VarP(parsed{set: func(text string) error { return addParam(j.Params, text) }}, "param", "p", "set the XGBoost parameter `KEY=VALUE`; repeatable, also for eval_metric")
	flags.IntVar(&j.EarlyStopping, "early-stopping", 0, "stop when the last metric of the last set has not improved for `N` rounds")
	flags.StringVar(&j.Weight, "weight", "", "weight rows by `COL`")
	flags.StringVar(&j.Group, "group", "", "rank within the queries that `COL` tells apart")
	flags.StringArrayVar(&j.Drop, "drop", nil, "ignore `COL`; repeatable")
	flags.StringArrayVar(&j.Categorical, "categorical", nil, "take the numbers in `COL` as categories; repeatable")
	flags.StringArrayVar(&j.BaseMargin, "base-margin", nil, "start from the margin in `COL`; once for each output")
	flags.StringVar(&j.LabelLower, "label-lower", "", "survival: the event came at or after the time in `COL`")
	flags.StringVar(&j.LabelUpper, "label-upper", "", "survival: the event came by the time in `COL`, which is inf if it was not seen")
	flags.StringVar(&j.InitModel, "init-model", "", "add the rounds to the model in `FILE`")
	flags.StringVar((*string)(&j.Sketch), "sketch", string(job.SketchGlobal), "find bins by `KIND`: global (the same for any split) or library (as Python's xgboost)")
	flags.StringVar(&j.Checkpoint, "checkpoint", "", "keep checkpoints in `DIR`; the same command resumes from them")
	addPlacementFlags(flags, &j.Cluster)
	addDataFlags(flags, &j.Cluster)
	addMemoryFlags(flags, &j.Cluster)
	s.addRankFlags(flags)
	s.addFlags(flags, true)
	require(cmd, "data", "model")
	return cmd
}

func require(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
}

var namedSet = regexp.MustCompile(`^([\pL\pN_.-]+)=(.+)$`)

// addValid adds a path to the set that it names. A path such as year=2024 that exists is only a path.
func addValid(sets []job.Data, text string) []job.Data {
	match := namedSet.FindStringSubmatch(text)
	top, _, _ := strings.Cut(text, "/")
	if _, err := os.Stat(top); match == nil || err == nil {
		return append(sets, job.Data{Paths: []string{text}})
	}
	if i := slices.IndexFunc(sets, func(set job.Data) bool { return set.Name == match[1] }); i >= 0 {
		sets[i].Paths = append(sets[i].Paths, match[2])
		return sets
	}
	return append(sets, job.Data{Name: match[1], Paths: []string{match[2]}})
}

func addParam(params job.Params, text string) error {
	key, value, ok := strings.Cut(text, "=")
	switch key, value = strings.TrimSpace(key), strings.TrimSpace(value); {
	case !ok || key == "":
		return errors.New("it must have the form KEY=VALUE")
	case key == "eval_metric":
		earlier, _ := params[key].([]string)
		params[key] = append(earlier, value)
	default:
		params[key] = value
	}
	return nil
}

func describeTraining(path string, s job.Summary) string {
	rounds := fmt.Sprintf("%d rounds", s.Rounds)
	if s.BestRound != s.Rounds {
		rounds = fmt.Sprintf("the best %d of %d rounds", s.BestRound, s.Rounds)
	}
	return strings.TrimSpace(fmt.Sprintf("saved %s: %s on %d rows in %.1f s  %s", path, rounds, s.Rows, s.Seconds["total"], console.Metrics(s.Metrics)))
}
