package files

import (
	"context"
	"iter"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/text"
	"github.com/xgbrun/xgbrun/partition"
)

// key is a folder such as region=eu.
type key struct {
	name, value string
	// given says that it is in the part of the path that the user wrote.
	given bool
}

func keysOf(e entry) (keys []key) {
	// The user's part may be relative on the driver and absolute on a host.
	path, root := e.path, e.root
	if e.remote == nil {
		path, _ = filepath.Abs(path) // Without a working folder, the file would not have opened.
		root, _ = filepath.Abs(root)
	}
	folders := strings.Split(path, "/")
	for depth, folder := range folders[:len(folders)-1] {
		name, value, ok := strings.Cut(folder, "=")
		if !ok || name == "" {
			continue
		}
		if value == "__HIVE_DEFAULT_PARTITION__" {
			value = ""
		}
		keys = slices.DeleteFunc(keys, func(k key) bool { return k.name == unescape(name) })
		keys = append(keys, key{unescape(name), unescape(value), depth <= strings.Count(root, "/")})
	}
	return keys
}

func unescape(escaped string) string {
	if plain, err := url.PathUnescape(escaped); err == nil {
		return plain
	}
	return escaped
}

// addKeys makes the keys of the files' folders columns, unless a file has one of that name.
// A key that the user wrote, and that is the same for all, is not a feature.
func addKeys(frame partition.Frame, entries []entry) {
	keys, values, found := make([][]key, len(entries)), map[string][]string{}, map[string]bool{}
	for i, e := range entries {
		keys[i] = keysOf(e)
		for _, k := range keys[i] {
			found[k.name] = found[k.name] || !k.given || (values[k.name] != nil && values[k.name][0] != k.value)
			values[k.name] = append(values[k.name], k.value)
		}
	}
	columns := map[string]constant{}
	for name := range values {
		field, repeat := text.Constants(name, slices.Compact(values[name]))
		traits := layout.TraitsOf(field)
		traits.Passive = !found[name]
		columns[name] = constant{field: traits.Field(name, field.Type), repeat: repeat}
	}
	for i, p := range frame {
		var own []constant
		for _, k := range keys[i] {
			if schema := p.Info().Schema; schema != nil && !schema.HasField(k.name) {
				own = append(own, constant{columns[k.name].field, columns[k.name].repeat, k.value})
			}
		}
		if own != nil {
			frame[i] = newKeyed(p, own)
		}
	}
}

// constant is a column that has one value.
type constant struct {
	field  arrow.Field
	repeat func(value string, as arrow.DataType, n int) arrow.Array
	value  string
}

// keyed is a file with the keys of its folders.
type keyed struct {
	file partition.Partition
	keys []constant
	info partition.Info
}

func newKeyed(file partition.Partition, keys []constant) *keyed {
	k := &keyed{file, keys, file.Info()}
	fields := k.info.Schema.Fields()
	for _, c := range keys {
		fields = append(fields, c.field)
	}
	k.info.Schema = arrow.NewSchema(fields, new(k.info.Schema.Metadata()))
	return k
}

func (k *keyed) Info() partition.Info { return k.info }

func (k *keyed) AsText(names map[string]bool) partition.Partition {
	keys := slices.Clone(k.keys)
	for i := range keys {
		if names[keys[i].field.Name] {
			keys[i].field.Type = arrow.BinaryTypes.String
		}
	}
	return newKeyed(layout.AsText(k.file, names), keys)
}

func (k *keyed) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	find := func(name string) int {
		return slices.IndexFunc(k.keys, func(c constant) bool { return c.field.Name == name })
	}
	stored := slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return find(name) >= 0 })
	complete := func(batch arrow.RecordBatch, rows int64, yield func(arrow.RecordBatch, error) bool) bool {
		fields, arrays, next := make([]arrow.Field, len(columns)), make([]arrow.Array, len(columns)), 0
		for i, name := range columns {
			if at := find(name); at >= 0 {
				c := k.keys[at]
				fields[i], arrays[i] = c.field, c.repeat(c.value, c.field.Type, int(rows))
				defer arrays[i].Release()
			} else {
				fields[i], arrays[i], next = batch.Schema().Field(next), batch.Column(next), next+1
			}
		}
		whole := array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, rows)
		defer whole.Release()
		return yield(whole, nil)
	}
	return func(yield func(arrow.RecordBatch, error) bool) {
		if len(stored) == 0 {
			for row := start; row < end && complete(nil, min(end-row, 1<<16), yield); {
				row += 1 << 16
			}
			return
		}
		for batch, err := range k.file.Read(ctx, stored, start, end) {
			if err != nil {
				yield(nil, err)
			}
			if err != nil || !complete(batch, batch.NumRows(), yield) {
				return
			}
		}
	}
}
