// Package filter selects rows by a SQL predicate.
//
// Parse turns text into a Predicate, which knows no schema. Bind resolves its names and types for one partition, and the
// resulting Condition is evaluated on that partition's batches. Decide tells from statistics alone that all rows or none pass.
// All of these are safe for concurrent use.
//
// Values are held in two forms. A literal or a bound is a value, which is exact at any size. The cells of a column are
// keys, which are integers or strings that sort as the cells do. The column's domain translates a value to a key once, so that
// no loop over rows needs to know the column's type.
package filter

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// ErrNoColumn is behind Bind's error for a name that the schema lacks.
var ErrNoColumn = errors.New("no such column")

// Predicate is a parsed filter. A nil Predicate selects all rows.
type Predicate struct {
	root expression
	// lastDecided saves Decide from binding again for each file of a table.
	lastDecided atomic.Pointer[decider]
}

// decider is a predicate that is bound, as far as it can be, to one schema.
type decider struct {
	schema  *arrow.Schema
	root    test
	columns []arrow.Field
}

// And returns the predicate that selects the rows that both a and b select.
func And(a, b *Predicate) *Predicate {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	return &Predicate{root: &junction{operator: and, parts: []expression{a.root, b.root}}}
}

// NotTrue returns the predicate that selects the rows that p does not: SQL's "(p) IS NOT TRUE".
func NotTrue(p *Predicate) *Predicate {
	return &Predicate{root: negate(&unary{of: p.expression(), table: isTable(isTrue)})}
}

func (p *Predicate) expression() expression {
	if p == nil {
		return constant(isTrue)
	}
	return p.root
}

// Bind resolves the predicate's names and types in a schema.
func (p *Predicate) Bind(schema *arrow.Schema) (*Condition, error) {
	b := newBinder(schema)
	root, err := b.bind(p.expression())
	if err != nil {
		return nil, err
	}
	return &Condition{predicate: p, root: root, columns: b.columns}, nil
}

// Decide tells whether all or none of some rows are selected, given the bounds of their columns, which it asks for by the
// schema's names. A comparison that cannot be bound to the schema may have any result.
func (p *Predicate) Decide(schema *arrow.Schema, bounds func(column string) Bounds) Verdict {
	if p == nil {
		return All
	}
	d := p.lastDecided.Load()
	if d == nil || d.schema != schema {
		b := newBinder(schema)
		b.lenient = true
		root, _ := b.bind(p.root) // A lenient binder does not fail.
		d = &decider{schema: schema, root: root, columns: b.columns}
		p.lastDecided.Store(d)
	}
	extents := make([]extent, len(d.columns))
	for i, field := range d.columns {
		extents[i] = extentOf(bounds(field.Name), domainOf(field.Type))
	}
	switch results := d.root.possible(extents); {
	case !results.has(isTrue):
		return None
	case results == only(isTrue):
		return All
	}
	return Some
}

// Condition is a predicate that is bound to a schema.
type Condition struct {
	predicate *Predicate
	root      test
	columns   []arrow.Field
}

// Columns returns the schema's names of the columns that the condition reads, each once.
func (c *Condition) Columns() []string { return namesOf(c.columns) }

// Evaluate reports for each row whether the predicate is TRUE there. The batch has exactly Columns, in that order.
// Their types may differ from the schema's, as the unit of an INT96 timestamp does.
func (c *Condition) Evaluate(batch arrow.RecordBatch) ([]bool, error) {
	root, err := c.rootFor(batch)
	if err != nil {
		return nil, err
	}
	results := make([]truth, batch.NumRows())
	root.evaluate(newRows(batch), results)
	selected := make([]bool, len(results))
	for i, result := range results {
		selected[i] = result == isTrue
	}
	return selected, nil
}

// rootFor returns the test that suits the types of a batch.
func (c *Condition) rootFor(batch arrow.RecordBatch) (test, error) {
	if int(batch.NumCols()) != len(c.columns) {
		return nil, fault.Failed("the filter reads %d columns, but was given %d", len(c.columns), batch.NumCols())
	}
	fields := slices.Clone(c.columns)
	same := true
	for i, column := range batch.Columns() {
		same = same && domainOf(column.DataType()) == domainOf(fields[i].Type)
		fields[i].Type = column.DataType()
	}
	if same {
		return c.root, nil
	}
	return newBinder(arrow.NewSchema(fields, nil)).bind(c.predicate.expression())
}

func namesOf(fields []arrow.Field) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}
