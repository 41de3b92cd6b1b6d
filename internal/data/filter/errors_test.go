package filter_test

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/fault"
)

// mistake is a text whose error has a certain start, which gives the place, and a certain piece of advice.
type mistake struct{ text, place, advice string }

func (m mistake) check(t *testing.T, err error) {
	t.Helper()
	if !fault.IsInput(err) || !strings.HasPrefix(err.Error(), m.place) || !strings.Contains(err.Error(), m.advice) {
		t.Errorf("%.60s: got %v; want %s ... %s", m.text, err, m.place, m.advice)
	}
}

var syntaxMistakes = []mistake{
	{" ", "the condition is empty", ""},
	{"a = '\xff'", "the condition is not valid UTF-8", ""},
	{"a >", "at character 4, after `a >`: ", "expected a column or a value, but the condition ends"},
	{"é = 'ü' AND\n\t) or\nb", "at character 14, near `) or b`: ", "but found )"},
	{"(a = 1", "at character 7,", "expected AND, OR or )"},
	{"a = 1)", "at character 6,", "expected AND, OR or the end"},
	{"a = 1, b = 2", "at character 6,", "expected AND, OR or the end"},
	{"a = 'it's'", "at character 10,", "is not closed"},
	{"a = 1 /* and", "at character 7,", "no closing */"},
	{"a + 1 > 2", "at character 3,", "arithmetic is not supported"},
	{"a > 2-1", "at character 6,", "arithmetic is not supported"},
	{"-a > 2", "at character 1,", "arithmetic is not supported"},
	{"year(day) = 2024", "at character 1,", "functions such as year() are not supported"},
	{"a IN (SELECT b FROM t)", "at character 7,", "subqueries"},
	{"a IN (select * from t)", "at character 7,", "subqueries"},
	{"a = 1 && b = 2", "at character 7,", "write AND"},
	{"(a = 1) | (b = 2)", "at character 9,", "write OR"},
	{"!a", "at character 1,", "write NOT"},
	{"a => 1", "at character 3,", "write >="},
	{"a::int = 1", "at character 2,", "casts are not supported"},
	{"a = ‘x’", "at character 5,", "typographic quote"},
	{"day > 2024-01-01", "at character 7, near `2024-01-01`: ", "write '2024-01-01'"},
	{"day > 2024/1/5 10:00 AND a", "at character 7,", "write '2024-1-5 10:00'"},
	{"time > 09:30", "at character 8,", "write '09:30'"},
	{`day > DATE "2024-01-01"`, "at character 12,", "write '2024-01-01'"},
	{"day > DATE '2023-02-29'", "at character 12,", "is not a date"},
	{"day > DATE '2024-01-01 10:00'", "at character 12,", "is not a date"},
	{"t > TIMESTAMP '2024-01-01 10:00 Europe/Oslo'", "at character 15,", "+01:00"},
	{"t > TIME '24:00:01'", "at character 10,", "is not a time"},
	{"t > INTERVAL '1' day", "at character 5,", "INTERVAL is not supported"},
	{"30d_sales > 1", "at character 1,", `write "30d_sales" for a column`},
	{"a > 1e309", "at character 5,", "out of range"},
	{"a > 1e-999999999", "at character 5,", "out of range"},
	{"unit price > 1", "at character 6,", "put a name that has spaces in double quotes"},
	{"WHERE a = 1", "at character 1,", "leave out the word WHERE"},
	{"where (a = 1)", "at character 1,", "leave out the word WHERE"},
	{"1 < a < 3", "at character 7,", "use BETWEEN"},
	{"(a > 1) = TRUE", "at character 9,", "write IS TRUE"},
	{"a IS 1", "at character 6,", "compare other values with ="},
	{"a IS DISTINCT FROM b", "at character 6,", "not supported"},
	{"a NOT NULL", "at character 7,", "write IS NOT NULL"},
	{"a IN [1, 2]", "at character 6,", "list in parentheses"},
	{"a IN ()", "at character 7,", "expected a column or a value"},
	{"a IN (1 2)", "at character 9,", "expected a comma or )"},
	{"a BETWEEN 1 OR 2", "at character 13,", "the AND of BETWEEN"},
	{`a LIKE "x%"`, "at character 8,", "single quotes"},
	{"a NOT ilike 'x'", "at character 7,", "use LIKE"},
	{"a LIKE 'x!' ESCAPE '!'", "at character 8,", "ends with its escape character"},
	{"a LIKE 'x' ESCAPE '!!'", "at character 19,", "one character"},
	{"a. = 1", "at character 4,", "the name of a field"},
	{strings.Repeat("(", 201) + "a" + strings.Repeat(")", 201), "at character 202,", "more than 200 deep"},
	{strings.Repeat("NOT ", 201) + "a", "at character 805,", "more than 200 deep"},
}

func TestSyntaxErrorsPointAtTheirPlace(t *testing.T) {
	tooLong := mistake{strings.Repeat("a", 1<<20+1), "the condition has 1048577 bytes, and the limit is 1048576", ""}
	for _, m := range append(syntaxMistakes, tooLong) {
		_, err := filter.Parse(m.text)
		m.check(t, err)
	}
}

func TestBindErrorsPointAtTheirPlace(t *testing.T) {
	for _, c := range []struct {
		mistake
		column    string
		isUnknown bool
	}{
		{mistake{"n = 1 AND tmestamp IS NULL", "at character 11,", `no column "tmestamp"; did you mean "timestamp"?`}, "tmestamp", true},
		{mistake{`s = "Norway"`, "at character 5,", "for text, write 'Norway' in single quotes"}, "Norway", true},
		{mistake{"s IN ('a', Norway)", "at character 12,", "for text, write 'Norway' in single quotes"}, "Norway", true},
		{mistake{"user IS NULL", "at character 1,", "such as user.age"}, "user", true},
		{mistake{"date < CURRENT_DATE", "at character 8,", "write the date out"}, "CURRENT_DATE", true},
		{mistake{"Twin = 1", "at character 1,", `several columns: "twin", "TWIN"`}, "Twin", false},
		{mistake{"N = 'many'", "at character 5,", `column "n" has numbers, but 'many' is not a number`}, "n", false},
		{mistake{"n IN (1, '0x10p0')", "at character 10,", "is not a number"}, "n", false},
		{mistake{"s = 007", "at character 5,", "compare it with text: '007'"}, "s", false},
		{mistake{"s > DATE '2024-01-01'", "at character 5,", "compare it with text: '2024-01-01'"}, "s", false},
		{mistake{"date > 20240101", "at character 8,", "such as '2024-01-31'"}, "date", false},
		{mistake{"date > '01/02/2024'", "at character 8,", "such as '2024-01-31'"}, "date", false},
		{mistake{"wait > 5", "at character 8,", "such as '36:00:00'"}, "wait", false},
		{mistake{"s < n", "at character 1,", "cannot be compared"}, "s", false},
		{mistake{"list = list", "at character 1,", "cannot be compared"}, "list", false},
		{mistake{"list = 1", "at character 8,", "only IS NULL"}, "list", false},
		{mistake{"date LIKE '2024%'", "at character 1,", "LIKE needs text"}, "date", false},
		{mistake{"ok AND n", "at character 8,", "not a condition"}, "n", false},
		{mistake{"n = 1 OR 2", "at character 10,", "2 is a value, not a condition"}, "", false},
		{mistake{"'n > 1'", "at character 1,", "is a value, not a condition"}, "", false},
		{mistake{"'age' > 18", "at character 1,", "cannot be compared"}, "", false},
		{mistake{"'s' <> 'eu'", "at character 1,", `write "s" for the column`}, "s", false},
		{mistake{"'s' NOT IN ('eu')", "at character 1,", `write "s" for the column`}, "s", false},
		{mistake{"'s' LIKE 'e%'", "at character 1,", `write "s" for the column`}, "s", false},
		{mistake{"'s' IS NOT NULL", "at character 1,", `write "s" for the column`}, "s", false},
	} {
		_, err := must(filter.Parse(c.text)).Bind(sampleTable().Schema())
		c.check(t, err)
		if err != nil && (fault.From(err).Column != c.column || errors.Is(err, filter.ErrNoColumn) != c.isUnknown) {
			t.Errorf("%s: got %#v", c.text, err)
		}
	}
}

// FuzzParse takes any text as far as it goes: to an error of one short line, or to results that Decide does not contradict.
func FuzzParse(f *testing.F) {
	for _, c := range resultCases {
		f.Add(c[0])
	}
	for _, m := range syntaxMistakes {
		f.Add(m.text)
	}
	table := sampleTable()
	f.Fuzz(func(t *testing.T, text string) {
		var selected []bool
		p, err := filter.Parse(text)
		if err == nil {
			p.Decide(table.Schema(), func(string) filter.Bounds { return filter.Bounds{} })
			selected, err = selectRows(p, table)
		}
		if err != nil {
			message := err.Error()
			if !fault.IsInput(err) || strings.ContainsAny(message, "\r\n") || !utf8.ValidString(message) || len(message) > 1500 {
				t.Fatalf("got the error %q", message)
			}
			return
		}
		for row := range selected {
			verdict := p.Decide(table.Schema(), boundsOfRow(table, row))
			if verdict == filter.All && !selected[row] || verdict == filter.None && selected[row] {
				t.Fatalf("row %d has the verdict %d, but selected is %v", row, verdict, selected[row])
			}
		}
	})
}
