package parts

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
)

const (
	// maxValues is the most folders that the columns to partition by may give, in all their combinations.
	maxValues = 5000
	// nullValue is what Hive writes for a null or an empty text.
	nullValue = "__HIVE_DEFAULT_PARTITION__"
	// maxNameBytes is the longest name that file systems take.
	maxNameBytes = 255
)

func checkValueCount(count int) error {
	if count > maxValues {
		return fault.Input("--partition-by gives more than %d folders, which is the limit; choose columns with fewer values", maxValues)
	}
	return nil
}

// CheckKey refuses a column whose values cannot name folders.
func CheckKey(column arrow.Field) error {
	switch layout.KindOf(column.Type) {
	case layout.Null, layout.Bool, layout.Integer, layout.Instant, layout.Text:
		return nil
	}
	return fault.File("", column.Name,
		"column %q has the type %v, but --partition-by takes only text, integers, bools, dates and timestamps", column.Name, column.Type)
}

// subfolderOf returns the folders of a row, as in "year=2026/region=eu/". keys has the places of their columns.
func subfolderOf(batch arrow.RecordBatch, keys []int, row int) (string, error) {
	var subfolder string
	for _, key := range keys {
		column := batch.ColumnName(key)
		value := nullValue
		if text := valueText(batch.Column(key), row); text != "" {
			value = escape(text)
		}
		name := escapeColumn(column) + "=" + value
		if len(name) > maxNameBytes {
			return "", fault.Cell(column, row,
				"column %q gives a folder name of %d bytes, and the limit is %d", column, len(name), maxNameBytes)
		}
		subfolder += name + "/"
	}
	return subfolder, nil
}

// valueText spells a value as Spark does, and a null as "". A timestamp with a zone is in UTC.
func valueText(column arrow.Array, row int) string {
	if column.IsNull(row) || column.DataType().ID() == arrow.NULL {
		return ""
	}
	if times, ok := column.(*array.Timestamp); ok {
		return times.Value(row).ToTime(times.DataType().(*arrow.TimestampType).Unit).Format("2006-01-02 15:04:05.999999999")
	}
	return column.ValueStr(row)
}

// escape writes as %XX what Hive does, and a few more that some stores or readers give a meaning.
// Other letters stay as they are, since Spark would not decode their bytes as UTF-8.
func escape(text string) string {
	var escaped strings.Builder
	for len(text) > 0 {
		letter, size := utf8.DecodeRuneInString(text)
		isInvalid := letter == utf8.RuneError && size == 1
		if isInvalid || letter < ' ' || strings.ContainsRune("\"#%'*/:=?\\{[]^\x7f}+<>|", letter) {
			fmt.Fprintf(&escaped, "%%%02X", text[0])
		} else {
			escaped.WriteString(text[:size])
		}
		text = text[size:]
	}
	return escaped.String()
}

// escapeColumn also escapes a first letter that would make readers skip the folder.
func escapeColumn(name string) string {
	if strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") {
		return fmt.Sprintf("%%%02X", name[0]) + escape(name[1:])
	}
	return escape(name)
}
