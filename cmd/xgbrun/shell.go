package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/pflag"

	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

// shellCommand returns the line for a shell that has program train a job. Whatever no flag can say, such as another
// version for each table, goes into a job file on standard input. So the line always holds the whole job.
func shellCommand(program string, j job.Job) (string, error) {
	arguments, rest := trainArguments(j)
	if reflect.ValueOf(rest).IsZero() {
		return shellescape.QuoteCommand(slices.Concat([]string{program, "train"}, arguments)), nil
	}
	file, err := json.Marshal(rest)
	if err != nil {
		return "", err
	}
	command := slices.Concat([]string{program, "train", "--config", "/dev/stdin"}, arguments)
	return "printf %s " + shellescape.Quote(string(file)) + " | " + shellescape.QuoteCommand(command), nil
}

// trainArguments returns the flags of train for a job, and the rest of the job, which has no flags.
func trainArguments(j job.Job) (arguments []string, rest job.Job) {
	w := flagWriter{known: trainCommand(&process{}).Flags()}
	w.add("data", j.Data.Paths...)
	j.Data.Paths = nil
	w.add("label", j.Labels...)
	j.Labels = nil
	j.Valid = w.addValidSets(j.Valid)
	j.Missing, j.Text.Missing = slices.Concat(j.Text.Missing, j.Missing), nil
	if versions := slices.Compact(slices.Sorted(maps.Values(j.TableVersions))); len(versions) == 1 && j.AsOf == "" {
		j.AsOf, j.TableVersions = versions[0], nil
	}
	if j.Sketch == job.SketchGlobal {
		j.Sketch = ""
	}
	for _, name := range slices.Sorted(maps.Keys(j.FeatureWeights)) {
		w.add("feature-weight", fmt.Sprintf("%s=%v", name, j.FeatureWeights[name]))
	}
	j.FeatureWeights = nil
	model := j.Model
	j.Model = ""

	w.addFields(reflect.ValueOf(&j).Elem())
	j.Params = w.addParams(j.Params)
	if model != "" {
		w.add("model", model) // It comes last, where it is easy to change.
	}
	return w.arguments, j
}

// flagWriter collects the arguments of a command.
type flagWriter struct {
	known     *pflag.FlagSet
	arguments []string
}

func (w *flagWriter) add(flag string, values ...string) {
	for _, value := range values {
		w.arguments = append(w.arguments, "--"+flag, value)
	}
}

// addValidSets adds the sets, or returns them if --valid would read them otherwise, as it does a name with a space.
func (w *flagWriter) addValidSets(sets []job.Data) (rest []job.Data) {
	if len(sets) == 1 && sets[0].Name == "valid" && len(sets[0].Paths) == 1 && !namedSet.MatchString(sets[0].Paths[0]) {
		sets = []job.Data{{Paths: sets[0].Paths}} // That is its name anyway.
	}
	var values []string
	var readBack []job.Data
	for _, set := range sets {
		for _, path := range set.Paths {
			if set.Name != "" {
				path = set.Name + "=" + path
			}
			values = append(values, path)
			readBack = addValid(readBack, path)
		}
	}
	if len(sets) > 0 && !reflect.DeepEqual(sets, readBack) {
		return sets
	}
	w.add("valid", values...)
	return nil
}

// addParams adds the parameters as the library gets them, or returns them if -p would change one.
func (w *flagWriter) addParams(given job.Params) (rest job.Params) {
	values, err := params.Parse(given)
	if err != nil {
		return given
	}
	var arguments []string
	for _, name := range slices.Sorted(maps.Keys(values.ByName)) {
		value := values.ByName[name]
		if value != strings.TrimSpace(value) {
			return given
		}
		arguments = append(arguments, "-p", name+"="+value)
	}
	for _, metric := range values.Metrics {
		arguments = append(arguments, "-p", "eval_metric="+metric)
	}
	w.arguments = append(w.arguments, arguments...)
	return nil
}

// addFields adds and clears each plain field of a struct, or of a struct in it, whose key in a job file is the name of a flag.
func (w *flagWriter) addFields(fields reflect.Value) {
	for field, value := range fields.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		flag := strings.ReplaceAll(key, "_", "-")
		switch {
		case key == "text" || key == "cluster":
			w.addFields(value)
		case value.Kind() == reflect.Map && value.Len() == 0, value.Kind() == reflect.Slice && value.Len() == 0:
			value.SetZero()
		case !value.IsZero() && w.known.Lookup(flag) != nil && w.addPlain(flag, reflect.Indirect(value)):
			value.SetZero()
		}
	}
}

// addPlain adds a switch, a number, a text or a list of texts, and reports whether the value was one of those.
func (w *flagWriter) addPlain(flag string, value reflect.Value) bool {
	list, isList := reflect.TypeAssert[[]string](value)
	switch {
	case isList:
		w.add(flag, list...)
	case value.Kind() == reflect.Bool && value.Bool():
		w.arguments = append(w.arguments, "--"+flag)
	case value.Kind() == reflect.Bool:
		w.arguments = append(w.arguments, "--"+flag+"=false")
	case value.Kind() == reflect.String || value.CanInt() || value.CanFloat():
		w.add(flag, fmt.Sprint(value.Interface()))
	default:
		return false
	}
	return true
}
