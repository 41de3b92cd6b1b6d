package dmatrix

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
)

// Pick returns a new batch of the named columns, which may be fields of structs, or elements of lists and vectors,
// as Flatten names them. Each list must end with the last of its elements that is named.
func Pick(batch arrow.RecordBatch, names []string) (arrow.RecordBatch, error) {
	columns := layout.Expand(batch.Schema())
	widths := namedWidths(columns.Schema, names)
	picker := newPicker(columns.Schema, names, widths)
	needed := make([]int, len(picker.stored))
	for i, name := range picker.stored {
		found := columns.Schema.FieldIndices(name)
		if len(found) == 0 {
			return nil, layout.OfSchema("", columns.Schema).Missing("feature", name)
		}
		if len(found) > 1 {
			return nil, fault.File("", name, "%d columns are named %q", len(found), name)
		}
		needed[i] = found[0]
	}
	stored := columns.Pick(batch, nil, needed)
	if len(widths) == 0 && len(needed) == len(names) { // Those are just the named columns, in their order.
		return stored, nil
	}
	defer stored.Release()
	return picker.pick(stored)
}

// namedWidths returns the least length that each list must have for some columns to be its elements.
func namedWidths(schema *arrow.Schema, names []string) map[string]int {
	widths := map[string]int{}
	for _, name := range names {
		if list, index, ok := elementOf(schema, name); ok && index < layout.MaxColumns {
			widths[list] = max(widths[list], index+1)
		}
	}
	return widths
}

// elementOf splits a name such as v_3 into its list and index. ok is false if
// the schema has a column of that very name, or no such list of numbers.
func elementOf(schema *arrow.Schema, name string) (list string, index int, ok bool) {
	list, index, ok = layout.SplitElement(name)
	if !ok || schema.HasField(name) {
		return "", 0, false
	}
	found := schema.FieldIndices(list)
	return list, index, len(found) == 1 && mayHaveElements(schema.Field(found[0]).Type)
}

// picker makes batches of some columns, of which some are elements, from batches of the columns that hold them.
type picker struct {
	names []string
	// stored names the columns that hold the wanted ones, each once. lists has, for each, the elements that are wanted, or nil.
	stored []string
	lists  []*wantedElements
	// sources has one for each of names.
	sources []source
}

// source is a place in picker.stored, and the place of an element among those that are wanted of it, or else notWanted.
type source struct{ column, element int }

// newPicker plans to pick from rows of a schema, whose lists have the given widths. It takes an unknown name for a stored column.
func newPicker(schema *arrow.Schema, names []string, widths map[string]int) *picker {
	p := &picker{names: names}
	places := map[string]int{}
	for _, name := range names {
		list, index, isElement := elementOf(schema, name)
		isElement = isElement && index < widths[list]
		if isElement {
			name = list
		}
		column, known := places[name]
		if !known {
			column = len(p.stored)
			places[name] = column
			p.stored = append(p.stored, name)
			p.lists = append(p.lists, nil)
		}
		from := source{column: column, element: notWanted}
		if isElement {
			if p.lists[column] == nil {
				p.lists[column] = newWantedElements(list, widths[list])
			}
			from.element = p.lists[column].add(index)
		}
		p.sources = append(p.sources, from)
	}
	return p
}

// elements counts the columns that are elements.
func (p *picker) elements() (n int) {
	for _, list := range p.lists {
		if list != nil {
			n += list.count
		}
	}
	return n
}

// pick returns a new batch of the wanted columns, from a batch of the stored ones.
func (p *picker) pick(stored arrow.RecordBatch) (arrow.RecordBatch, error) {
	tables := make([][]float32, len(p.lists))
	for i, list := range p.lists {
		if list == nil {
			continue
		}
		var err error
		if tables[i], err = list.columnsOf(stored.Column(i)); err != nil {
			return nil, err
		}
	}
	rows := int(stored.NumRows())
	fields := make([]arrow.Field, len(p.names))
	arrays := make([]arrow.Array, len(p.names))
	for i, from := range p.sources {
		if from.element == notWanted {
			fields[i], arrays[i] = stored.Schema().Field(from.column), stored.Column(from.column)
			continue
		}
		values := memory.NewBufferBytes(arrow.Float32Traits.CastToBytes(tables[from.column][from.element*rows:][:rows]))
		fields[i] = arrow.Field{Name: p.names[i], Type: arrow.PrimitiveTypes.Float32}
		arrays[i] = array.NewFloat32Data(array.NewData(fields[i].Type, rows, []*memory.Buffer{nil, values}, nil, 0, 0))
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(rows)), nil
}
