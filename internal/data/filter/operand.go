package filter

import (
	"slices"
	"strings"
)

// operand is a column or a literal, as it was written.
type operand struct {
	place
	isColumn bool
	// name is a column's, with dots between its parts.
	name string
	// mayBeText says that a column stands where a value usually does, so its quotes may be the wrong ones or missing.
	mayBeText bool

	// family and value are a literal's.
	family family
	value  value
	// isDouble says that a number has an exponent. As in DuckDB, it is not rounded to a narrower float.
	isDouble bool
}

// isReserved reports whether a token is a keyword that is a name only in quotes.
func isReserved(t token) bool {
	return slices.ContainsFunc([]string{"AND", "OR", "NOT", "IN", "BETWEEN", "LIKE", "IS", "NULL", "TRUE", "FALSE"}, t.is)
}

// rightOperand parses what follows an operator: an operand, which may be in parentheses.
func (p *parser) rightOperand() (*operand, error) {
	start := p.peek()
	parsed, err := p.primary()
	if err != nil {
		return nil, err
	}
	o, ok := parsed.(*operand)
	if !ok {
		return nil, start.errorf(noConditions)
	}
	o.mayBeText = o.isColumn
	return o, nil
}

func (p *parser) operand() (*operand, error) {
	t, second := p.peek(), p.peekSecond()
	switch {
	case t.kind == numberToken, (t.is("-") || t.is("+")) && second.kind == numberToken:
		return p.number()
	case t.kind == textToken:
		return &operand{place: p.take().place, family: textFamily, value: value{text: t.text}}, nil
	case p.accept("NULL"):
		return &operand{place: t.place, family: nullFamily}, nil
	case p.accept("TRUE"), p.accept("FALSE"):
		return &operand{place: t.place, family: boolFamily, value: boolValue(t.is("TRUE"))}, nil
	case t.is("DATE") && second.kind == textToken:
		return p.typedLiteral(instantFamily, parseDate, "a date such as '2024-01-31'")
	case (t.is("TIMESTAMP") || t.is("TIMESTAMPTZ")) && second.kind == textToken:
		return p.typedLiteral(instantFamily, parseInstant, families[instantFamily].example)
	case t.is("TIME") && second.kind == textToken:
		return p.typedLiteral(clockFamily, parseClock, families[clockFamily].example)
	case t.is("SELECT") && second.is("*"), t.is("EXISTS") && second.is("("):
		return nil, t.errorf(noSubquery)
	case t.kind == nameToken, t.kind == wordToken && !isReserved(t):
		return p.column()
	}
	return nil, p.unexpected("a column or a value")
}

func (p *parser) number() (*operand, error) {
	at := p.peek().place
	sign := ""
	if p.peek().kind == symbolToken {
		sign = p.take().text
	}
	digits := p.take()
	at.end = digits.end
	number, ok := parseNumber(sign + digits.text)
	if !ok {
		return nil, at.errorf("the number is out of range; it may have %d digits, and must fit a 64-bit float", maxDigits)
	}
	return &operand{place: at, family: numberFamily, value: number, isDouble: strings.ContainsAny(digits.text, "eE")}, nil
}

// typedLiteral parses a keyword and the text after it.
func (p *parser) typedLiteral(f family, parse func(string) (value, bool), example string) (*operand, error) {
	at := p.take().place
	text := p.take()
	at.end = text.end
	v, ok := parse(strings.TrimSpace(text.text))
	if !ok {
		return nil, text.errorf("%s is not %s", text.written(), example)
	}
	return &operand{place: at, family: f, value: v}, nil
}

func (p *parser) column() (*operand, error) {
	first := p.take()
	at := first.place
	parts := []string{first.text}
	for p.accept(".") {
		if kind := p.peek().kind; kind != wordToken && kind != nameToken {
			return nil, p.unexpected("the name of a field")
		}
		part := p.take()
		at.end = part.end
		parts = append(parts, part.text)
	}
	switch {
	case p.peek().is("(") && first.is("WHERE"):
		return nil, at.errorf(noWhere)
	case p.peek().is("("):
		return nil, at.errorf("functions such as %s() are not supported; test the column itself, with =, <, BETWEEN, LIKE or IS NULL",
			at.written())
	}
	return &operand{place: at, isColumn: true, name: strings.Join(parts, ".")}, nil
}
