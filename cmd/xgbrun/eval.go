package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/internal/cli/console"
	"github.com/xgbrun/xgbrun/internal/cli/report"
	"github.com/xgbrun/xgbrun/job"
)

func evalCommand(p *process) *cobra.Command {
	var j job.EvalJob
	s := session{process: p}
	var page string
	cmd := &cobra.Command{
		Use:   "eval --model M --data PATH",
		Short: "Judge a model, or compare two",
		Long: `Judge any XGBoost model on data with labels, as a whole and by segment, or compare it with another on the same rows.
--metric takes all metrics of train, and also accuracy, precision, recall and f1 (each with an optional @THRESHOLD),
threshold-for-precision@P, recall-at-precision@P, threshold-for-recall@R, precision-at-recall@R,
average-precision, brier, ece, r2, bias, coverage and interval-coverage.`,
		Example: "  xgbrun eval --model model.ubj --data flights/valid --by origin --report eval.html\n" +
			"  xgbrun eval --model new.ubj --against old.ubj --data flights/valid --metric auc --metric recall-at-precision@0.8",
		Args: noArguments,
		RunE: func(*cobra.Command, []string) error { return evaluate(&s, j, page) },
	}
	flags := cmd.Flags()
	flags.StringVar(&j.Model, "model", "", "judge the model in `FILE`")
	flags.StringArrayVar(&j.Data.Paths, "data", nil, "judge it on the file, folder, glob or table at `PATH`; repeatable")
	flags.StringArrayVar(&j.Labels, "label", nil, "compare with the column `COL`; once for each target (default: as in training)")
	flags.StringArrayVar(&j.Metrics, "metric", nil, "compute the metric `NAME`; repeatable (default: the usual ones for the objective)")
	flags.Var(funcFlag{set: func(text string) error {
		threshold, err := strconv.ParseFloat(text, 64)
		j.Threshold = &threshold
		return err
	}}, "threshold", "take rows with a score of at least `T` as positive (default: the class that predict gives)")
	flags.StringArrayVar(&j.By, "by", nil, "also judge the rows with each value of `COL`; repeatable")
	flags.StringVar(&j.Against, "against", "", "compare with the model in `FILE`, with a 95% interval for each difference")
	flags.Int64Var(&j.Seed, "seed", 0, "draw the resamples of --against, and the samples of --report, by `N`")
	flags.StringVar(&page, "report", "", "save a page with curves, segments and SHAP values as `OUT`, ending in .html")
	flags.StringVar(&j.Weight, "weight", "", "weight rows by `COL`")
	flags.StringVar(&j.Group, "group", "", "rank within the queries that `COL` tells apart")
	flags.StringVar(&j.LabelLower, "label-lower", "", "survival: the event came at or after the time in `COL`")
	flags.StringVar(&j.LabelUpper, "label-upper", "", "survival: the event came by the time in `COL`, which is inf if it was not seen")
	flags.StringVar(&j.Positive, "positive", "", "a model from another program gives the probability of `CLASS`")
	flags.StringArrayVar(&j.Classes, "class", nil, "a model from another program has the class `NAME`; once for each, in its order")
	flags.StringArrayVar(&j.BaseMargin, "base-margin", nil, "start from the margin in `COL` (default: as in training)")
	flags.StringVar((*string)(&j.Rounds), "rounds", "",
		"score with the first `N` rounds, a range such as 11..20, the best or all (default all)")
	flags.StringVar((*string)(&j.AgainstRounds), "against-rounds", "",
		"score --against with `N` rounds, the best or all (default: --rounds)")
	flags.BoolVar(&j.ByPosition, "by-position", false, "take the columns without a role, in their order, as the features")
	flags.StringArrayVar(&j.Drop, "drop", nil, "ignore `COL` as the model's weight or group, and under --by-position; repeatable")
	flags.StringArrayVar(&j.Codes, "codes", nil, "`COL` holds the category codes of a model that stores no categories; repeatable")
	addConfigFlag(cmd, &j, func(_ job.EvalJob, given func(string) bool) {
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

func evaluate(s *session, j job.EvalJob, page string) error {
	if err := s.findRank(j.Cluster); err != nil {
		return err
	}
	j.Details = j.Details || page != ""
	return s.run(0, func(ctx context.Context, options ...xgbrun.Option) (any, error) {
		if err := s.checkReport(ctx, page); err != nil {
			return nil, err
		}
		result, err := xgbrun.Evaluate(ctx, j, options...)
		if err != nil {
			return nil, err
		}
		s.say(fmt.Sprintf("judged %s on %d rows in %.1f s", j.Model, result.Rows, result.Summary.Seconds["total"]))
		if !s.json && s.leads() {
			s.print(console.Evaluation(result, j.By))
		}
		s.writeReport(ctx, page, func(origin report.Origin) ([]byte, error) {
			return report.Evaluation{Job: j, EvalResult: result, Origin: origin}.Page()
		})
		return result, nil
	})
}
