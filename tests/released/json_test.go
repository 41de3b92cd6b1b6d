package released

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/cli/jobfile"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/model"
	"github.com/xgbrun/xgbrun/tracker"
)

// key is a path through nested JSON objects, and what the value there is. A "*" in the path stands for any key of a map.
type key struct {
	path  []string
	holds string
}

// keysOf lists the keys in the JSON of a type, at any depth.
func keysOf(t reflect.Type, path []string) []key {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return keysOf(t.Elem(), path)
	case reflect.Map:
		return keysOf(t.Elem(), slices.Concat(path, []string{"*"}))
	case reflect.Struct:
		var keys []key
		for field := range t.Fields() {
			keys = append(keys, keysOfField(field, path)...)
		}
		return keys
	}
	return nil
}

func keysOfField(field reflect.StructField, path []string) []key {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	switch {
	case name == "" && field.Anonymous:
		return keysOf(field.Type, path)
	case name == "-" || !field.IsExported():
		return nil
	case name == "":
		name = field.Name
	}
	own := key{path: slices.Concat(path, []string{name}), holds: describe(field.Type)}
	return append(keysOf(field.Type, own.path), own)
}

// describe names a type as a reader of the JSON sees it.
func describe(t reflect.Type) string {
	if t == reflect.TypeFor[time.Duration]() {
		return "duration"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.Slice:
		return "list of " + describe(t.Elem())
	case reflect.Map:
		return "map of " + describe(t.Elem())
	case reflect.Struct:
		return "object"
	case reflect.Interface:
		return "any"
	case reflect.String, reflect.Bool:
		return t.Kind().String()
	}
	return "number"
}

func TestNoJSONKeyIsLost(t *testing.T) {
	documents := []any{
		job.Job{}, job.PredictJob{}, job.CVJob{}, job.ExecJob{}, job.Rank{},
		job.Event{}, job.Summary{}, job.Result{}, job.PredictResult{}, job.CVResult{}, job.Preview{}, job.Error{},
		model.Description{}, tracker.Env{},
	}
	var present []string
	for _, document := range documents {
		kind := reflect.TypeOf(document)
		for _, k := range keysOf(kind, nil) {
			present = append(present, kind.String()+" "+strings.Join(k.path, ".")+": "+k.holds)
		}
	}
	checkRecord(t, "json.txt", present)
}

func TestNoJobFileKeyIsLost(t *testing.T) {
	commands := map[string]reflect.Type{
		"train":   reflect.TypeFor[job.Job](),
		"predict": reflect.TypeFor[job.PredictJob](),
		"cv":      reflect.TypeFor[job.CVJob](),
	}
	alias := key{path: []string{"label"}}
	var present []string
	for command, kind := range commands {
		for _, k := range append(keysOf(kind, nil), alias) {
			// Only a key that the reader takes counts, as in {cluster: {workers: null}}.
			text := "{" + strings.Join(k.path, ": {") + ": null" + strings.Repeat("}", len(k.path))
			if jobfile.Read("job.yaml", []byte(text), reflect.New(kind).Interface()) == nil {
				present = append(present, command+" "+strings.Join(k.path, "."))
			}
		}
	}
	checkRecord(t, "job-file.txt", present)
}
