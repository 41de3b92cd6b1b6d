package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/search"
	"github.com/xgbrun/xgbrun/job"
)

// brackets open a value that is a list or a map.
const brackets = "[({"

// paramValues has the values of each -p, for a command that searches those with several.
type paramValues map[string][]any

// add takes one -p. Commas separate values, unless they are within brackets or the parameter itself is a list.
func (p paramValues) add(key, text string) {
	several := []string{text}
	if !strings.ContainsAny(text, brackets) && !params.TakesList(key) {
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

// divide adds the values to the parameters of a job. Those with several values or a range end up in searched,
// and the others in fixed. A job file may have a range among the fixed ones, as -p does.
func (p paramValues) divide(fixed job.Params, searched *map[string][]any) error {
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
	for _, key := range slices.Sorted(maps.Keys(fixed)) {
		if !isRange(fixed[key]) {
			continue
		}
		if _, twice := (*searched)[key]; twice {
			return fault.Input("parameter %s is searched under both params and search; give only one", key)
		}
		(*searched)[key] = []any{fixed[key]}
		delete(fixed, key)
	}
	return nil
}

// isRange reports whether a parameter's value is a range. Within the brackets of a constraint, a column may be called a..b.
func isRange(value any) bool {
	text, _ := value.(string)
	return search.IsRange(text) && !strings.ContainsAny(text, brackets)
}

// refuseRange returns an error if one of a parameter's values is a range. takes says what the command takes instead.
func refuseRange(takes, key string, values ...any) error {
	if i := slices.IndexFunc(values, isRange); i >= 0 {
		return fault.Input("%s=%s is a range, and %s; xgbrun tune searches ranges", key, values[i], takes)
	}
	return nil
}

// twoNumbers matches how other tools write a range: 3-10, 3:10, (3, 10), or a job file's list as fmt prints it.
var twoNumbers = regexp.MustCompile(`^[[(]?([\d.]+)[-:, ]+([\d.]+)[])]?$`)

// refuseMisspeltRanges explains the form of a range, where libxgboost would only say that a value is no number.
func refuseMisspeltRanges(fixed job.Params) error {
	for _, key := range slices.Sorted(maps.Keys(fixed)) {
		ends := twoNumbers.FindStringSubmatch(fmt.Sprint(fixed[key]))
		if ends != nil && !params.TakesList(key) && key != "base_score" {
			return fault.Input("parameter %[1]s takes one number; to search a range, write -p %[1]s=%[2]s..%[3]s, "+
				"and to try just those two, -p %[1]s=%[2]s,%[3]s or a list under the key search", key, ends[1], ends[2])
		}
	}
	return nil
}

// addSearchFlags adds the flags that cv and tune share, and that train lacks.
func addSearchFlags(flags *pflag.FlagSet, time, gap *string, rings *int) {
	flags.StringVar(time, "time", "", "let the folds roll along the dates, times or numbers in `COL`: each validates on later rows")
	flags.StringVar(gap, "gap", "", "with --time, leave out `D` before each fold's validation rows, such as 7d, 12h or a number")
	flags.Var(countFlag(rings, ""), "rings",
		"run at most `N` fits side by side, each on its own copy of the rows (default: 1 for cv, and for tune as memory allows)")
}
