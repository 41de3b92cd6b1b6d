package text

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/partition"
)

func TestAColumnHasTheTypeThatHoldsItsCellsInAllFiles(t *testing.T) {
	for _, c := range []struct{ first, second, want string }{
		{"NA", "?", "null"},
		{"NA", "true", "bool"},
		{"1", "-2", "int64"},
		{"1", "0.5", "float64"},
		{"2024-01-31", "NA", "date32"},
		{"2024-01-31", "2024-01-31T10:00", "timestamp[us, tz=UTC]"},
		{"1", "Oslo", "utf8"},
	} {
		for _, file := range open(t, defaults, "x,y\n"+c.first+",0\n", "x,y\n"+c.second+",0\n") {
			if got := fmt.Sprint(file.Info().Schema.Field(0).Type); got != c.want {
				t.Errorf("%s and %s are of the type %s in %s, want %s", c.first, c.second, got, file.Info().Name, c.want)
			}
		}
	}
}

// longTable has whole numbers in x until its last row, and digits in code until well into the second file.
// Each row takes two lines.
func longTable() (rows [][]any, first, second string) {
	const count, firstRows = 120_000, 40_000
	lines := make([]string, count)
	for i := range count {
		x, code := float64(i%1000), "k"
		if i == count-1 {
			x = 0.5
		}
		if i < 45_000 {
			code = strconv.Itoa(i % 7)
		}
		rows = append(rows, []any{x, code, "line\n\"two\",3", i})
		lines[i] = fmt.Sprintf("%v,%s,\"line\n\"\"two\"\",3\",%d\n", x, code, i)
	}
	const header = "x,code,note,id\n"
	return rows, header + strings.Join(lines[:firstRows], ""), header + strings.Join(lines[firstRows:], "")
}

func TestLongFilesAreTypedByAllRowsAndReadFromAnyRow(t *testing.T) {
	rows, first, second := longTable()
	frame := open(t, defaults, gzipped(first), second)
	expectEqual(t, frame.Sizes(), []int64{40_000, 80_000})
	blocks := frame[1].Info().Blocks
	if len(blocks) < 3 || len(frame[0].Info().Blocks) != 1 {
		t.Fatalf("the gzipped file has the blocks %v, and the plain one %v", frame[0].Info().Blocks, blocks)
	}
	columns := []string{"x", "code", "note", "id"}
	expectRows(t, readRows(t, frame[0], 39_990, 40_000, columns...), rows[39_990:40_000])
	for _, r := range [][2]int64{{0, 80_000}, {blocks[0] - 1, blocks[0] + 1}, {blocks[0], blocks[0] + 1}, {79_999, 80_000}} {
		expectRows(t, readRows(t, frame[1], r[0], r[1], columns...), rows[40_000+r[0]:40_000+r[1]])
	}

	err := objection(defaults, first, second+"1O,k,z,1\n")
	expectInputError(t, err, `part-1, row 80001: column "x" seems to hold numbers, but has "1O" in line 160002`)
}

func TestDigitsCanBeReadAsTheyAreWritten(t *testing.T) {
	frame := open(t, defaults, "id,zip,y\n007,02,9\n008,1,0\n")
	expectEqual(t, readAll(t, frame[0], "id", "zip", "y"), [][]any{{7, 2, 9}, {8, 1, 0}})
	for _, column := range layout.Of(frame).Columns {
		expectEqual(t, column.Traits, layout.Traits{Loose: true, Verbatim: column.Name != "y"})
	}
	retyped := layout.Retype(frame[0], layout.Reading{Text: map[string]bool{"id": true, "zip": true}})
	expectEqual(t, readAll(t, retyped, "id", "zip", "y"), [][]any{{"007", "02", 9}, {"008", "1", 0}})
}

func TestMissingAndLiteralCells(t *testing.T) {
	const text = "code,a\nNA,-9\nnull,5\nAB,NaN\n"
	expectEqual(t, readAll(t, open(t, defaults, text)[0], "code", "a"), [][]any{{nil, -9}, {nil, 5}, {"AB", nil}})

	format := partition.TextFormat{Literal: []string{"NA"}, Missing: []string{"-9"}}
	expectEqual(t, readAll(t, open(t, format, text)[0], "code", "a"), [][]any{{"NA", nil}, {nil, 5}, {"AB", nil}})
	expectEqual(t, []bool{MeansMissing(defaults, "NA"), MeansMissing(format, "NA"), MeansMissing(format, "-9")}, []bool{true, false, true})
}

func TestTheValuesOfAFolderKeyAreTypedAsCellsAre(t *testing.T) {
	field, repeat := Constants("year", []string{"2023", "2024", "NULL"})
	expectEqual(t, repeat("2024", field.Type, 2).String(), "[2024 2024]")
	expectEqual(t, repeat("NULL", field.Type, 1).String(), "[(null)]")
	expectEqual(t, repeat("NULL", arrow.BinaryTypes.String, 1).String(), `["NULL"]`)

	field, _ = Constants("year", []string{"2023", "2024", "NULL", "unknown"})
	doubt := layout.TraitsOf(field).Doubt
	if doubt == nil {
		t.Fatal("a stray value passed")
	}
	expectInputError(t, doubt, `column "year" seems to hold numbers, but has "unknown" in a folder's name; rename that`)
}
