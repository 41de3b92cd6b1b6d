package filter

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// expression is a part of a predicate, as it was written.
type expression interface {
	bind(b *binder) (test, error)
}

// test is an expression whose columns and types are known.
type test interface {
	// evaluate writes the result for each row.
	evaluate(rows *rows, out []truth)
	// possible returns at least all the results that rows within the extents can have. There is an extent for each column.
	possible(extents []extent) truths
}

// binder turns expressions into tests, for one schema.
type binder struct {
	schema *arrow.Schema
	// lenient makes a test with any result of what would be an error.
	lenient bool
	// columns has the fields that were named so far. Tests refer to them by their number here.
	columns []arrow.Field
}

// newBinder takes a nil schema, as an empty file has, for one without columns.
func newBinder(schema *arrow.Schema) *binder {
	if schema == nil {
		schema = arrow.NewSchema(nil, nil)
	}
	return &binder{schema: schema}
}

func (b *binder) bind(e expression) (test, error) {
	t, err := e.bind(b)
	if err != nil && b.lenient {
		return unknown{}, nil
	}
	return t, err
}

// column is a name that was found in the schema.
type column struct {
	domain
	number int
	field  arrow.Field
}

// resolve finds a column by its exact name, or else by a name that differs only in case.
func (b *binder) resolve(o *operand) (column, error) {
	found, _ := b.schema.FieldsByName(o.name)
	if len(found) == 0 {
		for i := range b.schema.NumFields() {
			if field := b.schema.Field(i); strings.EqualFold(field.Name, o.name) {
				found = append(found, field)
			}
		}
	}
	if len(found) == 0 {
		return column{}, b.noColumn(o)
	}
	if len(found) > 1 {
		return column{}, o.columnErrorf(o.name, "%s matches several columns: %s", o.written(), fault.Quoted(namesOf(found)))
	}
	field := found[0]
	number := slices.IndexFunc(b.columns, func(f arrow.Field) bool { return f.Name == field.Name })
	if number < 0 {
		number = len(b.columns)
		b.columns = append(b.columns, field)
	}
	return column{domain: domainOf(field.Type), number: number, field: field}, nil
}

func (b *binder) noColumn(o *operand) error {
	if b.lenient {
		return ErrNoColumn // Nobody will read it, so it is not worth a search for similar names.
	}
	names := namesOf(b.schema.Fields())
	hint := fault.DidYouMean(shorten(o.name), names)
	firstField := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, o.name+".") })
	switch {
	case firstField >= 0:
		hint = "; name one of its fields, such as " + names[firstField]
	case b.isElement(o.name):
		hint = "; a filter cannot look at the elements of lists and vectors, nor at the features of LIBSVM"
	case slices.Contains([]string{"current_date", "current_timestamp"}, strings.ToLower(o.name)):
		hint = "; write the date out, such as '2024-01-31'"
	case o.mayBeText:
		hint = "; for text, write " + asText(o.name) + " in single quotes" + hint
	}
	err := o.columnErrorf(o.name, "there is no column %q%s", shorten(o.name), hint)
	err.Err = ErrNoColumn
	return err
}

// isElement reports whether a name is that of a feature which is only a part of a column, such as v_3 or f3.
func (b *binder) isElement(name string) bool {
	list, _, isNumbered := layout.SplitElement(name)
	lists, _ := b.schema.FieldsByName(list)
	inList := isNumbered && len(lists) > 0 && layout.HasElements(lists[0].Type)
	return inList || layout.Layout{Sparse: layout.IsSparse(b.schema)}.Implies(name)
}

// refuseQuotedName is for the first operand of a test without columns. SQL has 'region' <> 'eu' true for all rows, which
// nobody means if there is such a column.
func (b *binder) refuseQuotedName(o *operand) error {
	// A lenient binder may have only some of the columns.
	if o.family == textFamily && (b.lenient || b.schema.HasField(o.value.text)) {
		return o.columnErrorf(o.value.text, "single quotes make text; write %q for the column", shorten(o.value.text))
	}
	return nil
}

func (p place) columnErrorf(name, format string, args ...any) *job.Error {
	err := p.errorf(format, args...)
	err.Column = name
	return err
}

// doubt returns the error that the column's reader has left for any use that depends on its type, or nil.
func (c column) doubt() error {
	if doubt := layout.TraitsOf(c.field).Doubt; doubt != nil {
		return doubt
	}
	return nil
}

// holds describes the column for a message.
func (c column) holds() string {
	if c.family == otherFamily {
		return "values of type " + shorten(c.field.Type.String())
	}
	return families[c.family].plural
}

// coerce returns a literal as it compares with the column's values. Neither is of the null family.
func (c column) coerce(literal *operand) (value, error) {
	name := c.field.Name
	if c.family == otherFamily {
		return value{}, literal.columnErrorf(name, "column %q has %s, which allow only IS NULL and IS NOT NULL", name, c.holds())
	}
	v, ok := literal.as(c.family)
	switch {
	case ok:
		return c.adopt(v, literal.isDouble), nil
	case c.family == textFamily:
		written := literal.source[literal.start:literal.end]
		if _, quoted, isTyped := strings.Cut(written, "'"); isTyped {
			written = strings.TrimSuffix(quoted, "'")
		}
		return value{}, literal.columnErrorf(name, "column %q has text, so compare it with text: %s", name, asText(written))
	}
	return value{}, literal.columnErrorf(name, "column %q has %s, but %s is not %s",
		name, c.holds(), literal.written(), families[c.family].example)
}

// as returns a literal's value in a family. Text is parsed.
func (o *operand) as(f family) (value, bool) {
	if o.family == textFamily && f != textFamily {
		return families[f].parse(strings.TrimSpace(o.value.text))
	}
	return o.value, o.family.comparesWith(f)
}

// isTextOrNull reports whether an operand is a literal that says nothing of the type of what it is compared with.
func (o *operand) isTextOrNull() bool {
	return !o.isColumn && (o.family == textFamily || o.family == nullFamily)
}

// bind makes a condition of an operand that stands alone.
func (o *operand) bind(b *binder) (test, error) {
	if !o.isColumn {
		switch o.family {
		case nullFamily:
			return constant(isNull), nil
		case boolFamily:
			return constant(truthOf(o.value.exact.Sign() != 0)), nil
		}
		return nil, o.errorf("%s is a value, not a condition; compare a column with it", o.written())
	}
	c, err := b.resolve(o)
	if err != nil {
		return nil, err
	}
	if err := c.doubt(); err != nil {
		return nil, err
	}
	switch c.family {
	case nullFamily:
		return constant(isNull), nil
	case boolFamily:
		return newLiteralTest(c, equal, boolValue(true)), nil
	}
	return nil, o.columnErrorf(c.field.Name, "column %q has %s, so it is not a condition; compare it with a value", c.field.Name, c.holds())
}
