package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

func predictCommand(p *process) *cobra.Command {
	var j job.PredictJob
	s := session{process: p}
	cmd := &cobra.Command{
		Use:   "predict --model M --data PATH --out OUT",
		Short: "Score data with a model",
		Long: "Score Parquet, Arrow, CSV or LIBSVM files with any XGBoost model. " +
			"Columns are matched by name, and rows keep their order.",
		Example: "  xgbrun predict --model model.ubj --data flights/valid --keep late --out scores.parquet\n" +
			"  xgbrun predict --model model.ubj --data flights/valid --keep late --out scores/ --partition-by origin",
		Args: noArguments,
		RunE: func(*cobra.Command, []string) error {
			if j.Out == "" {
				return fault.Input("--out must name a file, or a folder with a slash at its end")
			}
			if err := s.findRank(j.Cluster); err != nil {
				return err
			}
			return s.run(0, func(ctx context.Context, options ...xgbrun.Option) (any, error) {
				result, err := xgbrun.Predict(ctx, j, options...)
				if err != nil {
					return nil, err
				}
				s.saved = "the predictions are saved as " + j.Out
				s.say(fmt.Sprintf("saved %s: %d rows in %.1f s", j.Out, result.Summary.Rows, result.Summary.Seconds["total"]))
				return result.Summary, nil
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&j.Model, "model", "", "use the model in `FILE`")
	flags.StringArrayVar(&j.Data.Paths, "data", nil, "score the file, folder or glob at `PATH`; repeatable")
	flags.StringVar(&j.Out, "out", "",
		"save the results as `OUT`, ending in .parquet, .arrow or .csv, or in / for a folder of Parquet files")
	flags.StringArrayVar(&j.PartitionBy, "partition-by", nil, "divide the folder OUT into one for each value of `COL`; repeatable")
	flags.StringArrayVar(&j.Keep, "keep", nil, "copy the input column `COL`; repeatable")
	flags.StringVar((*string)(&j.Output), "output", string(job.OutputValue),
		"compute `KIND`: value, margin, class, contribs, approx_contribs, interactions, approx_interactions or leaf")
	flags.StringArrayVar(&j.BaseMargin, "base-margin", nil, "start from the margin in `COL` (default: as in training)")
	flags.StringVar((*string)(&j.Rounds), "rounds", "",
		"score with the first `N` rounds, a range such as 11..20, the best or all (default all)")
	flags.BoolVar(&j.ByPosition, "by-position", false, "take the columns in their order as the features, except those in --keep")
	flags.StringArrayVar(&j.Codes, "codes", nil, "`COL` holds the category codes of a model that stores no categories; repeatable")
	addConfigFlag(cmd, &j, func(_ job.PredictJob, given func(string) bool) {
		overrideVersions(j.TableVersions, given)
		overrideMissing(&j.Text, given)
		overrideWorkers(&j.Cluster, given)
	})
	addSelectionFlags(flags, &j.Where, &j.AsOf, &j.AllowMissingColumns)
	addInputFlags(flags, &j.Text, &j.Missing, &j.PlainFiles)
	addPlacementFlags(flags, &j.Cluster)
	addDataFlags(flags, &j.Cluster)
	s.addRankFlags(flags)
	s.addFlags(flags, true)
	return cmd
}
