package filter

import (
	"cmp"
	"math"
	"math/big"
	"strings"
)

func (c *comparison) bindColumns(b *binder) (test, error) {
	left, err := b.resolve(c.left)
	if err != nil {
		return nil, err
	}
	right, err := b.resolve(c.right)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(left.doubt(), right.doubt()); err != nil {
		return nil, err
	}
	switch {
	case left.family == nullFamily || right.family == nullFamily:
		return constant(isNull), nil
	case !left.family.comparesWith(right.family):
		return nil, c.left.columnErrorf(left.field.Name, "column %q has %s and column %q has %s, which cannot be compared",
			left.field.Name, left.holds(), right.field.Name, right.holds())
	case right.encoding == floatKeys:
		return &pairTest{left: right, operator: c.operator.mirrored(), right: left}, nil
	}
	return &pairTest{left: left, operator: c.operator, right: right}, nil
}

// pairTest compares two columns. If only one has floats, that is the left one, and the other's values are rounded to them.
type pairTest struct {
	left, right column
	operator    ordering
}

func (t *pairTest) needsRounding() bool {
	return t.left.encoding == floatKeys && t.right.encoding != floatKeys
}

func (t *pairTest) evaluate(rows *rows, out []truth) {
	left, right := rows.keys(t.left.number), rows.keys(t.right.number)
	table := t.operator.table()
	switch {
	case t.needsRounding():
		compareKeys(left, t.rounded(right, len(out)), table, out)
	case t.left.encoding == t.right.encoding && t.left.unit == t.right.unit && t.left.scale == t.right.scale:
		compareKeys(left, right, table, out)
	default:
		t.compareExactly(left, right, table, out)
	}
	rows.markNulls(t.left.number, out)
	rows.markNulls(t.right.number, out)
}

func compareKeys(left, right keys, table [3]truth, out []truth) {
	for i, key := range left.ints {
		out[i] = table[oneIf(key > right.ints[i])+oneIf(key >= right.ints[i])]
	}
	for i, key := range left.strings {
		out[i] = table[strings.Compare(key, right.strings[i])+1]
	}
}

// compareExactly brings integers of different units, scales or widths to a common unit.
func (t *pairTest) compareExactly(left, right keys, table [3]truth, out []truth) {
	ratio := new(big.Rat).Quo(t.left.step(), t.right.step())
	leftFactor, rightFactor := ratio.Num(), ratio.Denom()
	var stored, a, b big.Int
	for i := range out {
		a.Mul(t.left.storedAt(left, i, &stored), leftFactor)
		b.Mul(t.right.storedAt(right, i, &stored), rightFactor)
		out[i] = table[a.Cmp(&b)+1]
	}
}

// rounded returns the keys that the right column's values have as floats of the left one.
func (t *pairTest) rounded(right keys, n int) keys {
	const exactBits, exactPowers = 53, 22 // Integers and powers of ten up to these are exact as floats, so one division rounds right.
	scale := int(t.right.scale)
	if t.right.encoding == signedKeys && scale == 0 {
		return keys{ints: each(n, func(i int) int64 { return floatKey(t.left.round(float64(right.ints[i]))) })}
	}
	var stored big.Int
	return keys{ints: each(n, func(i int) int64 {
		t.right.storedAt(right, i, &stored)
		switch {
		case 0 <= scale && scale <= exactPowers && stored.BitLen() <= exactBits:
			return floatKey(t.left.round(float64(stored.Int64()) / math.Pow10(scale)))
		case scale == 0 && stored.IsUint64():
			return floatKey(t.left.round(float64(stored.Uint64())))
		}
		return floatKey(t.left.adopt(t.right.valueOf(&stored), false).float)
	})}
}

// storedAt sets n to the integer that a row's key was made from, and returns it.
func (d domain) storedAt(k keys, row int, n *big.Int) *big.Int {
	switch d.encoding {
	case wideKeys:
		var bytes [wideBytes]byte
		copy(bytes[:], k.strings[row])
		return n.Sub(n.SetBytes(bytes[:]), wideBias)
	case unsignedKeys:
		return n.SetUint64(uint64(k.ints[row]) ^ 1<<63)
	}
	return n.SetInt64(k.ints[row])
}

func (t *pairTest) possible(extents []extent) truths {
	left, right := extents[t.left.number], extents[t.right.number]
	return right.results(func(j interval) truths {
		if t.needsRounding() {
			j = interval{min: t.roundEnd(j.min), max: t.roundEnd(j.max)}
		}
		return left.results(func(i interval) truths { return t.operator.resultsFor(i.orderings(j)) })
	})
}

func (t *pairTest) roundEnd(end *value) *value {
	if end == nil {
		return nil
	}
	return new(t.left.adopt(*end, false))
}
