package layout

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/partition"
)

var types = map[string]arrow.DataType{
	"null": arrow.Null, "bool": arrow.FixedWidthTypes.Boolean, "i32": arrow.PrimitiveTypes.Int32, "i64": arrow.PrimitiveTypes.Int64,
	"f64": arrow.PrimitiveTypes.Float64, "text": arrow.BinaryTypes.String, "date": arrow.FixedWidthTypes.Date32,
	"stamp": &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "Europe/Oslo"},
	"dict":  &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String},
}

type described struct {
	partition.Partition
	info partition.Info
}

func (d described) Info() partition.Info { return d.info }

// frame makes the partitions p0, p1 and so on of schemas such as "x:i32 y:text".
// One that starts with "empty" has no rows.
func frame(schemas ...string) (f partition.Frame) {
	for i, text := range schemas {
		info := partition.Info{Name: fmt.Sprint("p", i)}
		text, empty := strings.CutPrefix(text, "empty")
		if !empty {
			info.Blocks = []int64{1}
		}
		var fields []arrow.Field
		for _, word := range strings.Fields(text) {
			name, kind, _ := strings.Cut(word, ":")
			fields = append(fields, arrow.Field{Name: name, Type: types[kind]})
		}
		if fields != nil {
			info.Schema = arrow.NewSchema(fields, nil)
		}
		f = append(f, described{info: info})
	}
	return f
}

func describe(l Layout, name string) string {
	c, err := l.Finder()("feature", name)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%v, mixed %t, dictionary %t", c.Kind, c.Mixed, c.Dictionary)
}

func TestColumnsAreAgreedByNameHoweverPartitionsAreGrouped(t *testing.T) {
	const allow = "; give --allow-missing-columns if its values are unknown here"
	for _, c := range []struct {
		schemas []string
		want    string
	}{
		{[]string{"x:i32 y:text", "y:text x:i64"}, "integers, mixed true, dictionary false"},
		{[]string{"x:bool", "x:i64", "x:f64"}, "numbers, mixed true, dictionary false"},
		{[]string{"x:null", "x:text", "x:dict", "x:null"}, "text, mixed false, dictionary true"},
		{[]string{"x:date", "x:stamp"}, "dates or timestamps, mixed true, dictionary false"},
		{[]string{"x:i32 y:text", "x:i32 y:f64", "x:i32 z:bool"}, "integers, mixed false, dictionary false"},
		{[]string{"x:null", "x:i32", "x:text"}, `p2: column "x" holds text (utf8), but integers (int32) in p1; give it one type`},
		{[]string{"x:i64", "x:date"}, `p1: column "x" holds dates or timestamps (date32), but integers (int64) in p0; give it one type`},
		{[]string{"x:i32", "y:i32", "y:i32"}, `p1: column "x" is missing, though p0 has it` + allow},
		{[]string{"y:i32", "y:i32 x:i32"}, `p0: column "x" is missing, though p1 has it` + allow},
		{[]string{"x:i32", "x:i32 x:i32"}, `p1: 2 columns are named "x"; rename them`},
		{[]string{"a:i32 b:i32"}, `p0: the feature column "x" is missing; the columns are ["a" "b"]`},
		{[]string{"X:i32"}, `p0: the feature column "x" is missing; did you mean "X"?`},
	} {
		f := frame(c.schemas...)
		for at := range f {
			if got := describe(Of(f[:at]).Merge(Of(f[at:])), "x"); got != c.want {
				t.Errorf("%q, split at %d:\n got %s\nwant %s", c.schemas, at, got, c.want)
			}
		}
	}
}

func TestEmptyPartitionsHaveASayOnlyIfAllAreEmpty(t *testing.T) {
	l := Of(frame("empty", "empty x:text z:f64", "y:i32 x:i32", "x:i32 y:i32"))
	if len(l.Columns) != 2 || l.Columns[0].Name != "y" || describe(l, "x") != "integers, mixed false, dictionary false" {
		t.Errorf("got %+v", l)
	}
	if l := Of(frame("empty", "empty x:text")); l.First != "p1" || l.Columns[0].Kind != Text {
		t.Errorf("got %+v", l)
	}
}

func TestTypesSurviveTheWire(t *testing.T) {
	for name, kind := range types {
		var stream bytes.Buffer
		var got Type
		err := errors.Join(gob.NewEncoder(&stream).Encode(Type{kind}), gob.NewDecoder(&stream).Decode(&got))
		if err != nil || !arrow.TypeEqual(got.DataType, kind) {
			t.Errorf("%s came back as %v, %v", name, got, err)
		}
	}
}

func TestAnIndexThatOnlyALaterFileMarksIsOne(t *testing.T) {
	fields := []arrow.Field{{Name: "row", Type: arrow.PrimitiveTypes.Int64}}
	marked := func(indexes string) *arrow.Schema {
		return arrow.NewSchema(fields, new(arrow.MetadataFrom(map[string]string{"pandas": `{"index_columns": ` + indexes + "}"})))
	}
	plain := arrow.NewSchema(fields, nil)
	if Same(marked(`["row"]`), plain) || !Same(marked(`[{"kind": "range"}]`), plain) || Same(plain, nil) {
		t.Error("only the columns that are an index make otherwise equal schemas differ")
	}
}
