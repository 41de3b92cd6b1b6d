package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/internal/cli/console"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

func cvCommand(p *process) *cobra.Command {
	var j job.CVJob
	s := session{process: p, folds: true}
	values := map[string][]any{} // of each -p
	cmd := &cobra.Command{
		Use:   "cv --data PATH --label COL",
		Short: "Cross-validate, and search among parameters",
		Long: `Cross-validate, with folds that are stratified by class, or that keep each --group or --split-by value whole.
A parameter with several values, repeated or with commas, is searched. The files are read only once.`,
		Example: "  xgbrun cv --data sales.csv --label churned --folds 5 -p max_depth=4,6,8 -p eta=0.1,0.3 --rounds 200",
		Args:    noArguments,
		RunE: func(*cobra.Command, []string) error {
			for key, given := range values {
				switch {
				case len(given) == 1:
					j.Params[key] = given[0]
				case j.Search == nil:
					j.Search = map[string][]any{key: given}
				default:
					j.Search[key] = given
				}
			}
			return s.run(cmp.Or(j.Rounds, job.DefaultRounds), func(ctx context.Context, options ...xgbrun.Option) (any, error) {
				result, err := xgbrun.CV(ctx, j, options...)
				if err != nil {
					return nil, err
				}
				if !s.json {
					s.print(console.CV(result, cmp.Or(j.Rounds, job.DefaultRounds)))
				}
				return result, nil
			})
		},
	}
	flags := cmd.Flags()
	addJobFlags(flags, &j.Job, func(key, text string) {
		several := []string{text}
		if !strings.ContainsAny(text, "[({") && !params.TakesList(key) { // Commas within brackets belong to one value, which is a list.
			several = strings.Split(text, ",")
		}
		for _, value := range several {
			values[key] = append(values[key], strings.TrimSpace(value))
		}
	})
	flags.Var(countFlag(&j.Folds, fmt.Sprint(job.DefaultFolds)), "folds", "make `K` folds")
	addConfigFlag(cmd, &j, func(_ job.CVJob, given func(string) bool) {
		// Ignore the keys that only train has, so that its job file works here too.
		j.Valid, j.ValidFraction, j.Model, j.Checkpoint = nil, 0, "", ""
		j.MaxTime, j.CheckpointEvery, j.ValidWhere = 0, 0, ""
		overrideParams(j.Params, values)
		overrideParams(j.Search, values)
		clear(values)
		overrideVersions(j.TableVersions, given)
		overrideMissing(&j.Text, given)
		overrideWorkers(&j.Cluster, given)
	})
	addSelectionFlags(flags, &j.Where, &j.AsOf, &j.AllowMissingColumns)
	addInputFlags(flags, &j.Text, &j.Missing, &j.PlainFiles)
	addPlacementFlags(flags, &j.Cluster)
	addDataFlags(flags, &j.Cluster)
	addMemoryFlags(flags, &j.Cluster)
	s.addFlags(flags, true)
	return cmd
}
