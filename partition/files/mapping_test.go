package files

import (
	"strconv"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/scalar"
	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/partition"
)

func storedField(name string, id int, as arrow.DataType) arrow.Field {
	field := arrow.Field{Name: name, Type: as, Nullable: true}
	if id != 0 {
		field.Metadata = arrow.MetadataFrom(map[string]string{"PARQUET:field_id": strconv.Itoa(id)})
	}
	return field
}

// expectColumns checks the type and the values of some columns, from the second row on.
func expectColumns(t *testing.T, p partition.Partition, want map[string][]string) {
	t.Helper()
	for name, values := range want {
		var got []string
		for batch, err := range p.Read(t.Context(), []string{name}, 1, p.Info().Rows()) {
			column := must(batch, err).Column(0)
			if promised, _ := p.Info().Schema.FieldsByName(name); !arrow.TypeEqual(column.DataType(), promised[0].Type) {
				t.Errorf("%s has the type %v, but its schema says %v", name, column.DataType(), promised[0].Type)
			}
			for row := range column.Len() {
				got = append(got, column.ValueStr(row))
			}
		}
		if diff := cmp.Diff(values, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestATableFindsItsColumnsByIDOrElseByName(t *testing.T) {
	long := arrow.PrimitiveTypes.Int64
	columns := []table.Column{
		{Name: "renamed", Type: long, ID: 1, StoredNames: []string{"renamed", "old"}},
		{Name: "again", Type: long, ID: 9, StoredNames: []string{"again"}},
		{Name: "OLD", Type: long, StoredNames: []string{"OLD"}, AnyCase: true},
		{Name: "Old", Type: long, StoredNames: []string{"Old"}},
		{Name: "added", Type: long, ID: 10, Default: scalar.NewInt64Scalar(7)},
		{Name: "region", Type: arrow.BinaryTypes.String, ID: 11},
		{Name: "user", ID: 3, StoredNames: []string{"person"}, Fields: []table.Column{
			{Name: "height", Type: long, ID: 12},
			{Name: "age", Type: long, ID: 4, StoredNames: []string{"years"}},
		}},
	}
	for _, ids := range []int{1, 0} {
		schema := arrow.NewSchema([]arrow.Field{
			storedField("again", 2*ids, long),
			storedField("old", 1*ids, long),
			storedField("person", 3*ids, arrow.StructOf(storedField("years", 4*ids, arrow.PrimitiveTypes.Int32))),
		}, nil)
		file := open(t, asParquet()([]arrow.RecordBatch{fromJSON(schema, "[1,2,3]", "[4,5,6]", `[{"years":1},null,{"years":30}]`)}))
		constants := map[string]scalar.Scalar{"region": scalar.NewStringScalar("eu")}
		want := map[string][]string{
			"renamed": {"5", "6"}, "again": {"(null)", "(null)"}, "added": {"7", "7"}, "region": {"eu", "eu"},
			"OLD": {"5", "6"}, "Old": {"(null)", "(null)"},
			"user.age": {"(null)", "30"}, "user.height": {"(null)", "(null)"}, "user": {"(null)", `{"age":30,"height":null}`},
		}
		if ids == 0 { // Only its id tells a column from a dropped one of the same name.
			want["again"] = []string{"2", "3"}
		}
		expectColumns(t, newTableFile(file, newMapping(columns, file.Info().Schema), constants), want)
	}
}

func TestATableWidensTheTypesOfOlderFiles(t *testing.T) {
	types := arrow.PrimitiveTypes
	wide := &arrow.Decimal128Type{Precision: 30, Scale: 3}
	for _, c := range []struct {
		from, to     arrow.DataType
		stored, want string
	}{
		{types.Int8, types.Int64, "-5", "-5"},
		{types.Int32, types.Float64, "16777217", "1.6777217e+07"},
		{types.Float32, types.Float64, "0.1", "0.10000000149011612"},
		{types.Int8, wide, "-5", "-5"},
		{types.Int64, wide, "123456789012", "123456789012"},
		{&arrow.Decimal128Type{Precision: 4, Scale: 1}, wide, `"1.5"`, "1.5"},
		{&arrow.Decimal32Type{Precision: 4, Scale: 1}, wide, `"1.5"`, "1.5"},
		{types.Date32, &arrow.TimestampType{Unit: arrow.Microsecond}, `"1969-02-03"`, "1969-02-03T00:00:00"},
		{arrow.FixedWidthTypes.Timestamp_ns, arrow.FixedWidthTypes.Timestamp_us, "1001", "1970-01-01T00:00:00.000001Z"},
		{arrow.ListOfNonNullable(types.Int32), arrow.ListOf(types.Int64), "[1,2]", "[1,2]"},
		{arrow.BinaryTypes.Binary, arrow.BinaryTypes.String, `"aGk="`, "hi"},
		{&arrow.DictionaryType{IndexType: types.Int8, ValueType: types.Int32}, types.Int64, "7", "7"},
	} {
		schema := arrow.NewSchema([]arrow.Field{storedField("x", 0, c.from)}, nil)
		file := layout.WithFields(partition.FromBatches("file", fromJSON(schema, "[null,"+c.stored+",null]")))
		m := newMapping([]table.Column{{Name: "x", Type: c.to, StoredNames: []string{"x"}}}, schema)
		expectColumns(t, newTableFile(file, m, nil), map[string][]string{"x": {c.want, "(null)"}})
	}
}

func TestAPartitionValueNeedNotHaveTheEncodingOfItsFile(t *testing.T) {
	encoded := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	schema := arrow.NewSchema([]arrow.Field{storedField("region", 1, encoded)}, nil)
	m := newMapping([]table.Column{{Name: "region", Type: arrow.BinaryTypes.String, ID: 1}}, schema)
	constants := map[string]scalar.Scalar{"region": scalar.NewStringScalar("eu")}
	file := newTableFile(partition.FromBatches("file", fromJSON(schema, `["eu"]`)), m, constants)
	var got []string
	for batch, err := range file.Read(t.Context(), []string{"region"}, 0, 1) {
		got = append(got, must(batch, err).Column(0).ValueStr(0))
	}
	if diff := cmp.Diff([]string{"eu"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTheStoredFieldsOfAColumnThatIsNoStructAreNoColumns(t *testing.T) {
	variant := arrow.StructOf(storedField("metadata", 0, arrow.BinaryTypes.Binary), storedField("value", 0, arrow.BinaryTypes.Binary))
	stored := layout.Expand(arrow.NewSchema([]arrow.Field{storedField("v", 0, variant)}, nil)).Schema
	m := newMapping([]table.Column{{Name: "v", Type: arrow.BinaryTypes.Binary, StoredNames: []string{"v"}}}, stored)
	if m.schema.NumFields() != 1 {
		t.Errorf("the table has the columns %v", m.schema)
	}
}
