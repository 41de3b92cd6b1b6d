package dmatrix

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/cgo"
)

func TestCategoriesGoByValueWhateverTheEncoding(t *testing.T) {
	const cities = `"skipped", "Oslo", null, "", "Oslo"`
	// The first and last entries are in no row of the slice, and one entry is null.
	shuffled := array.NewDictionaryArray(dictionaryOf(texts),
		parse(arrow.PrimitiveTypes.Int8, "0, 3, 2, 1, 4"), parse(texts, `"skipped", "", null, "Oslo", "Oslo", "unused"`))
	for _, values := range []arrow.Array{
		parse(texts, cities), parse(arrow.BinaryTypes.LargeString, cities), parse(arrow.BinaryTypes.StringView, cities),
		parse(dictionaryOf(texts), cities), shuffled,
	} {
		d := NewDictionary()
		expect(t, values.DataType(), must(encode(Column{Dictionary: d}, array.NewSlice(values, 1, 5))), "[0 NaN 1 0]")
		expect(t, values.DataType(), fmt.Sprintf("%q", d.Categories().Text), `["Oslo" ""]`)
	}
}

func TestWholeNumbersOfAnyTypeShareCategories(t *testing.T) {
	c := Column{Dictionary: NewDictionary()}
	for _, step := range []struct {
		values arrow.Array
		want   string
	}{
		{parse(int64s, "16777217, 16777216, null, -7"), "[0 1 NaN 2]"},
		{parse(float64s, `16777217, "NaN", null, -7`), "[0 NaN NaN 2]"},
		{parse(&arrow.Decimal128Type{Precision: 20, Scale: 2}, `"-7.00", "1.00"`), "[2 3]"},
		{parse(arrow.FixedWidthTypes.Boolean, "true"), "[3]"},
		{parse(dictionaryOf(arrow.PrimitiveTypes.Int8), "1, -7"), "[3 2]"},
		{parse(arrow.Null, "null"), "[NaN]"},
	} {
		expect(t, step.values.DataType(), must(encode(c, step.values)), step.want)
	}
	expect(t, "categories", c.Dictionary.Categories().Ints, "[16777217 16777216 -7 1]")
}

func TestUnseenCategoriesAreMissingAndCounted(t *testing.T) {
	agreed, local := DictionaryOf(cgo.Categories{Text: []string{"a", "b"}}), NewDictionary()
	values := parse(texts, `"b", "new", null, "a", "new"`)
	expect(t, "encoded", must(encode(Column{Dictionary: agreed}, values)), "[1 NaN NaN 0 NaN]")
	codes := must(encode(Column{Dictionary: local}, values))
	local.Recode(codes, agreed)
	expect(t, "recoded", codes, "[1 NaN NaN 0 NaN]")
	expect(t, "unseen", agreed.Unseen(), "4")
}

func TestWhatCannotBeACategoryIsRefused(t *testing.T) {
	for _, c := range []struct {
		dictionary *Dictionary
		values     arrow.Array
		want       string
	}{
		{NewDictionary(), parse(float64s, "1, 1.5"), "is 1.5, but must be text or a whole number"},
		{NewDictionary(), parse(float64s, "1e19"), "at most 63 bits"},
		{NewDictionary(), parse(arrow.PrimitiveTypes.Uint64, "9223372036854775808"), "at most 63 bits"},
		{DictionaryOf(cgo.Categories{Text: []string{"1"}}), parse(int64s, "1"), "int64, which does not fit its categories"},
		{DictionaryOf(cgo.Categories{Ints: []int64{1}}), parse(texts, `"1"`), "utf8, which does not fit its categories"},
		{newDictionary(2), parse(int64s, "1, 2, 3"), "the limit for categories"},
	} {
		if _, err := encode(Column{Name: "x", Dictionary: c.dictionary}, c.values); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v gave %v, want %q", c.values, err, c.want)
		}
	}
}
