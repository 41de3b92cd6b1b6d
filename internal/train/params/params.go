// Package params brings XGBoost's parameters into one form, and refuses those
// under which the library would give a wrong answer without a word.
package params

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// Values is parameters as text, each under one name.
type Values struct {
	ByName map[string]string
	// Metrics lists the values of eval_metric.
	Metrics []string
}

// Parse converts a job's parameters.
func Parse(given job.Params) (Values, error) {
	s := Values{ByName: map[string]string{}}
	spelled := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		value, err := text(given[name])
		if err != nil {
			return s, fault.Input("parameter %s: %v", name, err)
		}
		if name == "eval_metric" {
			s.Metrics = strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(`[]()"', `, r) })
			continue
		}
		canonical := name
		if other, ok := aliases[name]; ok {
			canonical = other
		}
		if earlier, ok := s.ByName[canonical]; ok && earlier != value {
			return s, fault.Input("%s=%s and %s=%s set the same parameter; give only one", spelled[canonical], earlier, name, value)
		}
		s.ByName[canonical], spelled[canonical] = value, name
	}
	return s, s.checkSupported()
}

func text(value any) (string, error) {
	switch v := reflect.ValueOf(value); {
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
func (s Values) With(name, value string) Values {
	s.ByName = maps.Clone(s.ByName)
	if s.ByName[name] = value; value == "" {
		delete(s.ByName, name)
	}
	return s
}

// Objective returns the objective, or "" if none is set.
func (s Values) Objective() string { return s.ByName["objective"] }

// Float returns a numeric parameter. The library reports those that are not numbers.
func (s Values) Float(name string, fallback float64) float64 {
	if v, err := strconv.ParseFloat(strings.TrimSpace(s.ByName[name]), 64); err == nil {
		return v
	}
	return fallback
}

// Floats returns a parameter that is a number or a list of numbers, at the library's precision.
func (s Values) Floats(name string) []float64 {
	var values []float64
	for _, field := range strings.FieldsFunc(s.ByName[name], func(r rune) bool { return strings.ContainsRune("[](), ", r) }) {
		v, _ := strconv.ParseFloat(field, 32)
		values = append(values, v)
	}
	return values
}

// Bool returns a parameter that is true or false.
func (s Values) Bool(name string, fallback bool) bool {
	if v, err := strconv.ParseBool(s.ByName[name]); err == nil {
		return v
	}
	return fallback
}

// MaxBin returns the most bins that a numeric feature may have.
func (s Values) MaxBin() int { return int(s.Float("max_bin", 256)) }

// OnGPU reports whether a device other than the CPU is asked for.
func (s Values) OnGPU() bool { return s.ByName["device"] != "" && s.ByName["device"] != "cpu" }

// ForLocalRank gives a worker the GPU of its local rank, unless the job names one.
func (s Values) ForLocalRank(localRank int) Values {
	if !s.OnGPU() {
		return s
	}
	if !strings.Contains(s.ByName["device"], ":") {
		s = s.With("device", fmt.Sprintf("%s:%d", s.ByName["device"], localRank))
	}
	return s.With("fail_on_invalid_gpu_id", "true")
}

// SamplesRows reports whether the model depends on each row's place in its worker.
func (s Values) SamplesRows() bool {
	return s.Float("subsample", 1) < 1 || s.ByName["lambdarank_pair_method"] == "mean"
}

// DropsTrees reports whether later rounds rescale earlier trees.
func (s Values) DropsTrees() bool { return s.Float("rate_drop", 0) > 0 || s.Bool("one_drop", false) }

// TreatsFeaturesAlike reports whether every split is chosen among all features, on the CPU.
func (s Values) TreatsFeaturesAlike() bool {
	return min(s.Float("colsample_bytree", 1), s.Float("colsample_bylevel", 1), s.Float("colsample_bynode", 1)) == 1 &&
		s.ByName["monotone_constraints"] == "" && s.ByName["interaction_constraints"] == "" && !s.OnGPU()
}

// Same reports whether two names are those of one parameter.
func Same(a, b string) bool { return cmp.Or(aliases[a], a) == cmp.Or(aliases[b], b) }
