package main

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

// paramValues has the values of each -p, for a command that searches those with several.
type paramValues map[string][]any

// add takes one -p. Commas separate values, unless they are within brackets or the parameter itself is a list.
func (p paramValues) add(key, text string) {
	several := []string{text}
	if !strings.ContainsAny(text, "[({") && !params.TakesList(key) {
		several = strings.Split(text, ",")
	}
	for _, value := range several {
		p[key] = append(p[key], strings.TrimSpace(value))
	}
}

// override removes the parameters that were given as flags from those of a job file. The flags are then parsed again.
func (p paramValues) override(fixed job.Params, searched map[string][]any) {
	overrideParams(fixed, p)
	overrideParams(searched, p)
	clear(p)
}

// divide puts the parameters with one value into fixed, and the others into searched.
func (p paramValues) divide(fixed job.Params, searched *map[string][]any) {
	if *searched == nil {
		*searched = map[string][]any{}
	}
	for key, given := range p {
		if len(given) == 1 {
			fixed[key] = given[0]
		} else {
			(*searched)[key] = given
		}
	}
}

// addSearchFlags adds the flags that cv and tune share, and that train lacks.
func addSearchFlags(flags *pflag.FlagSet, time, gap *string, rings *int) {
	flags.StringVar(time, "time", "", "let the folds roll along the dates, times or numbers in `COL`: each validates on later rows")
	flags.StringVar(gap, "gap", "", "with --time, leave out `D` before each fold's validation rows, such as 7d, 12h or a number")
	flags.Var(countFlag(rings, ""), "rings", "run at most `N` fits side by side (default: as many as the workers' memory allows)")
}
