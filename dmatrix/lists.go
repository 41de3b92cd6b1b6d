package dmatrix

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// isVector reports whether a type is a list of numbers.
func isVector(t arrow.DataType) bool {
	list, ok := t.(arrow.ListLikeType)
	return ok && t.ID() != arrow.MAP && layout.KindOf(list.Elem()) <= layout.Real
}

// Flatten gives each element of a list of numbers a column of its own: v_0, v_1 and so on
// for the list v. All rows must be null, or as long as the frame's first that is not.
func Flatten(ctx context.Context, frame partition.Frame) partition.Frame {
	frame = slices.Clone(frame)
	widths := map[string]int{}
	for i := range frame {
		frame[i] = layout.WithFields(frame[i])
		p := frame[i]
		for _, field := range vectorsOf(p.Info().Schema) {
			if widths[field.Name] == 0 {
				widths[field.Name] = listWidth(ctx, p, field)
			}
		}
	}
	flat := slices.Clone(frame)
	for i, p := range frame {
		if vectorsOf(p.Info().Schema) != nil {
			flat[i] = newFlattened(p, widths)
		}
	}
	return flat
}

// vectorsOf returns the lists of numbers in a schema, which may be nil.
func vectorsOf(schema *arrow.Schema) (fields []arrow.Field) {
	if schema == nil {
		return nil
	}
	for i := range schema.NumFields() {
		if isVector(schema.Field(i).Type) {
			fields = append(fields, schema.Field(i))
		}
	}
	return fields
}

// listWidth returns the length of the first list that is not null or empty, or else 0.
// It ignores a failure to read, which happens again and is reported if the column is used.
func listWidth(ctx context.Context, p partition.Partition, field arrow.Field) int {
	if fixed, ok := field.Type.(*arrow.FixedSizeListType); ok {
		return int(fixed.Len())
	}
	for batch, err := range p.Read(ctx, []string{field.Name}, 0, p.Info().Rows()) {
		if err != nil {
			break
		}
		lists := batch.Column(0).(array.ListLike)
		for row := range lists.Len() {
			if from, to := lists.ValueOffsets(row); lists.IsValid(row) && to > from {
				return int(to - from)
			}
		}
	}
	return 0
}

// flattened is a partition whose schema also has a column for each element of inner's lists.
type flattened struct {
	inner  partition.Partition
	widths map[string]int
	info   partition.Info
}

func newFlattened(p partition.Partition, widths map[string]int) *flattened {
	f := &flattened{p, widths, p.Info()}
	var fields []arrow.Field
	for _, field := range f.info.Schema.Fields() {
		width := min(widths[field.Name], layout.MaxColumns+1) // One column too many is enough for the job to be refused.
		if !isVector(field.Type) || width == 0 {
			fields = append(fields, field)
			continue
		}
		structs := layout.TraitsOf(field).Structs
		fields = append(fields, layout.Traits{Passive: true, Structs: structs}.Field(field.Name, field.Type))
		element := layout.Traits{Parent: field.Name, Structs: structs}.Field("", arrow.PrimitiveTypes.Float32)
		for i := range width {
			element.Name = field.Name + "_" + strconv.Itoa(i)
			fields = append(fields, element)
		}
	}
	f.info.Schema = arrow.NewSchema(fields, new(f.info.Schema.Metadata()))
	f.info.RowWise = true // Reading one element decodes the whole list.
	return f
}

func (f *flattened) Info() partition.Info { return f.info }

func (f *flattened) Retype(reading layout.Reading) partition.Partition {
	return newFlattened(layout.Retype(f.inner, reading), f.widths)
}

func (f *flattened) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		row := start
		for batch, err := range f.inner.Read(ctx, f.storedColumns(columns), start, end) {
			if err != nil {
				yield(nil, err)
				return
			}
			picked, err := pickColumns(batch, columns, f.widths)
			if err != nil {
				yield(nil, fault.LocateIn(err, f.info, row))
				return
			}
			more := yield(picked, nil)
			picked.Release()
			if !more {
				return
			}
			row += batch.NumRows()
		}
	}
}

// storedColumns returns the columns of inner that hold the named ones, each once.
func (f *flattened) storedColumns(names []string) []string {
	stored := slices.Clone(names)
	for i, name := range names {
		if list, _, ok := elementOf(f.inner.Info().Schema, name); ok {
			stored[i] = list
		}
	}
	slices.Sort(stored)
	return slices.Compact(stored)
}

// elementOf splits a name such as v_3 into its list and index. ok is false if
// the schema has a column of that very name, or no such list of numbers.
func elementOf(schema *arrow.Schema, name string) (list string, index int, ok bool) {
	underscore := strings.LastIndexByte(name, '_')
	if underscore < 0 || schema.HasField(name) {
		return "", 0, false
	}
	list = name[:underscore]
	index, err := strconv.Atoi(name[underscore+1:])
	if err != nil || index < 0 {
		return "", 0, false
	}
	found := schema.FieldIndices(list)
	return list, index, len(found) == 1 && isVector(schema.Field(found[0]).Type)
}

// Pick returns a new batch of the named columns, which may be elements of lists as Flatten names them.
func Pick(batch arrow.RecordBatch, names []string) (arrow.RecordBatch, error) {
	columns := layout.Expand(batch.Schema())
	widths := map[string]int{}
	var needed []int
	for _, name := range names {
		if list, index, ok := elementOf(columns.Schema, name); ok {
			widths[list] = max(widths[list], index+1)
			name = list
		}
		if !columns.Schema.HasField(name) {
			return nil, layout.OfSchema("", columns.Schema).Missing("feature", name)
		}
		needed = append(needed, columns.Schema.FieldIndices(name)...)
	}
	if columns.Schema != batch.Schema() {
		slices.Sort(needed)
		all := make([]int, batch.NumCols())
		for i := range all {
			all[i] = i
		}
		batch = columns.Pick(batch, all, slices.Compact(needed))
		defer batch.Release()
	}
	return pickColumns(batch, names, widths)
}

// pickColumns is Pick for lists whose lengths are known.
func pickColumns(batch arrow.RecordBatch, names []string, widths map[string]int) (arrow.RecordBatch, error) {
	schema := batch.Schema()
	rows := int(batch.NumRows())
	fields := make([]arrow.Field, len(names))
	arrays := make([]arrow.Array, len(names))
	elements := map[string][]float32{} // by list, as elementColumns returns them
	for i, name := range names {
		found := schema.FieldIndices(name)
		if len(found) > 1 {
			return nil, fault.File("", name, "%d columns are named %q", len(found), name)
		}
		if len(found) == 1 {
			fields[i], arrays[i] = schema.Field(found[0]), batch.Column(found[0])
			continue
		}
		list, index, ok := elementOf(schema, name)
		if !ok {
			return nil, layout.OfSchema("", schema).Missing("feature", name)
		}
		if elements[list] == nil {
			lists := batch.Column(schema.FieldIndices(list)[0]).(array.ListLike)
			var err error
			if elements[list], err = elementColumns(lists, list, widths[list]); err != nil {
				return nil, err
			}
		}
		values := memory.NewBufferBytes(arrow.Float32Traits.CastToBytes(elements[list][index*rows:][:rows]))
		fields[i] = arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Float32}
		arrays[i] = array.NewFloat32Data(array.NewData(fields[i].Type, rows, []*memory.Buffer{nil, values}, nil, 0, 0))
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(rows)), nil
}

// elementColumns returns the first elements of all rows, then the second, and so on.
func elementColumns(lists array.ListLike, name string, width int) ([]float32, error) {
	rows := lists.Len()
	table := slices.Repeat([]float32{missing}, width*rows)
	row := make([]float32, width)
	for r := range rows {
		from, to := lists.ValueOffsets(r)
		if lists.IsNull(r) {
			continue
		}
		if int(to-from) != width {
			return nil, fault.Cell(name, r, "list %q has %d values, where %d are expected; "+
				"all must be equally long, or else leave it out with --drop", name, to-from, width)
		}
		values := array.NewSlice(lists.ListValues(), from, to)
		convertNumbers(row, values)
		values.Release()
		for i, v := range row {
			table[i*rows+r] = v
		}
	}
	return table, nil
}
