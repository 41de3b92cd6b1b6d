package text

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/xgbrun/xgbrun/partition"
)

var (
	defaults   partition.TextFormat
	tableNames = []string{"a", "b", "n", "city", "y", "day", "note", "flag"}
	tableRows  = makeRows(600)
)

// makeRows makes a table with every kind of cell. The columns b and city have nulls.
func makeRows(count int) [][]any {
	random := rand.New(rand.NewPCG(1, 1))
	notes := []string{`a, "b"`, "two\nlines", "café", "x;y"}
	rows := make([][]any, count)
	for i := range rows {
		rows[i] = []any{
			float64(random.IntN(40_000)-20_000) / 4,
			random.NormFloat64(),
			random.IntN(50),
			fmt.Sprint("city ", random.IntN(12)),
			random.IntN(2),
			time.Date(2024, 1, 1+random.IntN(300), 0, 0, 0, 0, time.UTC),
			notes[random.IntN(len(notes))],
			random.IntN(2) == 0,
		}
		if i%10 == 3 {
			rows[i][1] = nil
		}
		if i%20 == 7 {
			rows[i][3] = nil
		}
	}
	return rows
}

// dialect is a way to save the table. The zero value is plain CSV.
type dialect struct {
	delimiter, lineEnd, null, padding string
	decimal, thousands                string
	// timeOfDay follows each date.
	timeOfDay string
	// truthCase changes True and False.
	truthCase                            func(string) string
	exponents, quoteAll, noHeader, index bool
}

func (d dialect) text() string {
	d.delimiter = cmp.Or(d.delimiter, ",")
	d.lineEnd = cmp.Or(d.lineEnd, "\n")
	var out strings.Builder
	writeRow := func(index string, row []any) {
		var cells []string
		if d.index {
			cells = append(cells, index)
		}
		for _, value := range row {
			cells = append(cells, d.cell(value))
		}
		out.WriteString(strings.Join(cells, d.delimiter) + d.lineEnd)
	}
	if !d.noHeader {
		var header []any
		for _, name := range tableNames {
			header = append(header, name)
		}
		writeRow("", header)
	}
	for i, row := range tableRows {
		writeRow(strconv.Itoa(i), row)
	}
	return out.String()
}

func (d dialect) cell(value any) string {
	text := fmt.Sprint(value)
	switch value := value.(type) {
	case nil:
		return d.null
	case float64:
		text = d.number(value)
	case time.Time:
		text = value.Format(time.DateOnly) + d.timeOfDay
	case bool:
		text = strings.ToUpper(text[:1]) + text[1:]
		if d.truthCase != nil {
			text = d.truthCase(text)
		}
	}
	if d.quoteAll || strings.ContainsAny(text, "\"\n"+d.delimiter) {
		text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	if d.lineEnd == "\r\n" {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return d.padding + text + d.padding
}

var fourDigits = regexp.MustCompile(`(\d)(\d{3})$`)

func (d dialect) number(value float64) string {
	if d.exponents {
		return fmt.Sprintf("%+.17E", value)
	}
	whole, fraction, _ := strings.Cut(strconv.FormatFloat(value, 'f', -1, 64), ".")
	whole = fourDigits.ReplaceAllString(whole, "${1}"+d.thousands+"${2}")
	return whole + cmp.Or(d.decimal, ".") + cmp.Or(fraction, "0")
}

func encoded(t *testing.T, as encoding.Encoding, text string) string {
	t.Helper()
	text, err := as.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// expectTheTable checks that a file has the table's columns and values, and nothing else that would be trained on.
func expectTheTable(t *testing.T, format partition.TextFormat, text string) {
	t.Helper()
	if err := objection(format, text); err != nil {
		t.Fatal(err)
	}
	frame := open(t, format, text)
	expectEqual(t, activeNames(frame), tableNames)
	expectRows(t, readAll(t, frame[0], tableNames...), tableRows)
	expectRows(t, readRows(t, frame[0], 299, 310, tableNames...), tableRows[299:310])
}

func TestEveryDialectGivesTheSameTable(t *testing.T) {
	plain := dialect{}.text()
	for name, text := range map[string]string{
		"plain":             plain,
		"Excel":             "\ufeff" + dialect{lineEnd: "\r\n", truthCase: strings.ToUpper}.text(),
		"old Mac":           dialect{lineEnd: "\r"}.text(),
		"semicolons":        dialect{delimiter: ";", null: "NA"}.text(),
		"Excel's hint":      "sep=;\n" + dialect{delimiter: ";"}.text(),
		"tabs":              dialect{delimiter: "\t", null: "null", truthCase: strings.ToLower}.text(),
		"bars":              dialect{delimiter: "|"}.text(),
		"spaces":            dialect{padding: "  ", null: "?"}.text(),
		"all quoted":        dialect{quoteAll: true, padding: " "}.text(),
		"blank rows":        "\n" + strings.ReplaceAll(plain, ",True\n", ",True\n\n , ,,\n") + ",,,,,,,\n\n",
		"no last line end":  strings.TrimSuffix(plain, "\n"),
		"empty last column": strings.NewReplacer("flag\n", "flag,\n", "e\n", "e,\n").Replace(plain),
		"times":             dialect{timeOfDay: " 02:00:00+02:00"}.text(),
		"exponents":         dialect{exponents: true}.text(),
		"gzip":              gzipped(plain),
		"UTF-16":            encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), dialect{delimiter: "\t"}.text()),
		"UTF-16, big end":   gzipped(encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), plain)),
		"pandas":            dialect{index: true}.text(),
	} {
		t.Run(name, func(t *testing.T) { expectTheTable(t, defaults, text) })
	}
}

func TestAnAmbiguousFileNamesTheFlagThatSettlesIt(t *testing.T) {
	type format = partition.TextFormat
	plain := dialect{}.text()
	german := dialect{delimiter: ";", decimal: ",", thousands: "."}.text()
	utf16 := encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), dialect{delimiter: "\t"}.text())
	for _, c := range []struct {
		name, text, advice string
		format             format
	}{
		{"decimal commas", dialect{delimiter: ";", decimal: ","}.text(), "--decimal", format{Decimal: ","}},
		{"both marks", german, "--thousands", format{Decimal: ",", Thousands: "."}},
		{"thousands", dialect{thousands: ","}.text(), "--thousands", format{Thousands: ","}},
		{"title", "Sales in 2024\n\n" + plain, "--skip-rows 2", format{SkipRows: 2}},
		{"title with commas", "Sales, by region, 2024\n" + plain, "--skip-rows 1", format{SkipRows: 1}},
		{"padded title", "Report,2024,,,,,,\n" + plain, "--skip-rows 1", format{SkipRows: 1}},
		{"Latin", encoded(t, charmap.Windows1252, plain), "--encoding", format{Encoding: "windows-1252"}},
		{"UTF-16 without its mark", utf16, "--encoding", format{Encoding: "utf-16"}},
		{"dashes", dialect{null: "-"}.text(), `--missing "-"`, format{Missing: []string{"-"}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			expectInputError(t, objection(defaults, c.text), c.advice)
			expectTheTable(t, c.format, c.text)
		})
	}
}

func TestColumnsWithoutAHeaderAreNumbered(t *testing.T) {
	text := dialect{noHeader: true}.text()
	expectInputError(t, objection(defaults, text), "--header=false")

	names := []string{"f0", "f1", "f2", "f3", "f4", "f5", "f6", "f7"}
	frame := open(t, partition.TextFormat{Header: new(false)}, text)
	expectEqual(t, activeNames(frame), names)
	expectRows(t, readAll(t, frame[0], names...), tableRows)

	frame = open(t, partition.TextFormat{Header: new(true)}, "2023,2024\n1,2\n")
	expectEqual(t, readAll(t, frame[0], "2024"), [][]any{{2}})
}

func TestDecimalCommasAreNotTakenForDelimiters(t *testing.T) {
	frame := open(t, partition.TextFormat{Header: new(false), Decimal: ","}, "1,5;2,5;0\n3,5;4,5;1\n")
	expectEqual(t, readAll(t, frame[0], activeNames(frame)...), [][]any{{1.5, 2.5, 0}, {3.5, 4.5, 1}})
}

func TestAMalformedTableIsRefused(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"a,a,y\n1,2,0\n3,4,1\n", `2 columns are named "a"`},
		{"a,b,y\n1,2,0\n3,4\n5,6,1\n", "line 3 has 2 cells, but the first row has 3"},
		{"a,b,y\n1,\"x,0\n3,4,1\n", "line 2 has a quote that is never closed"},
		{"a,b,y\n1,\"x\"z,0\n3,4,1\n", "line 2 has text after a closing quote"},
		{"a,y\n01/02/2024,0\n03/02/2024,1\n", "write dates as 2024-01-31"},
		{"a,y\n$5,0\n$7,1\n", "without units"},
		{"a,y\n1,0\n2,1\n3,maybe\n", `part-0, row 3: column "y" seems to hold numbers, but has "maybe" in line 4`},
		{"a,y\ntrue,0\nfalse,1\nyes,1\n", `row 3: column "a" seems to hold true and false, but has "yes" in line 4`},
		{"a,,y\n1,2,0\n3,4,1\n", "column 2 has no name"},
		{"a,y\n\"" + strings.Repeat("x", 40<<20), "more than 16 MiB"},
		{strings.Repeat("c,", 100_000) + "y\n", "it has 100001 columns; the limit is 100000"},
	} {
		expectInputError(t, objection(defaults, c.text), c.want)
	}
}

func TestAHeaderAloneHasColumnsButNoRows(t *testing.T) {
	frame := open(t, defaults, "a,y\n")
	expectEqual(t, activeNames(frame), []string{"a", "y"})
	expectEqual(t, frame.Sizes(), []int64{0})
}
