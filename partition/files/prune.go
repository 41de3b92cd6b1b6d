package files

import (
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/xgbrun/xgbrun/internal/data/filter"
)

// pruneByKeys returns the files that the job's filter may want rows of, as far as the keys of their folders tell, and the
// keys that it went by. One file is left in any case, to give the columns. A table's reader has pruned its files already.
func (s Store) pruneByKeys(files []listedFile) (wanted []*listedFile, usedKeys []string) {
	if s.choice.Where == nil || s.choice.AllColumns {
		return pointersTo(files), nil
	}
	keys, columns := keysOfAll(files)
	var fields []arrow.Field
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		fields = append(fields, columns[name].field)
	}
	schema := arrow.NewSchema(fields, nil)

	used := map[string]bool{}
	verdict := filter.Some
	for i := range files {
		if i == 0 || !slices.Equal(keys[i], keys[i-1]) {
			verdict = s.choice.Where.Decide(schema, func(name string) filter.Bounds {
				at := slices.IndexFunc(keys[i], func(k key) bool { return k.name == name })
				if at < 0 {
					return filter.Bounds{}
				}
				used[name] = true
				return columns[name].withValue(keys[i][at].value).bounds()
			})
		}
		if verdict != filter.None || files[i].inTable != nil {
			wanted = append(wanted, &files[i])
		}
	}
	isData := func(f *listedFile) bool { return !mayBeCompanion(f.match) }
	if all := pointersTo(files); !slices.ContainsFunc(wanted, isData) {
		firstData := slices.IndexFunc(all, isData)
		wanted = slices.DeleteFunc(all, func(f *listedFile) bool { return isData(f) && f != &files[firstData] })
	}
	return wanted, slices.Collect(maps.Keys(used))
}

func pointersTo(files []listedFile) []*listedFile {
	pointers := make([]*listedFile, len(files))
	for i := range files {
		pointers[i] = &files[i]
	}
	return pointers
}

func (c constant) bounds() filter.Bounds {
	values := c.repeat(c.value, c.field.Type, 1)
	value, err := scalar.GetScalar(values, 0)
	if err != nil {
		return filter.Bounds{}
	}
	return filter.Exactly(value)
}

// hidesKey reports whether some file has a column that a filter would take in place of one of the keys.
func hidesKey(files []described, keys []string) bool {
	if len(keys) == 0 {
		return false
	}
	isKey := func(column string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(key, column) })
	}
	return slices.ContainsFunc(files, func(f described) bool {
		return f.err == nil && f.inTable == nil && slices.ContainsFunc(columnNames(f.partition), isKey)
	})
}
