package filter

import (
	"slices"
	"strings"
)

const (
	noArithmetic = "arithmetic is not supported; compare a column with a value, and put a name that has this sign in double quotes"
	noSubquery   = "subqueries are not supported; list the values, as in IN (1, 2)"
	noWhere      = "leave out the word WHERE"
	noConditions = "a condition cannot be compared; write IS TRUE or IS FALSE after it"
	noRegexp     = "regular expressions are not supported; use LIKE"
	straighten   = "this is a typographic quote; write ' around text, and \" around a name"
	noBrackets   = "brackets are not supported; write a list as (1, 2), and put a name that has brackets in double quotes"
)

// hints says what to write instead of the symbols and words of other languages, and of the rest of SQL.
var hints = map[string]string{
	"+": noArithmetic, "-": noArithmetic, "*": noArithmetic, "/": noArithmetic, "%": noArithmetic, "^": noArithmetic,
	"&&": "write AND instead of &&", "&": "write AND instead of &",
	"||": "write OR instead of ||", "|": "write OR instead of |",
	"!": "write NOT instead of !", "~": "write NOT instead of ~, or LIKE to match text",
	"=>": "write >= instead of =>", "=<": "write <= instead of =<",
	"<=>": "<=> is not supported; write it with = and IS NULL",
	"::":  "casts are not supported; text in single quotes takes the type of the column that it is compared with",
	"[":   noBrackets,
	"‘":   straighten, "’": straighten, "“": straighten, "”": straighten,
	"ILIKE": "ILIKE is not supported; use LIKE, which minds case",
	"RLIKE": noRegexp, "REGEXP": noRegexp, "SIMILAR": noRegexp,
}

// unexpected returns the error for the next token, where something else was wanted.
func (p *parser) unexpected(wanted string) error {
	t := p.peek()
	if t.kind == endToken {
		return t.errorf("expected %s, but the condition ends", wanted)
	}
	if hint, ok := hints[strings.ToUpper(t.text)]; ok && t.is(t.text) {
		return t.errorf("%s", hint)
	}
	switch previous := p.tokens[max(p.next-1, 0)]; {
	case t.kind == symbolToken || isReserved(t): // The word before it is a column, whatever its name.
	case previous.is("SELECT"):
		return previous.errorf(noSubquery)
	case previous.is("WHERE"):
		return previous.errorf(noWhere)
	case previous.is("CASE"):
		return previous.errorf("CASE is not supported; write it with AND and OR")
	case previous.is("INTERVAL"):
		return previous.errorf("INTERVAL is not supported; write a duration as text, such as '36:00:00'")
	case slices.ContainsFunc([]string{"DATE", "TIME", "TIMESTAMP"}, previous.is) && t.kind == nameToken:
		return t.errorf("a date or time needs single quotes; write %s", asText(t.text))
	case previous.kind == wordToken && !isReserved(previous) && t.kind == wordToken:
		return t.errorf("expected %s, but found %s; put a name that has spaces in double quotes, and text in single quotes",
			wanted, t.written())
	}
	return t.errorf("expected %s, but found %s", wanted, t.written())
}
