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
	"github.com/xgbrun/xgbrun/internal/train/objective"
)

// checkOutput refuses an output that the model has no meaning or no room for.
func (s *Scorer) checkOutput() error {
	config := s.model.config
	picksOneClass := objective.IsMulticlass(config.Objective) || (objective.IsBinary(config.Objective) && config.Outputs == 1)
	if s.onlyClass && !picksOneClass && !s.namesAllClasses() {
		return fault.Input("the output \"class\" needs a classifier of one label, but this model has the objective %s and %d outputs",
			config.Objective, config.Outputs)
	}
	side := len(s.model.features) + 1
	if columns := config.Outputs * side * side; s.isInteractions() && columns > mostInteractions {
		return fault.Input("the interactions of %d features would be %d columns, but the limit is %d", side-1, columns, mostInteractions)
	}
	return nil
}

// mostInteractions is enough for 1,000 features. Each column costs memory and time even without rows.
const mostInteractions = 1 << 20

func (s *Scorer) isInteractions() bool {
	return s.kind == cgo.Interactions || s.kind == cgo.ApproxInteractions
}

func (s *Scorer) namesAllClasses() bool {
	return len(s.model.annotation.Classes) == max(s.model.config.Classes, 2) // A binary model has Classes 0.
}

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
	if s.onlyClass {
		fields = nil
	}
	if s.onlyClass || (s.kind == cgo.Value && s.namesAllClasses()) {
		s.classOf = classifier(s.model.config.Objective)
		class := arrow.Field{Name: "class", Type: arrow.PrimitiveTypes.Int32}
		if s.namesAllClasses() {
			class.Type = arrow.BinaryTypes.String
		}
		fields = append(fields, class)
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
	case s.kind == cgo.Contribs || s.kind == cgo.ApproxContribs:
		return forEachOutput("contrib_", outputs, s.model.contributors())
	case s.isInteractions():
		contributors := s.model.contributors()
		var pairs []string
		for _, first := range contributors {
			for _, second := range contributors {
				pairs = append(pairs, first+":"+second)
			}
		}
		return forEachOutput("interaction_", outputs, pairs)
	case s.width == 1:
		return []string{"prediction"}
	default:
		for _, output := range outputs {
			names = append(names, "prediction_"+output)
		}
	}
	return names
}

// contributors names what a margin is made up of: the features, and then the bias.
func (m *Model) contributors() (names []string) {
	for _, feature := range m.features {
		names = append(names, feature.Name)
	}
	return append(names, "bias")
}

// forEachOutput returns a name for each output and each ending. A single output is not named.
func forEachOutput(prefix string, outputs, endings []string) (names []string) {
	for _, output := range outputs {
		start := prefix
		if len(outputs) > 1 {
			start += output + "_"
		}
		for _, ending := range endings {
			names = append(names, start+ending)
		}
	}
	return names
}

// classifier returns a function that picks the number of a class from a row's scores.
func classifier(objectiveName string) func(row []float32) int {
	threshold := float32(0.5)
	switch objectiveName {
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
	if s.classOf == nil || !s.namesAllClasses() {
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
			for row := range slices.Chunk(scores, s.width) {
				if s.onlyClass {
					column.UnsafeAppend(int32(s.classOf(row)))
				} else {
					column.UnsafeAppend(int32(row[j]))
				}
			}
		case *array.StringBuilder:
			for row := range slices.Chunk(scores, s.width) {
				column.Append(s.model.annotation.Classes[s.classOf(row)])
			}
		}
	}
	return builder.NewRecordBatch()
}
