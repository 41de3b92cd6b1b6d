package model

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/fault"
)

// makeSchema sets the schema of the output. It ends in a column "class" if the model names its classes.
func (s *Scorer) makeSchema() error {
	var fields []arrow.Field
	for _, name := range s.columnNames() {
		field := arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Float32}
		if s.kind == cgo.Leaf {
			field.Type = arrow.PrimitiveTypes.Int32
		}
		fields = append(fields, field)
	}
	if len(fields) != s.width || s.width == 0 {
		return fault.Input("the model gives %d numbers for each row, where %d were expected", s.width, len(fields))
	}
	namesAllClasses := len(s.model.annotation.Classes) == max(s.model.config.Classes, 2) // A binary model has Classes 0.
	if s.kind == cgo.Value && namesAllClasses {
		s.classOf = classifier(s.model.config.Objective)
		fields = append(fields, arrow.Field{Name: "class", Type: arrow.BinaryTypes.String})
	}
	s.schema = arrow.NewSchema(fields, nil)
	for _, field := range fields {
		if len(s.schema.FieldIndices(field.Name)) > 1 {
			return fault.Input("two output columns would be named %q; rename the feature and train again", field.Name)
		}
	}
	return nil
}

// columnNames names each of the numbers that the library gives for a row.
func (s *Scorer) columnNames() (names []string) {
	outputs := s.model.outputNames()
	switch {
	case s.kind == cgo.Leaf:
		for tree := range s.width {
			names = append(names, "leaf_"+strconv.Itoa(tree))
		}
	case s.kind == cgo.Contribs:
		for _, output := range outputs {
			prefix := "contrib_"
			if len(outputs) > 1 {
				prefix += output + "_"
			}
			for _, feature := range s.model.features {
				names = append(names, prefix+feature.Name)
			}
			names = append(names, prefix+"bias")
		}
	case s.width == 1:
		return []string{"prediction"}
	default:
		for _, output := range outputs {
			names = append(names, "prediction_"+output)
		}
	}
	return names
}

// classifier returns a function that picks the number of a class from a row's scores.
func classifier(objective string) func(row []float32) int {
	threshold := float32(0.5)
	switch objective {
	case "multi:softprob":
		// With a NaN among the scores, Index finds nothing, and the first class is taken.
		return func(row []float32) int { return max(slices.Index(row, slices.Max(row)), 0) }
	case "multi:softmax":
		return func(row []float32) int { return int(row[0]) }
	case "binary:logitraw":
		threshold = 0
	}
	return func(row []float32) int {
		if row[0] > threshold {
			return 1
		}
		return 0
	}
}

// checkClassText refuses scores whose classes have more text than the 32-bit offsets of an Arrow column can reach.
func (s *Scorer) checkClassText(scores []float32) error {
	if s.classOf == nil {
		return nil
	}
	classes := s.model.annotation.Classes
	rows := int64(len(scores) / s.width)
	longest := slices.MaxFunc(classes, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	if rows*int64(len(longest)) <= math.MaxInt32 { // Then there is no need to look at the rows.
		return nil
	}
	var size int64
	for row := range slices.Chunk(scores, s.width) {
		size += int64(len(classes[s.classOf(row)]))
	}
	if size > math.MaxInt32 {
		return fault.Input("the classes of %d rows have %d bytes of text, but a batch can hold at most %d; score smaller batches",
			rows, size, math.MaxInt32)
	}
	return nil
}

// toBatch turns the library's scores, which come row after row, into columns.
func (s *Scorer) toBatch(scores []float32, rows int) arrow.RecordBatch {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, s.schema)
	defer builder.Release()
	builder.Reserve(rows)
	for j, column := range builder.Fields() {
		switch column := column.(type) {
		case *array.Float32Builder:
			for i := range rows {
				column.UnsafeAppend(scores[i*s.width+j])
			}
		case *array.Int32Builder:
			for i := range rows {
				column.UnsafeAppend(int32(scores[i*s.width+j]))
			}
		case *array.StringBuilder:
			for row := range slices.Chunk(scores, s.width) {
				column.Append(s.model.annotation.Classes[s.classOf(row)])
			}
		}
	}
	return builder.NewRecordBatch()
}
