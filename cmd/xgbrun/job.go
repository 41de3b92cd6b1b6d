package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// addJobFlags adds the flags that train, cv and tune share. param is called for each -p other than eval_metric.
func addJobFlags(flags *pflag.FlagSet, j *job.Job, param func(key, value string)) {
	flags.StringArrayVar(&j.Data.Paths, "data", nil, "train on the file, folder, glob or table at `PATH`, which may be a URL; repeatable")
	flags.StringArrayVar(&j.Labels, "label", nil, "predict the column `COL`; repeat it for several targets")
	flags.Var(countFlag(&j.Rounds, fmt.Sprint(job.DefaultRounds)), "rounds", "boost `N` rounds")
	flags.VarP(funcFlag{set: func(text string) error {
		key, value, ok := strings.Cut(text, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if !ok || key == "" {
			return errors.New("it must have the form KEY=VALUE")
		}
		if j.Params == nil {
			j.Params = job.Params{}
		}
		if key == "eval_metric" {
			// Flags add to each other, but replace a job file's metrics, which are not of the type []string.
			earlier, _ := j.Params[key].([]string)
			j.Params[key] = append(earlier, value)
		} else {
			param(key, value)
		}
		return nil
	}}, "param", "p", "set the XGBoost parameter `KEY=VALUE`; repeatable, also for eval_metric")
	flags.IntVar(&j.EarlyStopping, "early-stopping", 0, "stop when the last metric of the last set has not improved for `N` rounds")
	flags.Float64Var(&j.MinDelta, "min-delta", 0, "for early stopping, count only an improvement of more than `D`")
	flags.BoolVar(&j.TrainMetrics, "train-metrics", false, "compute the metrics on the training rows too, as the set train")
	flags.StringVar((*string)(&j.EtaSchedule), "eta-schedule", "", "multiply eta in each round by `SCHEDULE`: exponential:factor=F, "+
		"step:factor=F,every=N, linear:rounds=N,to=F, cosine:rounds=N,to=F, or a list F,F,F")
	flags.StringVar((*string)(&j.ClassWeight), "class-weight", "", "weight rows by their class; the `KIND` balanced evens the classes out")
	flags.Var(featureWeightFlag(j), "feature-weight", "by `COL=W`, have colsample_* draw a feature with the weight W and not 1; repeatable")
	flags.StringVar(&j.Positive, "positive", "", "of two classes, predict the probability of `CLASS` (default: the second in sorted order)")
	flags.StringVar(&j.Weight, "weight", "", "weight rows by `COL`")
	flags.StringVar(&j.Group, "group", "", "rank within the queries that `COL` tells apart")
	flags.StringVar(&j.SplitBy, "split-by", "", "hold out rows with the same `COL` together")
	flags.StringArrayVar(&j.Features, "features", nil, "take only `COL` as a feature: a name, a glob, or @FILE of those; repeatable")
	flags.StringArrayVar(&j.Drop, "drop", nil, "ignore `COL`: a name, a glob, or @FILE of those; repeatable")
	flags.StringArrayVar(&j.Categorical, "categorical", nil, "take the values in `COL` as categories, or as classes; repeatable")
	flags.StringArrayVar(&j.BaseMargin, "base-margin", nil, "start from the margin in `COL`; once for each output")
	flags.StringVar(&j.LabelLower, "label-lower", "", "survival: the event came at or after the time in `COL`")
	flags.StringVar(&j.LabelUpper, "label-upper", "", "survival: the event came by the time in `COL`, which is inf if it was not seen")
	flags.StringVar(&j.InitModel, "init-model", "", "add the rounds to the model in `FILE`")
	flags.StringVar((*string)(&j.Sketch), "sketch", string(job.SketchGlobal),
		"find bins, gradients and samples by `KIND`: global (the same for any split) or library (as Python's xgboost)")
}

// featureWeightFlag is the flag for COL=W. A column's name may have an equals sign of its own.
func featureWeightFlag(j *job.Job) funcFlag {
	return funcFlag{set: func(text string) error {
		separator := strings.LastIndex(text, "=")
		weight, err := strconv.ParseFloat(strings.TrimSpace(text[separator+1:]), 64)
		if separator < 1 || err != nil {
			return errors.New("it must have the form COL=NUMBER")
		}
		if j.FeatureWeights == nil {
			j.FeatureWeights = map[string]float64{}
		}
		j.FeatureWeights[text[:separator]] = weight
		return nil
	}}
}

// addModelFlags adds the flags of a command that saves a model: what that is validated on, and where it goes. page is the report's path.
func addModelFlags(flags *pflag.FlagSet, j *job.Job, page *string) {
	flags.Var(funcFlag{set: func(text string) error {
		j.Valid = addValid(j.Valid, text)
		return nil
	}}, "valid", "evaluate on `[NAME=]PATH` after each round; repeatable")
	flags.Float64Var(&j.ValidFraction, "valid-fraction", 0, "evaluate on a `PART` of the rows, such as 0.2, and train on the rest")
	flags.StringVar(&j.ValidWhere, "valid-where", "", "evaluate on the rows that satisfy `EXPR`, a SQL predicate, and train on the rest")
	flags.StringVar(&j.Model, "model", "", "save the model as `OUT`, ending in .ubj or .json")
	flags.StringVar(page, "report", "", "save a page about the run as `OUT`, ending in .html")
	flags.StringVar(&j.Checkpoint, "checkpoint", "", "keep checkpoints in `DIR`; the same command resumes from them")
	flags.DurationVar((*time.Duration)(&j.CheckpointEvery), "checkpoint-every", time.Duration(job.DefaultCheckpointEvery),
		"write a checkpoint at least this often")
}

// overrideValidation removes a job file's validation sets if a flag names others, and reports whether one does.
func overrideValidation(j *job.Job, given func(flag string) bool) bool {
	overridden := given("valid") || given("valid-fraction") || given("valid-where")
	if overridden {
		j.Valid, j.ValidFraction, j.ValidWhere = nil, 0, ""
	}
	return overridden
}

// addSettingFlags adds the flags that say which rows a job trains on, how they are read, and where it runs.
func addSettingFlags(flags *pflag.FlagSet, j *job.Job) {
	addSelectionFlags(flags, &j.Where, &j.AsOf, &j.AllowMissingColumns)
	addInputFlags(flags, &j.Text, &j.Missing, &j.PlainFiles)
	addPlacementFlags(flags, &j.Cluster)
	addDataFlags(flags, &j.Cluster)
	addMemoryFlags(flags, &j.Cluster)
}

// overrideSetting removes from a job file what the flags of addSettingFlags replace.
func overrideSetting(j *job.Job, given func(flag string) bool) {
	overrideVersions(j.TableVersions, given)
	overrideMissing(&j.Text, given)
	overrideWorkers(&j.Cluster, given)
}

// addInputFlags adds the flags that say how data is read.
func addInputFlags(flags *pflag.FlagSet, f *job.TextFormat, missing *[]string, plainFiles *bool) {
	flags.StringArrayVar(missing, "missing", nil, "`VALUE`, such as -999, means missing, as null and NaN do; repeatable")
	flags.BoolVar(plainFiles, "plain-files", false, "read all files of a Delta, Iceberg or Hudi table, also those that it has dropped")
	flags.BoolVar(&f.OneBased, "one-based", false, "LIBSVM: indexes count from 1, so index 1 is the feature f0")
	flags.StringVar(&f.Delimiter, "delimiter", "", "CSV: cells are separated by `CHAR`, or tab (default: the one that gives even rows)")
	flags.StringVar(&f.Decimal, "decimal", "", "CSV: `CHAR` is the decimal mark, . or ,")
	flags.StringVar(&f.Thousands, "thousands", "", "CSV: `CHAR` may stand between thousands")
	flags.StringVar(&f.Encoding, "encoding", "", "CSV: the text is in `NAME`, such as windows-1252 (default: UTF-8)")
	flags.IntVar(&f.SkipRows, "skip-rows", 0, "CSV: skip `N` lines above the header")
	flags.VarPF(funcFlag{kind: "bool", set: func(text string) error {
		named, err := strconv.ParseBool(text)
		f.Header = &named
		return err
	}}, "header", "", "CSV: the first row has names; with --header=false the columns are f0, f1 and so on").NoOptDefVal = "true"
	flags.StringArrayVar(&f.Literal, "literal", nil, "CSV: a cell of `TEXT`, such as NA, is not missing; repeatable")
}

// addSelectionFlags adds the flags that say which rows of the data count.
func addSelectionFlags(flags *pflag.FlagSet, where, asOf *string, allowMissingColumns *bool) {
	flags.StringVar(where, "where", "", "read only the rows that satisfy `EXPR`, a SQL predicate such as \"day >= '2024-01-01'\"")
	flags.StringVar(asOf, "as-of", "", "read a Delta or Iceberg table as it was at `VERSION`, a snapshot id or a time (default: as it is)")
	flags.BoolVar(allowMissingColumns, "allow-missing-columns", false, "a column that some files lack is missing in their rows")
}

// overrideVersions lets --as-of replace the versions of single tables in a job file.
func overrideVersions(versions map[string]string, given func(flag string) bool) {
	if given("as-of") {
		clear(versions)
	}
}

// overrideMissing lets --missing replace a job file's values under the key text, as it does those under the key missing.
func overrideMissing(f *job.TextFormat, given func(flag string) bool) {
	if given("missing") {
		f.Missing = nil
	}
}

// noArguments is cobra.NoArgs for a command that takes paths in flags, where the shell is the usual cause of arguments.
func noArguments(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if _, err := os.Stat(args[0]); err != nil {
		return fmt.Errorf("unexpected argument %s; every value follows its flag, and a switch takes one as in --header=false",
			fault.Quoted(args))
	}
	return fmt.Errorf("unexpected argument %s; if the shell has expanded a glob, put that in quotes, as in --data 'sales/*.parquet'; "+
		"or else repeat the flag for each path", fault.Quoted(args))
}

var namedSet = regexp.MustCompile(`^([\pL\pN_.-]+)=(.+)$`)

// addValid adds the value of a --valid flag, which is PATH or NAME=PATH, to the sets. If a folder such as year=2024
// exists, it is taken as a path and not as a name.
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
