package filter

// truth is a result in SQL's logic. In this order, AND is the least of its parts and OR is the greatest.
type truth uint8

const (
	isFalse truth = iota
	isNull
	isTrue
)

func truthOf(b bool) truth {
	if b {
		return isTrue
	}
	return isFalse
}

// truths is a set of results.
type truths uint8

func only(t truth) truths         { return 1 << t }
func (s truths) has(t truth) bool { return s&only(t) != 0 }

// constant has one result for all rows.
type constant truth

func (c constant) bind(*binder) (test, error) { return c, nil }
func (c constant) possible([]extent) truths   { return only(truth(c)) }

func (c constant) evaluate(_ *rows, out []truth) {
	for i := range out {
		out[i] = truth(c)
	}
}

// unknown stands for a test that could not be bound. Only Decide has such tests, so it is never evaluated.
type unknown struct{ constant }

func (unknown) possible([]extent) truths { return only(isFalse) | only(isNull) | only(isTrue) }

// truthTable gives a result for each truth.
type truthTable [3]truth

// isTable returns the table of IS TRUE, IS FALSE or IS NULL.
func isTable(wanted truth) (table truthTable) {
	table[wanted] = isTrue
	return table
}

// unary is NOT or IS, applied to a condition.
type unary struct {
	of    expression
	table truthTable
}

func negate(e expression) expression {
	return &unary{of: e, table: truthTable{isFalse: isTrue, isNull: isNull, isTrue: isFalse}}
}

func negateIf(negated bool, e expression) expression {
	if negated {
		return negate(e)
	}
	return e
}

func (u *unary) bind(b *binder) (test, error) {
	of, err := b.bind(u.of)
	return &unaryTest{of: of, table: u.table}, err
}

type unaryTest struct {
	of    test
	table truthTable
}

func (u *unaryTest) evaluate(rows *rows, out []truth) {
	u.of.evaluate(rows, out)
	for i, t := range out {
		out[i] = u.table[t]
	}
}

func (u *unaryTest) possible(extents []extent) (results truths) {
	inner := u.of.possible(extents)
	for t, result := range u.table {
		if inner.has(truth(t)) {
			results |= only(result)
		}
	}
	return results
}

type connective string

const (
	and connective = "AND"
	or  connective = "OR"
)

// combine joins each result in into with that in from.
func (c connective) combine(into, from []truth) {
	if c == and {
		for i, t := range from {
			into[i] = min(into[i], t)
		}
		return
	}
	for i, t := range from {
		into[i] = max(into[i], t)
	}
}

// junction is one or more conditions with AND or OR between them.
type junction struct {
	operator connective
	parts    []expression
}

func (j *junction) bind(b *binder) (test, error) {
	bound := &junctionTest{operator: j.operator}
	for _, part := range j.parts {
		t, err := b.bind(part)
		if err != nil {
			return nil, err
		}
		bound.parts = append(bound.parts, t)
	}
	if len(bound.parts) == 1 {
		return bound.parts[0], nil
	}
	return bound, nil
}

type junctionTest struct {
	operator connective
	parts    []test
}

func (j *junctionTest) evaluate(rows *rows, out []truth) {
	j.parts[0].evaluate(rows, out)
	next := make([]truth, len(out))
	for _, part := range j.parts[1:] {
		part.evaluate(rows, next)
		j.operator.combine(out, next)
	}
}

// possible takes the parts as independent, so it may give results that no row can have.
func (j *junctionTest) possible(extents []extent) truths {
	results := j.parts[0].possible(extents)
	for _, part := range j.parts[1:] {
		results = j.operator.combineSets(results, part.possible(extents))
	}
	return results
}

func (c connective) combineSets(left, right truths) (results truths) {
	for a := isFalse; a <= isTrue; a++ {
		for b := isFalse; b <= isTrue; b++ {
			switch {
			case !left.has(a) || !right.has(b):
			case c == and:
				results |= only(min(a, b))
			default:
				results |= only(max(a, b))
			}
		}
	}
	return results
}

// nullCheck is IS NULL, applied to an operand of any type.
type nullCheck struct{ subject *operand }

func (n *nullCheck) bind(b *binder) (test, error) {
	if !n.subject.isColumn {
		return constant(truthOf(n.subject.family == nullFamily)), b.refuseQuotedName(n.subject)
	}
	c, err := b.resolve(n.subject)
	return nullTest{column: c.number}, err
}

type nullTest struct{ column int }

func (n nullTest) evaluate(rows *rows, out []truth) {
	clear(out)
	for i, null := range rows.nulls(n.column) {
		out[i] = truthOf(null)
	}
}

func (n nullTest) possible(extents []extent) (results truths) {
	if extents[n.column].hasNulls {
		results |= only(isTrue)
	}
	if len(extents[n.column].intervals) > 0 {
		results |= only(isFalse)
	}
	return results
}
