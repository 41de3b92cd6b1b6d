package evaluation

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/job"
)

// definition says which models a kind of metric is for, and how it is written.
type definition struct {
	suits    func(Model) bool
	argument argument
	// ordinal says that only the order of the scores counts, so that models on different scales can be compared.
	ordinal bool
	// binaryLabels says that the labels must be between 0 and 1, unless they are classes. Package objective knows that of XGBoost's own.
	binaryLabels bool
	better       direction
}

// direction says which values of a metric are the better ones.
type direction int

const (
	asInTraining direction = iota
	lower
	higher
	neither // as with a threshold
)

// argument is what may follow the @ in a metric's name. The zero value allows nothing.
type argument struct {
	describe, example string
	required          bool
	valid             func(float64) bool
}

var (
	aThreshold = argument{describe: "a threshold", example: "0.3", valid: func(v float64) bool { return math.Abs(v) <= math.MaxFloat32 }}
	aShare     = argument{describe: "a number from 0 to 1", example: "0.9", required: true, valid: isShare}
	aLevel     = argument{describe: "one of the model's quantiles", example: "0.9", valid: isShare}
	aPower     = argument{describe: "a power between 1 and 2", example: "1.5", valid: func(v float64) bool { return v > 1 && v < 2 }}
	aCutOff    = argument{describe: "a number of rows", example: "10", valid: func(v float64) bool { return v >= 1 && v <= math.MaxInt32 }}
)

func isShare(v float64) bool { return v >= 0 && v <= 1 }

// These say which models a metric suits.

func scoresEachTarget(m Model) bool {
	return m.Scale != ClassShares && m.Scale != Hazard && m.Scale != LogTime && m.Outputs == m.Targets
}
func hasOneScore(m Model) bool      { return scoresEachTarget(m) && m.Outputs == 1 }
func hasManyClasses(m Model) bool   { return m.Scale == ClassShares }
func mayClassify(m Model) bool      { return scoresEachTarget(m) || hasManyClasses(m) }
func hasProbabilities(m Model) bool { return m.Scale == Probability || hasManyClasses(m) }
func hasQuantiles(m Model) bool     { return m.Params.Objective() == "reg:quantileerror" }
func hasInterval(m Model) bool      { return hasQuantiles(m) && len(m.Levels) > 1 }
func hasExpectiles(m Model) bool    { return m.Params.Objective() == "reg:expectileerror" }
func hasHazards(m Model) bool       { return m.Scale == Hazard }
func hasLogTimes(m Model) bool      { return m.Scale == LogTime }

// definitions has every kind of metric.
var definitions = map[string]definition{
	"rmse":                         {suits: scoresEachTarget},
	"rmsle":                        {suits: scoresEachTarget},
	"mae":                          {suits: scoresEachTarget},
	"mape":                         {suits: scoresEachTarget},
	"mphe":                         {suits: scoresEachTarget},
	"logloss":                      {suits: scoresEachTarget},
	"error":                        {suits: scoresEachTarget, argument: aThreshold},
	"poisson-nloglik":              {suits: scoresEachTarget},
	"gamma-deviance":               {suits: scoresEachTarget},
	"gamma-nloglik":                {suits: scoresEachTarget},
	"tweedie-nloglik":              {suits: scoresEachTarget, argument: aPower},
	"merror":                       {suits: hasManyClasses},
	"mlogloss":                     {suits: hasManyClasses},
	"quantile":                     {suits: hasQuantiles},
	"expectile":                    {suits: hasExpectiles},
	"cox-nloglik":                  {suits: hasHazards},
	"aft-nloglik":                  {suits: hasLogTimes},
	"interval-regression-accuracy": {suits: hasLogTimes},
	"auc":                          {suits: mayClassify, ordinal: true},
	"aucpr":                        {suits: mayClassify, ordinal: true},
	"ams":                          {suits: hasOneScore, ordinal: true, argument: aShare},
	"ndcg":                         {suits: hasOneScore, ordinal: true, argument: aCutOff},
	"map":                          {suits: hasOneScore, ordinal: true, argument: aCutOff},
	"pre":                          {suits: hasOneScore, ordinal: true, argument: aCutOff},

	"accuracy":                {suits: mayClassify, binaryLabels: true, better: higher, argument: aThreshold},
	"precision":               {suits: mayClassify, binaryLabels: true, better: higher, argument: aThreshold},
	"recall":                  {suits: mayClassify, binaryLabels: true, better: higher, argument: aThreshold},
	"f1":                      {suits: mayClassify, binaryLabels: true, better: higher, argument: aThreshold},
	"average-precision":       {suits: mayClassify, binaryLabels: true, better: higher, ordinal: true},
	"recall-at-precision":     {suits: hasOneScore, binaryLabels: true, better: higher, ordinal: true, argument: aShare},
	"precision-at-recall":     {suits: hasOneScore, binaryLabels: true, better: higher, ordinal: true, argument: aShare},
	"threshold-for-precision": {suits: hasOneScore, binaryLabels: true, better: neither, argument: aShare},
	"threshold-for-recall":    {suits: hasOneScore, binaryLabels: true, better: neither, argument: aShare},
	"brier":                   {suits: hasProbabilities, better: lower},
	"ece":                     {suits: Model.givesChances, better: lower},
	"r2":                      {suits: scoresEachTarget, better: higher},
	"bias":                    {suits: scoresEachTarget, better: neither},
	"coverage":                {suits: hasQuantiles, better: neither, argument: aLevel},
	"interval-coverage":       {suits: hasInterval, better: neither},
}

// split takes a name such as "ndcg@5-" apart, into "ndcg" and "5".
func split(name string) (kind, argument string, hasArgument bool) {
	return strings.Cut(strings.TrimSuffix(name, "-"), "@")
}

func kindOf(name string) string {
	kind, _, _ := split(name)
	return kind
}

// ranksQueries reports whether a metric is only about the order within each query.
func ranksQueries(name string) bool {
	return slices.Contains([]string{"ndcg", "map", "pre"}, kindOf(name))
}

// decides reports whether a metric compares classes that were given with the true ones.
func decides(name string) bool {
	return slices.Contains([]string{"accuracy", "precision", "recall", "f1"}, kindOf(name))
}

// CheckNames refuses metrics that no model has. It needs no model, so a mistake shows before any worker starts.
func CheckNames(names []string) error {
	var problems []error
	for _, name := range names {
		problems = append(problems, checkName(name))
	}
	return fault.All(problems...)
}

func checkName(name string) error {
	kind, text, given := split(name)
	d, known := definitions[kind]
	if !known || (strings.HasSuffix(name, "-") && !ranksQueries(name)) {
		return fault.Input("there is no metric %q%s", name, hintFor(kind))
	}
	value, err := strconv.ParseFloat(text, 64)
	if err == nil && ranksQueries(name) {
		_, err = strconv.Atoi(text)
	}
	switch a := d.argument; {
	case !given && !a.required:
	case a.valid == nil:
		return fault.Input("the metric %s takes nothing after its name, so %q is none", kind, name)
	case err != nil || !a.valid(value):
		return fault.Input("the metric %q needs %s after an @, as in %s@%s", name, a.describe, kind, a.example)
	}
	return nil
}

// otherNames has the metrics that scikit-learn and others call differently, by that name as hintFor simplifies it.
var otherNames = map[string]string{
	"roc-auc": "auc", "auroc": "auc", "roc-auc-ovr-weighted": "auc", "pr-auc": "aucpr", "auprc": "aucpr", "ap": "average-precision",
	"f1-macro": "f1", "precision-macro": "precision", "recall-macro": "recall", "sensitivity": "recall", "acc": "accuracy",
	"brier-score-loss": "brier", "calibration": "ece", "pinball": "quantile", "mean-pinball-loss": "quantile",
	"mse": "rmse", "mean-squared-error": "rmse", "root-mean-squared-error": "rmse",
	"mean-absolute-error": "mae", "mean-absolute-percentage-error": "mape",
}

// hintFor ends the error for a kind of metric that does not exist.
func hintFor(kind string) string {
	plain := strings.ReplaceAll(strings.ToLower(kind), "_", "-")
	plain = strings.TrimSuffix(strings.TrimPrefix(plain, "neg-"), "-score")
	plain = cmp.Or(otherNames[plain], plain)
	kinds := slices.Sorted(maps.Keys(definitions))
	const shortName = 3 // Two edits turn any such name into another, as mcc into auc.
	hint := fault.DidYouMean(plain, kinds)
	switch {
	case strings.Contains(kind, ","):
		return "; give --metric once for each"
	case strings.HasPrefix(plain, "confusion"):
		return "; a classifier gets its confusion matrix with any metrics"
	case hint != "" && (len(plain) > shortName || slices.Contains(kinds, plain)):
		return hint
	}
	return "; there are " + strings.Join(kinds, ", ")
}

// usualMetrics returns those for a job that names none.
func usualMetrics(m Model) []string {
	decisions := []string{"accuracy", "precision", "recall", "f1"}
	errors := []string{"rmse", "mae", "r2", "bias"}
	switch name := m.Params.Objective(); {
	case name == "reg:logistic":
		return append(errors, "logloss")
	case m.Scale == Probability:
		return slices.Concat([]string{"auc", "aucpr", "logloss", "brier", "ece"}, decisions)
	case m.Scale == Logit:
		return append([]string{"auc", "aucpr"}, decisions...)
	case m.Scale == Decision:
		return decisions
	case m.Scale == ClassShares && m.Outputs > job.MaxConfusionClasses:
		return []string{"mlogloss", "ece", "accuracy"}
	case m.Scale == ClassShares:
		return append([]string{"auc", "mlogloss", "ece"}, decisions...)
	case name == "rank:map":
		return []string{"map@10", "map@32", "pre@10", "ndcg@10"}
	case m.Scale == Relevance:
		return []string{"ndcg@5", "ndcg@10", "ndcg@32"}
	case m.Scale == Hazard:
		return []string{"cox-nloglik"}
	case m.Scale == LogTime:
		return []string{"aft-nloglik", "interval-regression-accuracy"}
	case hasQuantiles(m):
		return []string{"quantile", "coverage", "interval-coverage", "mae"}
	case hasExpectiles(m):
		return []string{"expectile", "rmse"}
	case name == "count:poisson":
		return append([]string{"poisson-nloglik"}, errors...)
	case name == "reg:gamma":
		return append([]string{"gamma-deviance"}, errors...)
	case name == "reg:tweedie":
		return append([]string{fmt.Sprint("tweedie-nloglik@", float32(m.Params.Float("tweedie_variance_power", 1.5)))}, errors...)
	case name == "reg:squaredlogerror":
		return append([]string{"rmsle"}, errors...)
	case name == "reg:pseudohubererror":
		return append([]string{"mphe"}, errors...)
	}
	return errors
}

func (s *Spec) settleMetrics(j job.EvalJob) error {
	m := s.Models[0]
	if err := CheckNames(j.Metrics); err != nil {
		return err
	}
	names := j.Metrics
	if len(names) == 0 {
		usual := usualMetrics(m)
		names = slices.DeleteFunc(slices.Clone(usual), func(name string) bool { return s.checkMetric(name, j) != nil })
		if len(names) == 0 {
			return s.checkMetric(usual[0], j)
		}
	}
	var problems []error
	for _, name := range names {
		problems = append(problems, s.checkMetric(name, j))
		if name != "coverage" || len(m.Levels) < 2 {
			s.addMetric(name)
			continue
		}
		for _, level := range m.Levels {
			s.addMetric(fmt.Sprint("coverage@", level))
		}
	}
	return fault.All(problems...)
}

func (s *Spec) addMetric(name string) {
	if !slices.Contains(s.Metrics, name) {
		s.Metrics = append(s.Metrics, name)
	}
}

// checkMetric refuses a metric that does not suit the models.
func (s *Spec) checkMetric(name string, j job.EvalJob) error {
	kind, text, hasArgument := split(name)
	threshold, _ := argumentOf(name)
	_, notWhole := strconv.Atoi(text)
	d := definitions[kind]
	first := s.Models[0]
	for _, m := range s.Models {
		switch {
		case !d.suits(m):
			return fault.Input("the metric %s does not apply to %s", name, m.describe())
		case m.Scale != first.Scale && !d.ordinal:
			return fault.Input("the scores of %s and %s have different scales, so %s cannot compare them; "+
				"give a --metric of their order, such as auc", first.Params.Objective(), m.Params.Objective(), name)
		case m.Scale == Relevance && ranksQueries(name) && s.Group == "":
			return fault.Input("the metric %s judges a ranking model by its queries, so --group must name their column", name)
		}
	}
	switch {
	case decides(name) && first.Scale == ClassShares && hasArgument:
		return fault.Input("the metric %s takes no threshold for %s, which gives each row its likeliest class", kind, first.describe())
	case decides(name) && first.Scale != ClassShares && !first.isBinary() && !hasArgument && j.Threshold == nil:
		return fault.Input("the metric %s needs a threshold for %s, as in %[1]s@0.5", name, first.describe())
	case decides(name) && first.Scale == Probability && !isShare(float64(threshold)):
		return fault.Input("the metric %s has the threshold %s, but the model's scores are probabilities, from 0 to 1; "+
			"the precision of the first rows is pre, as in pre@10", name, text)
	case decides(name) && first.Scale == Relevance && notWhole == nil && threshold >= 1:
		return fault.Input("the metric %s takes a threshold, not a number of rows; "+
			"give pre@%s for the precision of each query's first rows, or %[1]s.0 for that threshold", name, text)
	case kind == "coverage" && hasArgument && first.levelOf(name) < 0:
		return fault.Input("the metric %s needs one of the model's quantiles, which are %v", name, first.Levels)
	}
	return nil
}

func (m Model) describe() string {
	if m.Outputs > 1 {
		return fmt.Sprintf("a model for %s with %d outputs", m.Params.Objective(), m.Outputs)
	}
	return "a model for " + m.Params.Objective()
}

// levelOf returns the place among the Levels of a metric's argument, or -1. Without an argument it is the first.
func (m Model) levelOf(name string) int {
	if level, given := argumentOf(name); given {
		return slices.Index(m.Levels, level)
	}
	return 0
}

func argumentOf(name string) (value float32, given bool) {
	_, text, given := split(name)
	parsed, _ := strconv.ParseFloat(text, 32) // CheckNames has passed it.
	return float32(parsed), given
}

// isSwept reports whether a metric needs the rows in order. All others follow from sums.
func (s Spec) isSwept(name string) bool {
	return metric.NeedsSweep(name, s.Group != "") || metric.SeeksThreshold(name) || name == "average-precision" || name == "cox-nloglik"
}
