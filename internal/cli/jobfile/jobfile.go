// Package jobfile reads a job from YAML. The keys are those of the job's JSON, with
// shorter forms for paths, labels, hosts and sizes. Stored files must keep working, so
// keys may be added but never changed.
package jobfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/xgbrun/xgbrun/internal/cluster/hostlist"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// Read fills a job, such as a job.Job, from the file called name.
func Read(name string, text []byte, into any) error {
	var root, more yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&root)
	switch {
	case errors.Is(err, io.EOF):
		return fault.File(name, "", "the file holds no job")
	case err == nil && !errors.Is(decoder.Decode(&more), io.EOF):
		return fault.File(name, "", "more follows the job; keep each in a file of its own")
	}
	var value any
	if err == nil {
		err = root.Decode(&value) // That finds repeated keys, and aliases that never end.
	}
	if err == nil {
		value, err = convert(root.Content[0], reflect.TypeOf(into).Elem())
	}
	if err == nil {
		text, err = json.Marshal(value)
	}
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return fault.File(name, "", "%s", strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " "))
	}
	return nil
}

func complain(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: "+format, append([]any{node.Line}, args...)...)
}

// convert returns what the JSON of a type has for a node.
func convert(node *yaml.Node, t reflect.Type) (any, error) {
	if node.Kind == yaml.AliasNode {
		return convert(node.Alias, t)
	}
	scalar := node.Kind == yaml.ScalarNode
	switch {
	case node.Tag == "!!null":
		return nil, nil
	case t == reflect.TypeFor[job.Data]() && node.Kind != yaml.MappingNode:
		paths, err := convert(node, reflect.TypeFor[[]string]())
		return map[string]any{"paths": paths}, err
	case t == reflect.TypeFor[[]job.Host]() && scalar:
		return hostlist.Read(node.Value)
	case t == reflect.TypeFor[job.Host]() && scalar:
		return job.Host{Address: node.Value}, nil
	case t == reflect.TypeFor[time.Duration]():
		if _, err := time.ParseDuration(node.Value); err != nil {
			return nil, complain(node, "%q is not a time such as 30s", node.Value)
		}
		return node.Value, nil
	case t.Kind() == reflect.Int64: // Only sizes have that type.
		size, err := humanize.ParseBytes(node.Value)
		if err != nil {
			return nil, complain(node, "%q is not a size such as 4GiB", node.Value)
		}
		return size, nil
	case t.Kind() == reflect.String && scalar: // A column may be called 2024 or no.
		return node.Value, nil
	case t.Kind() == reflect.Slice:
		return convertList(node, t.Elem())
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return convertMapping(node, t)
	}
	value := reflect.New(t)
	if node.Decode(value.Interface()) != nil || (t.Kind() == reflect.Int && node.Tag != "!!int") {
		return nil, complain(node, "%q does not fit here, where a value of the type %s is expected", node.Value, strings.TrimPrefix(t.String(), "*"))
	}
	return value.Interface(), nil
}

// convertList takes one item for a list of it.
func convertList(node *yaml.Node, t reflect.Type) (list []any, err error) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	list = make([]any, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		if list[i], err = convert(items[i], t); list[i] == nil && t.Kind() == reflect.String {
			list[i] = items[i].Value // The word null, as text
		}
	}
	return list, err
}

func convertMapping(node *yaml.Node, t reflect.Type) (map[string]any, error) {
	if node.Kind != yaml.MappingNode {
		return nil, complain(node, "keys with values are expected here")
	}
	object, fields := map[string]any{}, fieldsOf(t)
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0].Value
		if key == "label" && fields["labels"] != nil {
			key = "labels"
		}
		kind := fields[key]
		if t.Kind() == reflect.Map {
			kind = t.Elem()
		}
		if kind == nil {
			return nil, complain(pair[0], "unknown key %q%s", key, hint(key, fields))
		}
		var err error
		if object[key], err = convert(pair[1], kind); err != nil {
			return nil, err
		}
	}
	return object, nil
}

func hint(key string, fields map[string]reflect.Type) string {
	known := slices.Sorted(maps.Keys(fields))
	for _, name := range known {
		if fields[name] != reflect.TypeFor[job.Data]() && fieldsOf(fields[name])[strings.ReplaceAll(key, "-", "_")] != nil {
			return fmt.Sprintf("; it belongs under %q", name)
		}
	}
	return fault.DidYouMean(key, known)
}

// fieldsOf returns the types of a struct's fields, by their names in JSON.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	if t.Kind() == reflect.Struct {
		for _, field := range reflect.VisibleFields(t) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
				fields[name] = field.Type
			}
		}
	}
	return fields
}
