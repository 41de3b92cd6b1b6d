package filter

import "strings"

// ordering is a set of the ways in which one value can compare with another. An operator is the set for which it is true.
type ordering uint8

const (
	below ordering = 1 << iota
	equal
	above
)

var comparators = map[string]ordering{
	"=": equal, "==": equal, "<>": below | above, "!=": below | above,
	"<": below, "<=": below | equal, ">": above, ">=": above | equal,
}

func isComparator(t token) bool { return t.kind == symbolToken && comparators[t.text] != 0 }

// orderingOf takes -1, 0 or 1.
func orderingOf(sign int) ordering { return 1 << (sign + 1) }

// mirrored returns the operator for swapped operands.
func (o ordering) mirrored() ordering { return o&equal | o&below<<2 | o&above>>2 }

// table returns an operator's results for below, equal and above.
func (o ordering) table() [3]truth {
	return [3]truth{truthOf(o&below != 0), truthOf(o&equal != 0), truthOf(o&above != 0)}
}

// resultsFor returns the results that an operator has for the possible orderings.
func (o ordering) resultsFor(possible ordering) (results truths) {
	if possible&o != 0 {
		results |= only(isTrue)
	}
	if possible&^o != 0 {
		results |= only(isFalse)
	}
	return results
}

// comparison is two operands with an operator such as <= between them.
type comparison struct {
	left, right *operand
	operator    ordering
}

func (c *comparison) bind(b *binder) (test, error) {
	switch {
	case c.left.isColumn && c.right.isColumn:
		return c.bindColumns(b)
	case c.left.isColumn:
		return c.bindColumnAndLiteral(b)
	case c.right.isColumn:
		swapped := comparison{left: c.right, operator: c.operator.mirrored(), right: c.left}
		return swapped.bindColumnAndLiteral(b)
	}
	if err := b.refuseQuotedName(c.left); err != nil {
		return nil, err
	}
	return c.bindLiterals()
}

func (c *comparison) bindLiterals() (test, error) {
	if c.left.family == nullFamily || c.right.family == nullFamily {
		return constant(isNull), nil
	}
	common := min(c.left.family, c.right.family) // Text is the last family of literals, so it takes the other's.
	if max(c.left.family, c.right.family) == numberFamily {
		common = numberFamily
	}
	left, leftFits := c.left.as(common)
	right, rightFits := c.right.as(common)
	if !leftFits || !rightFits {
		return nil, c.left.errorf("%s cannot be compared with %s", c.left.written(), c.right.written())
	}
	return constant(truthOf(c.operator&orderingOf(left.compare(right)) != 0)), nil
}

func (c *comparison) bindColumnAndLiteral(b *binder) (test, error) {
	subject, err := b.resolve(c.left)
	if err != nil {
		return nil, err
	}
	isEquality := c.operator == equal || c.operator == below|above
	if err := subject.doubt(); err != nil && (!isEquality || !c.right.isTextOrNull()) {
		return nil, err
	}
	if subject.family == nullFamily || c.right.family == nullFamily {
		return constant(isNull), nil
	}
	v, err := subject.coerce(c.right)
	if err != nil {
		return nil, err
	}
	return newLiteralTest(subject, c.operator, v), nil
}

// literalTest compares a column with one value.
type literalTest struct {
	column   column
	operator ordering
	value    value
	position position
}

func newLiteralTest(c column, operator ordering, v value) *literalTest {
	return &literalTest{column: c, operator: operator, value: v, position: c.locate(v)}
}

func (t *literalTest) evaluate(rows *rows, out []truth) {
	table := t.operator.table()
	table[1] = truthOf(t.operator&t.position.keyIs != 0) // A cell that has the key need not equal the value.
	keys := rows.keys(t.column.number)
	intKey, stringKey := t.position.intKey, t.position.stringKey
	for i, key := range keys.ints {
		out[i] = table[oneIf(key > intKey)+oneIf(key >= intKey)]
	}
	for i, key := range keys.strings {
		out[i] = table[strings.Compare(key, stringKey)+1]
	}
	rows.markNulls(t.column.number, out)
}

func (t *literalTest) possible(extents []extent) truths {
	return extents[t.column.number].results(func(i interval) truths {
		return t.operator.resultsFor(i.orderings(point(&t.value)))
	})
}
