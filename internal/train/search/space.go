package search

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

const (
	// maxListed is the most values in one parameter's list.
	maxListed = 1000
	// maxMagnitude bounds the ends of a range, and its inverse those of a logarithmic one. Whole numbers up to it are exact.
	maxMagnitude = 1e15
)

var (
	// unsearchable has the parameters that must be the same for all trials.
	unsearchable = []string{"objective", "num_class", "quantile_alpha", "expectile_alpha", "eval_metric", "nthread", "n_jobs", "device"}

	wholeParams = strings.Fields(`lambdarank_num_pair_per_sample max_bin max_cached_hist_node max_cat_threshold
		max_cat_to_onehot max_depth max_leaves num_parallel_tree seed verbosity`)

	// textParams has the parameters that are not a number, and so have no range.
	textParams = strings.Fields(`aft_loss_distribution booster disable_default_eval_metric grow_policy interaction_constraints
		lambdarank_normalization lambdarank_pair_method lambdarank_score_normalization lambdarank_unbiased
		monotone_constraints multi_strategy ndcg_exp_gain normalize_type one_drop sample_type sampling_method tree_method`)
)

// defaultSpace is searched if a job names nothing to search.
var defaultSpace = []Dimension{
	{Name: "alpha", Low: 0.01, High: 10, Log: true},
	{Name: "colsample_bytree", Low: 0.5, High: 1},
	{Name: "eta", Low: 0.01, High: 0.3, Log: true},
	{Name: "lambda", Low: 0.1, High: 100, Log: true},
	{Name: "max_depth", Low: 3, High: 10, Whole: true},
	{Name: "min_child_weight", Low: 1, High: 100, Log: true},
	{Name: "subsample", Low: 0.5, High: 1},
}

// Space is what a study chooses from.
type Space struct {
	// Dimensions is sorted by name.
	Dimensions []Dimension
}

// Dimension is one parameter of a Space, with either a list or a range.
type Dimension struct {
	// Name is the parameter's main name.
	Name string
	// Values is the list, in ascending order if all are numbers. It is empty for a range.
	Values []string
	// Low and High are the ends of the range, and belong to it.
	Low, High  float64
	Log, Whole bool
}

// CheckSearchable refuses a parameter that must be the same for all trials.
func CheckSearchable(name string) error {
	if slices.Contains(unsearchable, name) {
		return fault.Input("parameter %s cannot be searched; give it one value", name)
	}
	return nil
}

// IsRange reports whether a parameter's value is meant as a range. ParseSpace says what is wrong with a malformed one.
func IsRange(text string) bool { return strings.Contains(text, "..") }

// ParseSpace reads a job's Search, whose other parameters are fixed. It reports all problems at once.
func ParseSpace(search map[string][]any, fixed params.Values) (Space, error) {
	isFixed := func(d Dimension) bool {
		_, found := fixed.ByName[d.Name]
		return found
	}
	if len(search) == 0 {
		dimensions := slices.DeleteFunc(slices.Clone(defaultSpace), isFixed)
		if len(dimensions) == 0 {
			return Space{}, fault.Input("nothing is left to search; give a parameter a range or a list, such as max_depth=3..10")
		}
		return Space{dimensions}, nil
	}

	var space Space
	var problems []error
	spelled := map[string]string{} // the name that the job used, by main name
	for _, name := range slices.Sorted(maps.Keys(search)) {
		d, err := parseDimension(name, search[name])
		switch {
		case err != nil:
			problems = append(problems, err)
		case isFixed(d):
			problems = append(problems, fault.Input("parameter %s is both searched and set to %s", name, fixed.ByName[d.Name]))
		case spelled[d.Name] != "":
			problems = append(problems, fault.Input("%s and %s search the same parameter; give only one", spelled[d.Name], name))
		default:
			spelled[d.Name] = name
			space.Dimensions = append(space.Dimensions, d)
		}
	}
	slices.SortFunc(space.Dimensions, func(a, b Dimension) int { return cmp.Compare(a.Name, b.Name) })
	return space, fault.All(problems...)
}

func parseDimension(name string, values []any) (Dimension, error) {
	if err := CheckSearchable(name); err != nil {
		return Dimension{}, err
	}
	if len(values) == 0 || len(values) > maxListed {
		return Dimension{}, fault.Input("parameter %s has %d values to search; give from 1 to %d", name, len(values), maxListed)
	}
	var d Dimension
	for _, value := range values {
		if text, ok := value.(string); ok && IsRange(text) {
			if len(values) > 1 {
				return Dimension{}, fault.Input("parameter %s has the range %s in a list; give either one range or a list", name, text)
			}
			return parseRange(name, text)
		}
		mainName, text, err := parseValue(name, value)
		if err != nil {
			return Dimension{}, err
		}
		d.Name = mainName
		if !slices.Contains(d.Values, text) {
			d.Values = append(d.Values, text)
		}
	}
	if allNumbers(d.Values) {
		slices.SortStableFunc(d.Values, func(a, b string) int { return cmp.Compare(number(a), number(b)) })
	}
	return d, nil
}

// parseValue checks one value as a fixed parameter would be checked, and returns it as text under the main name.
func parseValue(name string, value any) (mainName, text string, err error) {
	parsed, err := params.Parse(job.Params{name: value})
	if err != nil {
		return "", "", err
	}
	for mainName, text := range parsed.ByName {
		return mainName, text, nil
	}
	return "", "", fault.Input("%s=%v changes nothing, so it cannot be searched", name, value)
}

func parseRange(name, text string) (Dimension, error) {
	ends, isLog := strings.CutSuffix(strings.TrimSpace(text), ":log")
	low, high, _ := strings.Cut(ends, "..")
	d := Dimension{Low: number(low), High: number(high), Log: isLog}
	switch {
	case slices.Contains(textParams, name):
		return d, fault.Input("%s=%s: this parameter is not a number, so it has no range; list its values", name, text)
	case math.IsNaN(d.Low) || math.IsNaN(d.High) || strings.Contains(text, "..."):
		return d, fault.Input("%s=%s is not a range such as 3..10 or 0.01..0.3:log", name, text)
	case d.Low >= d.High:
		return d, fault.Input("%s=%s: a range goes from a lower number to a higher one", name, text)
	case d.Log && d.Low <= 0:
		return d, fault.Input("%s=%s: a logarithmic range must start above 0", name, text)
	case max(-d.Low, d.High) > maxMagnitude || d.Log && d.Low < 1/maxMagnitude:
		return d, fault.Input("%s=%s: the ends of a range are limited to %g, and to %g on a logarithmic scale",
			name, text, maxMagnitude, 1/maxMagnitude)
	}
	for _, end := range []float64{d.Low, d.High} {
		mainName, _, err := parseValue(name, end)
		if err != nil {
			return d, err
		}
		d.Name = mainName
		d.Whole = slices.Contains(wholeParams, mainName)
		if d.Whole && end != math.Trunc(end) {
			return d, fault.Input("%s=%s: this parameter takes only whole numbers", name, text)
		}
	}
	return d, nil
}

// Describe returns each parameter's values, or its range, as ParseSpace reads them.
func (s Space) Describe() map[string][]string {
	described := map[string][]string{}
	for _, d := range s.Dimensions {
		switch {
		case len(d.Values) > 0:
			described[d.Name] = slices.Clone(d.Values)
		case d.Log:
			described[d.Name] = []string{numberText(d.Low) + ".." + numberText(d.High) + ":log"}
		default:
			described[d.Name] = []string{numberText(d.Low) + ".." + numberText(d.High)}
		}
	}
	return described
}

// Extremes returns a few sets of parameters that together have both ends of each range, and each listed value.
// The first has all the lowest numbers, and the last all the highest.
func (s Space) Extremes() []map[string]string {
	count := 1
	for _, d := range s.Dimensions {
		count = max(count, len(d.extremes()))
	}
	sets := make([]map[string]string, count)
	for i := range sets {
		sets[i] = map[string]string{}
		for _, d := range s.Dimensions {
			values := d.extremes()
			sets[i][d.Name] = values[min(i, len(values)-1)]
		}
	}
	return sets
}

func (d Dimension) extremes() []string {
	if len(d.Values) > 0 {
		return d.Values
	}
	return []string{numberText(d.Low), numberText(d.High)}
}

// number returns NaN for text that is not a number.
func number(text string) float64 {
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil {
		return math.NaN()
	}
	return value
}

func allNumbers(texts []string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return math.IsNaN(number(text)) })
}

// numberText has no exponent, which the library's integer parameters refuse.
func numberText(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
