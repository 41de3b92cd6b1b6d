package filter

import (
	"strings"
	"unicode/utf8"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// The limits of a predicate's text.
const (
	maxBytes = 1 << 20
	maxDepth = 200 // of parentheses and NOT
)

// Parse reads a predicate. Its error points at a place in the text, and names no flag.
func Parse(text string) (*Predicate, error) {
	switch {
	case len(text) > maxBytes:
		return nil, fault.Input("the condition has %d bytes, and the limit is %d", len(text), maxBytes)
	case !utf8.ValidString(text):
		return nil, fault.Input("the condition is not valid UTF-8")
	case strings.TrimSpace(text) == "":
		return nil, fault.Input("the condition is empty; write one such as age >= 18")
	}
	tokens, err := tokenize(text)
	if err != nil {
		return nil, err
	}
	p := &parser{tokens: tokens}
	root, err := p.disjunction()
	if err != nil {
		return nil, err
	}
	if p.peek().kind != endToken {
		return nil, p.unexpected("AND, OR or the end")
	}
	return &Predicate{root: root}, nil
}

// parser has a method for each level of precedence, from OR down to an operand.
type parser struct {
	tokens []token
	next   int
	depth  int
}

func (p *parser) peek() token { return p.tokens[p.next] }

// peekSecond returns the token after the next one.
func (p *parser) peekSecond() token { return p.tokens[min(p.next+1, len(p.tokens)-1)] }

// take consumes the next token, which must not be the end.
func (p *parser) take() token {
	p.next++
	return p.tokens[p.next-1]
}

// accept consumes the next token if it is the given keyword or symbol.
func (p *parser) accept(text string) bool {
	if !p.peek().is(text) {
		return false
	}
	p.next++
	return true
}

// nested parses something one level deeper.
func (p *parser) nested(parse func() (expression, error)) (expression, error) {
	if p.depth == maxDepth {
		return nil, p.peek().errorf("parentheses and NOT are nested more than %d deep", maxDepth)
	}
	p.depth++
	defer func() { p.depth-- }()
	return parse()
}

func (p *parser) disjunction() (expression, error) { return p.series(or, p.conjunction) }
func (p *parser) conjunction() (expression, error) { return p.series(and, p.negation) }

// series parses one or more parts with an operator between them.
func (p *parser) series(operator connective, parsePart func() (expression, error)) (expression, error) {
	var parts []expression
	for more := true; more; more = p.accept(string(operator)) {
		part, err := parsePart()
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	return &junction{operator: operator, parts: parts}, nil
}

func (p *parser) negation() (expression, error) {
	if !p.accept("NOT") {
		return p.isTest()
	}
	inner, err := p.nested(p.negation)
	if err != nil {
		return nil, err
	}
	return negate(inner), nil
}

// isTest parses a relation, and any IS [NOT] NULL, TRUE or FALSE after it.
func (p *parser) isTest() (expression, error) {
	subject, err := p.relation()
	if err != nil || !p.accept("IS") {
		return subject, err
	}
	negated := p.accept("NOT")
	var result expression
	switch {
	case p.accept("NULL"):
		result = &unary{of: subject, table: isTable(isNull)}
		if o, ok := subject.(*operand); ok {
			result = &nullCheck{o}
		}
	case p.accept("TRUE"):
		result = &unary{of: subject, table: isTable(isTrue)}
	case p.accept("FALSE"):
		result = &unary{of: subject, table: isTable(isFalse)}
	case p.peek().is("DISTINCT"):
		return nil, p.peek().errorf("IS DISTINCT FROM is not supported; write it with =, <> and IS NULL")
	default:
		return nil, p.peek().errorf("IS takes only NULL, TRUE or FALSE; compare other values with = or <>")
	}
	return negateIf(negated, result), nil
}

// relation parses a primary, and any comparison, IN, BETWEEN or LIKE after it.
func (p *parser) relation() (expression, error) {
	first, err := p.primary()
	if err != nil {
		return nil, err
	}
	negated := p.accept("NOT")
	next := p.peek()
	var parseRest func(left *operand) (expression, error)
	switch {
	case next.is("IN"):
		parseRest = p.inList
	case next.is("BETWEEN"):
		parseRest = p.between
	case next.is("LIKE"):
		parseRest = p.like
	case negated && next.is("NULL"):
		return nil, next.errorf("write IS NOT NULL")
	case negated:
		return nil, p.unexpected("IN, BETWEEN or LIKE")
	case isComparator(next):
		parseRest = func(left *operand) (expression, error) { return p.comparison(left, comparators[next.text]) }
	default:
		return first, nil
	}
	left, ok := first.(*operand)
	if !ok {
		return nil, next.errorf(noConditions)
	}
	p.take()
	result, err := parseRest(left)
	if err != nil {
		return nil, err
	}
	return negateIf(negated, result), nil
}

func (p *parser) primary() (expression, error) {
	if !p.accept("(") {
		return p.operand()
	}
	inner, err := p.nested(p.disjunction)
	if err != nil {
		return nil, err
	}
	if !p.accept(")") {
		return nil, p.unexpected("AND, OR or )")
	}
	return inner, nil
}

func (p *parser) comparison(left *operand, operator ordering) (expression, error) {
	right, err := p.rightOperand()
	if err != nil {
		return nil, err
	}
	if isComparator(p.peek()) {
		return nil, p.peek().errorf("comparisons cannot be chained; join them with AND, or use BETWEEN")
	}
	return &comparison{left: left, operator: operator, right: right}, nil
}

func (p *parser) between(subject *operand) (expression, error) {
	low, err := p.rightOperand()
	if err != nil {
		return nil, err
	}
	if !p.accept("AND") {
		return nil, p.unexpected("the AND of BETWEEN")
	}
	high, err := p.rightOperand()
	if err != nil {
		return nil, err
	}
	return &junction{operator: and, parts: []expression{
		&comparison{left: subject, operator: above | equal, right: low},
		&comparison{left: subject, operator: below | equal, right: high},
	}}, nil
}

// inList makes one set of a column's literals. Any other item is a comparison of its own.
func (p *parser) inList(subject *operand) (expression, error) {
	if !p.accept("(") {
		return nil, p.peek().errorf("IN takes a list in parentheses, such as IN (1, 2)")
	}
	set := &membership{subject: subject}
	anyOf := &junction{operator: or}
	for more := true; more; more = p.accept(",") {
		item, err := p.rightOperand()
		if err != nil {
			return nil, err
		}
		if subject.isColumn && !item.isColumn {
			set.items = append(set.items, item)
		} else {
			anyOf.parts = append(anyOf.parts, &comparison{left: subject, operator: equal, right: item})
		}
	}
	if !p.accept(")") {
		return nil, p.unexpected("a comma or )")
	}
	if len(set.items) > 0 {
		anyOf.parts = append(anyOf.parts, set)
	}
	return anyOf, nil
}

func (p *parser) like(subject *operand) (expression, error) {
	if p.accept("NULL") {
		return &likeness{subject: subject}, nil
	}
	if p.peek().kind != textToken {
		return nil, p.peek().errorf("LIKE takes a pattern in single quotes, such as 'a%%'")
	}
	text := p.take()
	escape := ""
	if p.accept("ESCAPE") {
		if p.peek().kind != textToken || utf8.RuneCountInString(p.peek().text) > 1 {
			return nil, p.peek().errorf("ESCAPE takes one character in single quotes, such as '!'")
		}
		escape = p.take().text
	}
	compiled, ok := compilePattern(text.text, escape)
	if !ok {
		return nil, text.errorf("the pattern ends with its escape character; write that twice to match it")
	}
	return &likeness{subject: subject, pattern: compiled}, nil
}
