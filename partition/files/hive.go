package files

import (
	"context"
	"iter"
	"net/url"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/derive"
	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/text"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/partition"
)

// key is a folder such as region=eu.
type key struct {
	name, value string
	// given says that it is in the part of the path that the user wrote.
	given bool
}

func keysOf(match storage.Match) (keys []key) {
	// The user's part may be relative on the driver and absolute on a host, and both must find the same keys.
	path, _ := storage.Abs(match.Path) // Without a working folder, the file would not have opened.
	base, _ := storage.Abs(match.Base)
	folders := strings.Split(path, "/")
	for depth, folder := range folders[:len(folders)-1] {
		name, value, ok := strings.Cut(folder, "=")
		if !ok || name == "" {
			continue
		}
		if value == "__HIVE_DEFAULT_PARTITION__" {
			value = ""
		}
		name = unescape(name)
		// Of two folders with one key, the inner one counts.
		keys = slices.DeleteFunc(keys, func(k key) bool { return k.name == name })
		keys = append(keys, key{name: name, value: unescape(value), given: depth <= strings.Count(base, "/")})
	}
	return keys
}

func unescape(escaped string) string {
	if plain, err := url.PathUnescape(escaped); err == nil {
		return plain
	}
	return escaped
}

// keysOfAll returns the keys of each file, and a column, without a value, for each name among them.
// The files of a table have none, since its log gives their partitions' values.
func keysOfAll(files []listedFile) ([][]key, map[string]constant) {
	keys := make([][]key, len(files))
	for i, f := range files {
		switch {
		case f.inTable != nil:
		case i > 0 && f.source == files[i-1].source && folderOf(f.match.Path) == folderOf(files[i-1].match.Path):
			keys[i] = keys[i-1]
		default:
			keys[i] = keysOf(f.match)
		}
	}
	return keys, keyColumns(keys)
}

// withKeys turns the keys of a file's folders into columns, unless the file has a column of that name.
func withKeys(file partition.Partition, keys []key, columns map[string]constant) partition.Partition {
	var added []constant
	for _, k := range keys {
		if schema := file.Info().Schema; schema != nil && !schema.HasField(k.name) {
			added = append(added, columns[k.name].withValue(k.value))
		}
	}
	if added == nil {
		return file
	}
	return newKeyed(file, added)
}

// keyColumns returns a column, without a value, for each name among the keys of all files.
// A key that the user wrote, and that is the same for all files, is not a feature.
func keyColumns(keysByFile [][]key) map[string]constant {
	values := map[string][]string{}
	isFeature := map[string]bool{}
	for _, keys := range keysByFile {
		for _, k := range keys {
			values[k.name] = append(values[k.name], k.value)
			if !k.given || k.value != values[k.name][0] {
				isFeature[k.name] = true
			}
		}
	}
	columns := map[string]constant{}
	for name := range values {
		field, repeat := text.Constants(name, slices.Compact(values[name]))
		traits := layout.TraitsOf(field)
		traits.Passive = !isFeature[name]
		traits.Key = true
		columns[name] = constant{field: traits.Field(name, field.Type), repeat: repeat}
	}
	return columns
}

// constant is a column that has one value.
type constant struct {
	field  arrow.Field
	repeat func(value string, as arrow.DataType, n int) arrow.Array
	value  string
}

func (c constant) withValue(value string) constant {
	c.value = value
	return c
}

// keyed is a file with the keys of its folders.
type keyed struct {
	file partition.Partition
	keys []constant
	info partition.Info
}

func newKeyed(file partition.Partition, keys []constant) *keyed {
	k := &keyed{file: file, keys: keys, info: file.Info()}
	fields := k.info.Schema.Fields()
	for _, c := range keys {
		fields = append(fields, c.field)
	}
	k.info.Schema = arrow.NewSchema(fields, new(k.info.Schema.Metadata()))
	return k
}

func (k *keyed) Info() partition.Info { return k.info }

func (k *keyed) Retype(reading layout.Reading) partition.Partition {
	keys := slices.Clone(k.keys)
	for i, c := range k.keys {
		if reading.Text[c.field.Name] {
			keys[i].field.Type = arrow.BinaryTypes.String
		}
		if slices.Contains(reading.Copies, c.field.Name) {
			c.field = arrow.Field{Name: layout.CopyName(c.field.Name), Type: arrow.BinaryTypes.String, Nullable: true}
			keys = append(keys, c)
		}
	}
	return newKeyed(layout.Retype(k.file, reading), keys)
}

func (k *keyed) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	columnOf := func(name string) derive.Column {
		c, isKey := k.findKey(name)
		if !isKey {
			return derive.Column{Stored: &name}
		}
		return derive.Column{Make: func(_ arrow.Array, rows int) (arrow.Array, error) { return c.repeat(c.value, c.field.Type, rows), nil }}
	}
	return derive.Read(ctx, k.file, columns, columnOf, start, end)
}

// Bounds implements filter.Summarizer.
func (k *keyed) Bounds(ctx context.Context, columns []string) (map[string][]filter.Bounds, error) {
	return derive.Bounds(ctx, k.file, columns, func(name string) (filter.Bounds, bool) {
		if c, isKey := k.findKey(name); isKey {
			return c.bounds(), true
		}
		return filter.Bounds{}, false
	})
}

func (k *keyed) findKey(name string) (c constant, found bool) {
	at := slices.IndexFunc(k.keys, func(c constant) bool { return c.field.Name == name })
	if at < 0 {
		return c, false
	}
	return k.keys[at], true
}
