// Package params brings XGBoost's parameters into one form, and refuses those
// under which the library would silently give a wrong answer.
package params

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// Values holds parameters as text, each under its main name rather than an alias.
type Values struct {
	ByName map[string]string
	// Metrics lists the values of eval_metric.
	Metrics []string
}

// Parse converts a job's parameters. If some are refused, it reports them all, and returns the others.
func Parse(given job.Params) (Values, error) {
	p := Values{ByName: map[string]string{}}
	spelled := map[string]string{} // the name that the job used, by main name
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(given)) {
		value, err := asText(given[name])
		if err != nil {
			problems = append(problems, fault.Input("parameter %s: %v", name, err))
			continue
		}
		if name == "eval_metric" {
			p.Metrics = strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(`[]()"', `, r) })
			continue
		}
		canonical := mainName(name)
		if changesNothing(canonical, value) {
			continue
		}
		if value, err = normalize(canonical, value); err != nil {
			problems = append(problems, err)
			continue
		}
		if earlier, ok := p.ByName[canonical]; ok && earlier != value {
			problems = append(problems,
				fault.Input("%s=%s and %s=%s set the same parameter; give only one", spelled[canonical], earlier, name, value))
		}
		p.ByName[canonical] = value
		spelled[canonical] = name
	}
	return p, fault.All(problems...)
}

// normalize checks one parameter, and returns its value as the library is to get it.
func normalize(name, value string) (string, error) {
	if err := checkSupported(name, value); err != nil {
		return "", err
	}
	if !slices.Contains(numberLists, name) {
		return value, nil
	}
	// Without brackets, the library would read the first number, and silently drop or misread the rest.
	fields := listItems(value)
	for i, field := range fields {
		number, err := strconv.ParseFloat(field, 64)
		if err != nil {
			return "", fault.Input("%s=%s is not a number, or a list such as 0.1,0.5,0.9", name, value)
		}
		if !json.Valid([]byte(field)) { // It is .5 or the like.
			fields[i] = strconv.FormatFloat(number, 'f', -1, 64)
		}
	}
	if len(fields) > MaxOutputs {
		return "", fault.Input("%s has %d values; the limit is %d", name, len(fields), MaxOutputs)
	}
	// A value that the library reads stays as it is written, since checkpoints and models store it.
	if json.Valid([]byte(strings.NewReplacer(",)", "]", ",]", "]", "(", "[", ")", "]").Replace(value))) {
		return value, nil
	}
	return "[" + strings.Join(fields, ",") + "]", nil
}

// numberLists has the parameters that take a number or a list of numbers.
var numberLists = []string{"quantile_alpha", "expectile_alpha", "base_score"}

func listItems(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune("[](), ", r) })
}

// TakesList reports whether the commas in a parameter's value belong to one list, and so cannot separate values to search.
func TakesList(name string) bool {
	return slices.Contains([]string{"quantile_alpha", "expectile_alpha", "monotone_constraints"}, name)
}

// asText writes a parameter's value as the library reads it.
func asText(value any) (string, error) {
	v := reflect.ValueOf(value)
	switch {
	case v.CanFloat(): // The library's integer parameters refuse "1e+06".
		return strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits()), nil
	case v.CanInt(), v.CanUint(), v.Kind() == reflect.Bool, v.Kind() == reflect.String:
		return fmt.Sprint(value), nil
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Array, v.Kind() == reflect.Map:
		encoded, err := json.Marshal(value)
		return string(encoded), err
	}
	return "", fmt.Errorf("%v is not a string, number, bool, slice or map", value)
}

// With returns a copy in which name has the value. An empty value removes it.
func (p Values) With(name, value string) Values {
	p.ByName = maps.Clone(p.ByName)
	if value == "" {
		delete(p.ByName, name)
	} else {
		p.ByName[name] = value
	}
	return p
}

// Objective returns the objective, or "" if none is set.
func (p Values) Objective() string { return p.ByName["objective"] }

// Float returns a numeric parameter. The library reports those that are not numbers.
func (p Values) Float(name string, fallback float64) float64 {
	text := strings.TrimSpace(p.ByName[name])
	for _, number := range []string{text, strings.TrimRight(text, "fF")} { // The library also takes C's suffix, as in 0.5f.
		if v, err := strconv.ParseFloat(number, 64); err == nil {
			return v
		}
	}
	return fallback
}

// Floats returns a parameter that is a number or a list of numbers, at the library's precision.
func (p Values) Floats(name string) []float64 {
	var values []float64
	for _, field := range listItems(p.ByName[name]) {
		v, _ := strconv.ParseFloat(field, 32)
		values = append(values, v)
	}
	return values
}

// Bool returns a parameter that is true or false.
func (p Values) Bool(name string, fallback bool) bool {
	if v, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(p.ByName[name]))); err == nil {
		return v
	}
	return fallback
}

// MaxBin returns the most bins that a numeric feature may have.
func (p Values) MaxBin() int { return int(p.Float("max_bin", 256)) }

// Eta returns the learning rate.
func (p Values) Eta() float64 { return p.Float("eta", 0.3) }

// OnGPU reports whether a device other than the CPU is asked for.
func (p Values) OnGPU() bool { return p.ByName["device"] != "" && p.ByName["device"] != "cpu" }

// OnCUDA reports whether that device is NVIDIA's.
func (p Values) OnCUDA() bool {
	kind, _, _ := strings.Cut(p.ByName["device"], ":")
	return kind == "cuda" || kind == "gpu"
}

// Ordinal returns the N of device=cuda:N, if the job names one.
func (p Values) Ordinal() (ordinal int, isNamed bool) {
	_, text, _ := strings.Cut(p.ByName["device"], ":")
	number, err := strconv.ParseUint(text, 10, 15) // The library reports any other text.
	return int(number), err == nil
}

// WithOrdinal gives a worker the GPU with this ordinal, unless the job names one.
func (p Values) WithOrdinal(ordinal int) Values {
	if !p.OnGPU() {
		return p
	}
	if !strings.Contains(p.ByName["device"], ":") {
		p = p.With("device", fmt.Sprintf("%s:%d", p.ByName["device"], ordinal))
	}
	return p.With("fail_on_invalid_gpu_id", "true")
}

// Seed returns the seed of all random numbers.
func (p Values) Seed() int64 {
	seed, _ := strconv.ParseInt(strings.TrimSpace(p.ByName["seed"]), 10, 64) // The library reports one that is no number.
	return seed
}

// Classes returns num_class, or 1 if that is not set.
func (p Values) Classes() int { return int(p.Float("num_class", 1)) }

// Subsample returns the share of the rows that a tree is fitted to.
func (p Values) Subsample() float64 { return float64(float32(p.Float("subsample", 1))) }

// SamplesPairs reports whether a ranking objective draws its pairs at random.
func (p Values) SamplesPairs() bool { return p.ByName["lambdarank_pair_method"] == "mean" }

// Pairs returns lambdarank_num_pair_per_sample, whose default depends on SamplesPairs.
func (p Values) Pairs() int {
	const unset = math.MaxUint32 // as the library's configurations have it
	switch pairs := p.Float("lambdarank_num_pair_per_sample", unset); {
	case pairs != unset:
		return int(min(pairs, unset))
	case p.SamplesPairs():
		return 1
	}
	return 32
}

// SamplesRows reports whether training draws rows, or pairs of them.
func (p Values) SamplesRows() bool { return p.Subsample() < 1 || p.SamplesPairs() }

// SamplesForest reports whether several trees for the same output each need a sample of their own in a round.
func (p Values) SamplesForest() bool { return p.Subsample() < 1 && p.Float("num_parallel_tree", 1) > 1 }

// VectorLeaves reports whether one tree serves all outputs.
func (p Values) VectorLeaves() bool { return p.ByName["multi_strategy"] == "multi_output_tree" }

// DropsTrees reports whether later rounds rescale earlier trees.
func (p Values) DropsTrees() bool { return p.Float("rate_drop", 0) > 0 || p.Bool("one_drop", false) }

// Draws reports whether training uses random numbers.
func (p Values) Draws() bool { return p.SamplesRows() || p.SamplesColumns() || p.DropsTrees() }

// SamplesColumns reports whether training draws the features to split on.
func (p Values) SamplesColumns() bool {
	return min(p.Float("colsample_bytree", 1), p.Float("colsample_bylevel", 1), p.Float("colsample_bynode", 1)) != 1
}

// TreatsFeaturesAlike reports whether every split is chosen among all features, on the CPU.
func (p Values) TreatsFeaturesAlike() bool {
	return !p.SamplesColumns() && p.ByName["monotone_constraints"] == "" && p.ByName["interaction_constraints"] == "" && !p.OnGPU()
}

// Same reports whether two names are those of one parameter.
func Same(a, b string) bool { return mainName(a) == mainName(b) }

// mainName resolves an alias.
func mainName(name string) string { return cmp.Or(aliases[name], name) }
