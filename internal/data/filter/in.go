package filter

import (
	"slices"
	"sync"
)

// membership is a column IN a list of literals.
type membership struct {
	subject *operand
	items   []*operand
	// sets has a *valueSet for each domain that the column has had, so that a long list is converted once for all files.
	sets sync.Map
}

// valueSet is the items of a list in one domain.
type valueSet struct {
	sorted []value
	// The keys leave out the values that no cell can have.
	intKeys    map[int64]bool
	stringKeys map[string]bool
	// otherwise is the result for a value that is not in the list: NULL if the list has a NULL.
	otherwise truth
}

func (m *membership) bind(b *binder) (test, error) {
	subject, err := b.resolve(m.subject)
	if err != nil {
		return nil, err
	}
	isTyped := func(item *operand) bool { return !item.isTextOrNull() }
	if err := subject.doubt(); err != nil && slices.ContainsFunc(m.items, isTyped) {
		return nil, err
	}
	if subject.family == nullFamily {
		return constant(isNull), nil
	}
	set, ok := m.sets.Load(subject.domain)
	if !ok {
		if set, err = newValueSet(subject, m.items); err != nil {
			return nil, err
		}
		m.sets.Store(subject.domain, set)
	}
	if len(set.(*valueSet).sorted) == 0 {
		return constant(isNull), nil
	}
	return &setTest{column: subject.number, valueSet: set.(*valueSet)}, nil
}

func newValueSet(subject column, items []*operand) (*valueSet, error) {
	set := &valueSet{intKeys: map[int64]bool{}, stringKeys: map[string]bool{}, otherwise: isFalse}
	for _, item := range items {
		if item.family == nullFamily {
			set.otherwise = isNull
			continue
		}
		v, err := subject.coerce(item)
		if err != nil {
			return nil, err
		}
		set.sorted = append(set.sorted, v)
		switch p := subject.locate(v); {
		case p.keyIs != equal:
		case subject.hasStringKeys():
			set.stringKeys[p.stringKey] = true
		default:
			set.intKeys[p.intKey] = true
		}
	}
	slices.SortFunc(set.sorted, value.compare)
	return set, nil
}

type setTest struct {
	column int
	*valueSet
}

func (t *setTest) evaluate(rows *rows, out []truth) {
	keys := rows.keys(t.column)
	table := [2]truth{t.otherwise, isTrue}
	for i, key := range keys.ints {
		out[i] = table[oneIf(t.intKeys[key])]
	}
	for i, key := range keys.strings {
		out[i] = table[oneIf(t.stringKeys[key])]
	}
	rows.markNulls(t.column, out)
}

func (t *setTest) possible(extents []extent) truths {
	return extents[t.column].results(func(i interval) truths {
		first := 0 // of the items that are not below the interval
		if i.min != nil {
			first, _ = slices.BinarySearchFunc(t.sorted, *i.min, value.compare)
		}
		switch {
		case first == len(t.sorted), i.max != nil && t.sorted[first].compare(*i.max) > 0:
			return only(t.otherwise)
		case i.isPoint():
			return only(isTrue)
		}
		return only(isTrue) | only(t.otherwise)
	})
}
