// Package jobfile reads a job from YAML or JSON. The keys are those of the job's JSON, with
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

// Read fills a job, such as a job.Job, from the text of the file called name.
func Read(name string, text []byte, into any) error {
	if err := decode(text, into); err != nil {
		oneLine := strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " ")
		return fault.File(name, "", "%s", oneLine)
	}
	return nil
}

// decode turns the YAML into the job's JSON, and decodes that.
func decode(text []byte, into any) error {
	var root, secondDocument yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(asYAML(text)))
	err := decoder.Decode(&root)
	if errors.Is(err, io.EOF) {
		return errors.New("the file holds no job")
	}
	if err != nil {
		return explainSyntax(err, text)
	}
	if err := decoder.Decode(&secondDocument); !errors.Is(err, io.EOF) {
		return errors.New("more follows the job; keep each in a file of its own")
	}
	// Decoding to any is only a check: it finds repeated keys, and aliases that contain themselves.
	if err := root.Decode(new(any)); err != nil {
		return err
	}
	value, err := convert(root.Content[0], reflect.TypeOf(into).Elem())
	if err != nil {
		return err
	}
	asJSON, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(asJSON, into)
}

// size stands for the type of a field that counts bytes, and so takes a value such as 4GiB.
type size int64

func errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: "+format, append([]any{node.Line}, args...)...)
}

// convert returns the value that stands for a node in the JSON of the type t. It expands the short forms.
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
	case t == reflect.TypeFor[time.Duration](), t == reflect.TypeFor[job.Duration]():
		if _, err := time.ParseDuration(node.Value); err != nil {
			return nil, errorAt(node, "%q is not a time such as 30s", node.Value)
		}
		return node.Value, nil
	case t == reflect.TypeFor[size]():
		count, err := humanize.ParseBytes(node.Value)
		if err != nil {
			return nil, errorAt(node, "%q is not a size such as 4GiB", node.Value)
		}
		return count, nil
	case t.Kind() == reflect.String && scalar: // A column may be called 2024 or no.
		return node.Value, nil
	case t == reflect.TypeFor[job.Schedule]():
		var factors []string
		if node.Decode(&factors) != nil {
			return nil, errorAt(node, "a schedule such as exponential:factor=0.99, or a list of numbers, is expected here")
		}
		return strings.Join(factors, ","), nil
	case t.Kind() == reflect.Slice:
		return convertList(node, t.Elem())
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return convertMapping(node, t)
	}
	value := reflect.New(t)
	if node.Decode(value.Interface()) != nil || (value.Elem().CanInt() && node.Tag != "!!int") {
		return nil, errorAt(node, "%q does not fit here, where a value of the type %s is expected",
			node.Value, strings.TrimPrefix(t.String(), "*"))
	}
	return value.Interface(), nil
}

// convertList converts a list whose items have the type t. A single item counts as a list of one.
func convertList(node *yaml.Node, t reflect.Type) ([]any, error) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	list := make([]any, len(items))
	for i, item := range items {
		value, err := convert(item, t)
		if err != nil {
			return nil, err
		}
		if value == nil && t.Kind() == reflect.String { // In a list of strings, null is just a word.
			value = item.Value
		}
		list[i] = value
	}
	return list, nil
}

func convertMapping(node *yaml.Node, t reflect.Type) (map[string]any, error) {
	if node.Kind != yaml.MappingNode {
		return nil, errorAt(node, "keys with values are expected here")
	}
	object := map[string]any{}
	fields := fieldsOf(t)
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0].Value
		if key == "label" && fields["labels"] != nil {
			key = "labels"
		}
		kind := fields[key]
		if t.Kind() == reflect.Map {
			kind = t.Elem()
		}
		if t == reflect.TypeFor[job.Cluster]() && key == "memory" {
			kind = reflect.TypeFor[size]()
		}
		if kind == nil && t == reflect.TypeFor[job.Job]() && fieldsOf(reflect.TypeFor[job.TuneJob]())[key] != nil {
			return nil, errorAt(pair[0], "the key %q belongs to a search, and train has none; "+
				"xgbrun tune --config runs this file, and prints the train command for its best model", key)
		}
		if kind == nil {
			return nil, errorAt(pair[0], "unknown key %q%s", key, hint(key, fields))
		}
		var err error
		if object[key], err = convert(pair[1], kind); err != nil {
			return nil, err
		}
	}
	return object, nil
}

// hint says where an unknown key belongs, or which key may have been meant.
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
