package files

import (
	"context"
	"iter"
	"net/url"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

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

// addKeys turns the keys of each file's folders into columns, unless the file has a column of that name.
func addKeys(frame partition.Frame, matches []storage.Match) {
	keys := make([][]key, len(matches))
	for i, match := range matches {
		keys[i] = keysOf(match)
	}
	columns := keyColumns(keys)
	for i, p := range frame {
		var added []constant
		for _, k := range keys[i] {
			if schema := p.Info().Schema; schema != nil && !schema.HasField(k.name) {
				column := columns[k.name]
				column.value = k.value
				added = append(added, column)
			}
		}
		if added != nil {
			frame[i] = newKeyed(p, added)
		}
	}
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
	stored := slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return k.findKey(name) >= 0 })
	return func(yield func(arrow.RecordBatch, error) bool) {
		yieldWithKeys := func(batch arrow.RecordBatch, rows int64) bool {
			whole := k.withKeys(columns, batch, rows)
			defer whole.Release()
			return yield(whole, nil)
		}
		if len(stored) == 0 { // Only keys are wanted, so the file is not read.
			const batchRows = 1 << 16
			for row := start; row < end; row += batchRows {
				if !yieldWithKeys(nil, min(end-row, batchRows)) {
					return
				}
			}
			return
		}
		for batch, err := range k.file.Read(ctx, stored, start, end) {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yieldWithKeys(batch, batch.NumRows()) {
				return
			}
		}
	}
}

// findKey returns the place of a column in k.keys, or -1.
func (k *keyed) findKey(name string) int {
	return slices.IndexFunc(k.keys, func(c constant) bool { return c.field.Name == name })
}

// withKeys returns a batch of the given columns. Those that are not keys come from stored, in order.
func (k *keyed) withKeys(columns []string, stored arrow.RecordBatch, rows int64) arrow.RecordBatch {
	fields := make([]arrow.Field, len(columns))
	arrays := make([]arrow.Array, len(columns))
	nextStored := 0
	for i, name := range columns {
		if at := k.findKey(name); at >= 0 {
			c := k.keys[at]
			fields[i] = c.field
			arrays[i] = c.repeat(c.value, c.field.Type, int(rows))
			defer arrays[i].Release()
		} else {
			fields[i] = stored.Schema().Field(nextStored)
			arrays[i] = stored.Column(nextStored)
			nextStored++
		}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, rows)
}
