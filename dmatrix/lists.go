package dmatrix

import (
	"context"
	"iter"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// Flatten gives each field of a struct a column of its own, such as user.age. It does the same for each element of a
// list of numbers or a Spark ML vector: v_0, v_1 and so on for v. All rows of v must be null, or as long as the frame's
// first that is not. An element that a sparse vector leaves out is 0.
func Flatten(ctx context.Context, frame partition.Frame) partition.Frame {
	return FlattenExcept(ctx, frame, nil)
}

// FlattenExcept is Flatten, but leaves the named lists and vectors as they are, and does not read them.
func FlattenExcept(ctx context.Context, frame partition.Frame, names []string) partition.Frame {
	except := map[string]bool{}
	for _, name := range names {
		except[name] = true
	}
	flat := slices.Clone(frame)
	widths := map[string]int{}
	for i := range flat {
		flat[i] = layout.WithFields(flat[i])
		for _, field := range vectorsOf(flat[i].Info().Schema) {
			if widths[field.Name] == 0 && !except[field.Name] {
				widths[field.Name] = firstWidth(ctx, flat[i], field)
			}
		}
	}
	if len(widths) == 0 {
		return flat
	}
	var stored, schema *arrow.Schema // Neighbours mostly have the same schema, and then share the flat one, which may be large.
	for i, p := range flat {
		next := p.Info().Schema
		if next == nil {
			continue
		}
		if !layout.Same(next, stored) {
			stored, schema = next, withElements(next, widths)
		}
		if schema != stored {
			flat[i] = newFlattened(p, widths, schema)
		}
	}
	return flat
}

// vectorsOf returns the lists of numbers and the vectors in a schema, which may be nil.
func vectorsOf(schema *arrow.Schema) (fields []arrow.Field) {
	if schema == nil {
		return nil
	}
	for i := range schema.NumFields() {
		if layout.HasElements(schema.Field(i).Type) {
			fields = append(fields, schema.Field(i))
		}
	}
	return fields
}

// firstWidth returns the length of the first row that is not null or empty, or else 0.
// It ignores a failure to read, which happens again and is reported if the column is used.
func firstWidth(ctx context.Context, p partition.Partition, field arrow.Field) int {
	if fixed, ok := field.Type.(*arrow.FixedSizeListType); ok {
		return int(fixed.Len())
	}
	for batch, err := range p.Read(ctx, []string{field.Name}, 0, p.Info().Rows()) {
		if err != nil {
			break
		}
		rows := vectorRowsOf(batch.Column(0))
		for row := range int(batch.NumRows()) {
			if batch.Column(0).IsValid(row) && rows.length(row) > 0 {
				return rows.length(row)
			}
		}
	}
	return 0
}

// mayHaveElements reports whether a column of some type can stand for a list. One of only nulls can.
func mayHaveElements(t arrow.DataType) bool { return layout.HasElements(t) || t.ID() == arrow.NULL }

// withElements returns a schema that has a column for each element, after its list. It returns stored if that has no such list.
func withElements(stored *arrow.Schema, widths map[string]int) *arrow.Schema {
	var fields []arrow.Field
	changed := false
	for _, field := range stored.Fields() {
		width, isList := widths[field.Name]
		if !isList || !mayHaveElements(field.Type) {
			fields = append(fields, field)
			continue
		}
		changed = true
		traits := layout.TraitsOf(field)
		structs := traits.Structs
		if width == 0 {
			traits.NoLength = true
			fields = append(fields, traits.AddTo(field))
			continue
		}
		if width > layout.MaxColumns {
			tooWide := fault.File("", field.Name, "%q has %d values in a row, but the limit is %d features; "+
				"make it shorter, save the rows as LIBSVM, or leave it out with --drop", field.Name, width, layout.MaxColumns)
			fields = append(fields, layout.Traits{Doubt: tooWide, Structs: structs}.Field(field.Name, field.Type))
			continue
		}
		fields = append(fields, layout.Traits{Passive: true, Structs: structs}.Field(field.Name, field.Type))
		element := layout.Traits{Parent: field.Name, Structs: structs}.Field("", arrow.PrimitiveTypes.Float32)
		for i := range width {
			element.Name = field.Name + "_" + strconv.Itoa(i)
			fields = append(fields, element)
		}
	}
	if !changed {
		return stored
	}
	return arrow.NewSchema(fields, new(stored.Metadata()))
}

// flattened is a partition whose schema also has a column for each element of inner's lists and vectors.
type flattened struct {
	inner  partition.Partition
	widths map[string]int
	info   partition.Info
}

func newFlattened(p partition.Partition, widths map[string]int, schema *arrow.Schema) *flattened {
	f := &flattened{p, widths, p.Info()}
	f.info.Schema = schema
	f.info.RowWise = true // Reading one element decodes the whole list.
	return f
}

func (f *flattened) Info() partition.Info { return f.info }

func (f *flattened) Retype(reading layout.Reading) partition.Partition {
	inner := layout.Retype(f.inner, reading)
	if stored := inner.Info().Schema; !layout.Same(stored, f.inner.Info().Schema) {
		return newFlattened(inner, f.widths, withElements(stored, f.widths))
	}
	return newFlattened(inner, f.widths, f.info.Schema)
}

// widthsFor returns the lengths of the lists. One that no row has shown ends with the last of its elements among the columns.
func (f *flattened) widthsFor(columns []string) map[string]int {
	widths := namedWidths(f.inner.Info().Schema, columns)
	for list, width := range f.widths {
		if width > 0 {
			widths[list] = width
		}
	}
	return widths
}

// maxElements is the most elements that a batch gets. A few bytes of sparse vectors may stand for any number of them.
const maxElements = 1 << 23

func (f *flattened) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		picker := newPicker(f.inner.Info().Schema, columns, f.widthsFor(columns))
		step := int64(max(maxElements/max(picker.elements(), 1), 1))
		row := start
		for batch, err := range f.inner.Read(ctx, picker.stored, start, end) {
			if err != nil {
				yield(nil, err)
				return
			}
			for from := int64(0); from < batch.NumRows(); from += step {
				slice := batch.NewSlice(from, min(from+step, batch.NumRows()))
				picked, err := picker.pick(slice)
				slice.Release()
				if err != nil {
					yield(nil, fault.LocateIn(err, f.info, row+from))
					return
				}
				more := yield(picked, nil)
				picked.Release()
				if !more {
					return
				}
			}
			row += batch.NumRows()
		}
	}
}
