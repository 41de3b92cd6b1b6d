package missing

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/partition"
)

func fromJSON(t *testing.T, kind arrow.DataType, text string) arrow.Array {
	t.Helper()
	values, _, err := array.FromJSON(memory.DefaultAllocator, kind, strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func listing(cells ...string) Values { return Of(partition.TextFormat{Missing: cells}) }

func TestAListedValueBecomesNullInEveryType(t *testing.T) {
	types := arrow.PrimitiveTypes
	dictionary := &arrow.DictionaryType{IndexType: types.Int8, ValueType: arrow.BinaryTypes.String}
	for _, c := range []struct {
		kind                arrow.DataType
		listed, given, want string
	}{
		{types.Int16, "-9.99e2", "[1, -999, null, 999]", "[1, null, null, 999]"},
		{types.Int8, "-999", "[25, -128]", "[25, -128]"}, // -999 wraps around to 25.
		{types.Int32, "2.5", "[2, 3]", "[2, 3]"},
		{types.Uint8, "-1", "[255]", "[255]"},
		{types.Int64, "9007199254740993", "[9007199254740992, 9007199254740993]", "[9007199254740992, null]"},
		{types.Uint64, "18446744073709551615", "[18446744073709551614, 18446744073709551615]", "[18446744073709551614, null]"},
		{types.Float32, "-999.9", "[-999.9, -999]", "[null, -999]"},
		{types.Float64, "99999999", "[99999999, 100000000]", "[null, 100000000]"},
		{types.Float64, "inf", `[1, "+Inf"]`, "[1, null]"},
		{arrow.FixedWidthTypes.Float16, "-1", "[-1, 1]", "[null, 1]"},
		{&arrow.Decimal128Type{Precision: 9, Scale: 2}, "-999", `["-999.00", "-9.99"]`, `[null, "-9.99"]`},
		{arrow.FixedWidthTypes.Boolean, "0", "[false, true]", "[false, true]"},
		{arrow.BinaryTypes.String, "7", `["7", "007"]`, `[null, "007"]`},
		{dictionary, "none", `["a", "none", "a"]`, `["a", null, "a"]`},
		{types.Date32, "9999-12-31", `["9999-12-31", "2024-01-01"]`, `[null, "2024-01-01"]`},
		{arrow.FixedWidthTypes.Timestamp_ms, "1970-01-01", "[0, 1]", "[null, 1]"},
		{layout.SparseType, "0", `[[{"key": 1, "value": 0}, {"key": 2, "value": 5}], []]`, `[[{"key": 2, "value": 5}], []]`},
	} {
		given, want := fromJSON(t, c.kind, c.given), fromJSON(t, c.kind, c.want)
		for start := range int64(given.Len()) { // A slice has an offset into its buffers.
			end := int64(given.Len())
			got := listing(c.listed).Mask(array.NewSlice(given, start, end))
			for i := range got.Len() {
				if got.ValueStr(i) != want.ValueStr(int(start)+i) {
					t.Errorf("%v %s without %s gave %v from row %d, want %s", c.kind, c.given, c.listed, got, start, c.want)
				}
			}
		}
	}
}

func TestValuesCompareHoweverTheyAreWritten(t *testing.T) {
	german := Of(partition.TextFormat{Missing: []string{"-1,50", "9999-12-31", "n.v."}, Decimal: ","})
	for cell, want := range map[string]bool{
		"-1.5": true, "-15e-1": true, "9999-12-31 00:00": true, "n.v.": true, "1.5": false, "x": false,
	} {
		if german.Has(cell) != want {
			t.Errorf("%s: got %t", cell, !want)
		}
	}
	if got := listing("0", "-9").Except(0).Mask(fromJSON(t, arrow.PrimitiveTypes.Int8, "[0, -9]")).String(); got != "[0 (null)]" {
		t.Errorf("without 0, got %s", got)
	}
}
