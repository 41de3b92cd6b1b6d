package dmatrix

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/params"
)

func TestEveryTypeInEverySlice(t *testing.T) {
	number, fixed := arrow.PrimitiveTypes, arrow.FixedWidthTypes
	for _, c := range []struct {
		kind      arrow.DataType
		zero, big string
		want      float32
	}{
		{number.Int8, "0", "-128", -128},
		{number.Int16, "0", "-32768", -32768},
		{number.Int32, "0", "16777217", 1 << 24},
		{number.Int64, "0", "-9223372036854775808", -1 << 63},
		{number.Uint8, "0", "255", 255},
		{number.Uint16, "0", "65535", 65535},
		{number.Uint32, "0", "4294967295", 1 << 32},
		{number.Uint64, "0", "18446744073709551615", 1 << 64},
		{fixed.Float16, "0", "-1.5", -1.5},
		{number.Float32, "0", "0.1", 0.1},
		{number.Float64, "0", "0.1", 0.1},
		{fixed.Boolean, "false", "true", 1},
		{&arrow.Decimal32Type{Precision: 9, Scale: 2}, `"0"`, `"-1.25"`, -1.25},
		{&arrow.Decimal64Type{Precision: 18, Scale: 3}, `"0"`, `"0.007"`, 0.007},
		{&arrow.Decimal128Type{Precision: 38, Scale: 18}, `"0"`, `"-123.5"`, -123.5},
		{&arrow.Decimal256Type{Precision: 76, Scale: 40}, `"0"`, `"-3"`, -3},
		{fixed.Date32, `"1970-01-01"`, `"1969-12-30"`, -2 * 86400},
		{fixed.Date64, `"1970-01-01"`, `"1970-01-03"`, 2 * 86400},
		{fixed.Timestamp_s, "0", "1700000000", 1.7e9},
		{fixed.Timestamp_ms, "0", "-1500", -1.5},
		{fixed.Timestamp_us, "0", "1500000", 1.5},
		{&arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "UTC"}, "0", "1700000000000000000", 1.7e9},
		{fixed.Duration_ms, "0", "-250", -0.25},
		{fixed.Time32ms, "0", "60500", 60.5},
		{fixed.Time64ns, "0", "500000000", 0.5},
		{dictionaryOf(float64s), "0", "2.5", 2.5},
	} {
		// The pattern does not repeat with the bytes of a bitmap.
		values := parse(c.kind, strings.Join(slices.Repeat([]string{c.big, "null", c.zero}, 7), ","))
		want := slices.Repeat([]float32{c.want, missing, 0}, 7)
		for start := range 10 {
			for _, end := range []int{start, start + 1, 20} {
				got := must(encode(Column{}, array.NewSlice(values, int64(start), int64(end))))
				expect(t, fmt.Sprint(c.kind, " from ", start), got, fmt.Sprint(want[start:end]))
			}
		}
	}
}

func fromBits[T arrow.FixedWidthType](kind arrow.DataType, validity byte, values ...T) arrow.Array {
	buffers := []*memory.Buffer{memory.NewBufferBytes([]byte{validity}), memory.NewBufferBytes(arrow.GetBytes(values))}
	return array.MakeFromData(array.NewData(kind, len(values), buffers, nil, array.UnknownNullCount, 0))
}

func TestNullAndNaNAreMissingAndZeroIsNot(t *testing.T) {
	const infinity = 0x7f800000
	for want, values := range map[string]arrow.Array{
		"[NaN NaN 0]":                  parse(float64s, `null, "NaN", 0`),
		"[NaN NaN]":                    parse(arrow.Null, "null, null"),
		"[NaN 0]":                      fromBits[uint32](arrow.PrimitiveTypes.Float32, 0b10, infinity, 0),
		"[NaN -5.9604645e-08 0 65504]": fromBits[uint16](arrow.FixedWidthTypes.Float16, 0xff, 0x7e00, 0x8001, 0, 0x7bff),
	} {
		expect(t, values.DataType(), must(encode(Column{}, values)), want)
	}
}

func TestBadValuesNameTheirColumnAndRow(t *testing.T) {
	label := Column{Name: "y", Role: "label", Required: true}
	class := Column{Name: "y", Role: "label", Required: true, Dictionary: DictionaryOf(cgo.Categories{Text: []string{"cat"}})}
	weight := Column{Name: "w", Role: "weight", Check: func(v float32) string {
		if v < 0 {
			return "it must not be negative"
		}
		return ""
	}}
	nullEntry := array.NewDictionaryArray(dictionaryOf(float64s), parse(arrow.PrimitiveTypes.Int8, "0, 1"), parse(float64s, "1, null"))
	for _, c := range []struct {
		column Column
		values arrow.Array
		want   string
	}{
		{Column{Name: "x"}, parse(float64s, "1, null, 1e39"), `row 3: feature "x" is 1e+39, which is infinite as a float32`},
		{Column{Name: "x"}, parse(float64s, `"-Inf"`), `row 1: feature "x" is -Inf, which is infinite`},
		{Column{Name: "x"}, parse(texts, `"1"`), `f: feature "x" has the type utf8, which holds no numbers`},
		{label, parse(int64s, "1, null"), `row 2: label "y" is null`},
		{label, parse(float64s, `1, "NaN"`), `row 2: label "y" is NaN`},
		{label, nullEntry, `row 2: label "y" is`},
		{class, parse(texts, `"cat", "dog"`), `row 2: label "y" is "dog", which the training data does not have`},
		{weight, parse(int64s, "0, null, -2"), `row 3: weight "w" is -2, but it must not be negative`},
	} {
		_, err := encode(c.column, c.values)
		if err == nil || !strings.Contains(fault.Locate(err, "f", 0).Error(), c.want) {
			t.Errorf("got %#v, want %s", err, c.want)
		}
	}
}

func TestALabelOutOfRangeSaysWhatTheObjectiveNeeds(t *testing.T) {
	type values = map[string]string
	for _, c := range []struct {
		given       values
		label, want string
	}{
		{values{"objective": "reg:squarederror"}, `"Inf"`, "+Inf, but labels must be finite as a float32"},
		{values{"objective": "binary:logistic"}, "2", "2, but binary:logistic needs labels between 0 and 1"},
		{values{"objective": "count:poisson"}, "-1", "-1, but count:poisson needs labels of 0 or more"},
		{values{"objective": "multi:softprob"}, "0.5", "0.5, but multi:softprob needs text, or whole numbers from 0 to 9999"},
		{values{"objective": "multi:softprob", "num_class": "3"}, "3", "3, but multi:softprob needs text, or whole numbers from 0 to 2"},
		{values{"objective": "rank:ndcg"}, "32", "32, but rank:ndcg needs whole numbers from 0 to 31, unless ndcg_exp_gain=false"},
	} {
		label := Column{Name: "y", Role: "label", Required: true, Check: objective.LabelCheck(params.Values{ByName: c.given})}
		_, err := encode(label, parse(float64s, "1, "+c.label))
		if err == nil {
			t.Fatalf("%v takes the label %s", c.given, c.label)
		}
		expect(t, c.given, fault.Locate(err, "f", 0), `f, row 2: label "y" is `+c.want)
	}
}
