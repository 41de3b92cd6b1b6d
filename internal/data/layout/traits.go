package layout

import (
	"encoding/json"
	"regexp"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// Traits is what a reader knows of a column beyond its type. It travels in the field's metadata.
type Traits struct {
	// Passive keeps the column from being a feature by default: an index, say.
	Passive bool `json:",omitempty"`
	// Loose says that the type is a guess from text, and that AsText undoes it.
	// Verbatim says that the guess loses something, as with the zeros of 007.
	Loose    bool `json:",omitempty"`
	Verbatim bool `json:",omitempty"`
	// Doubt is why the column must not be used until the user has said what it is.
	Doubt *job.Error `json:",omitempty"`
	// Parent names the list that this column is an element of.
	Parent string `json:",omitempty"`
	// Width marks the column SparseColumn, which stands for so many features.
	Width int `json:",omitempty"`
}

const traitsKey = "xgbrun.traits"

// Field returns a nullable field that has the traits.
func (t Traits) Field(name string, kind arrow.DataType) arrow.Field {
	text, _ := json.Marshal(t) // It holds only plain values.
	return arrow.Field{Name: name, Type: kind, Nullable: true, Metadata: arrow.NewMetadata([]string{traitsKey}, []string{string(text)})}
}

// TraitsOf undoes Field.
func TraitsOf(field arrow.Field) (t Traits) {
	if text, ok := field.Metadata.GetValue(traitsKey); ok {
		_ = json.Unmarshal([]byte(text), &t) // Another program's metadata means nothing.
	}
	return t
}

// Retyper is a partition that has Loose columns.
type Retyper interface {
	// AsText returns the partition with those of the named columns as they were written.
	AsText(names map[string]bool) partition.Partition
}

// AsText calls that method, if the partition has it.
func AsText(p partition.Partition, names map[string]bool) partition.Partition {
	if r, ok := p.(Retyper); ok && len(names) > 0 {
		return r.AsText(names)
	}
	return p
}

// SparseColumn maps the number of each feature that a row has to its value. Feature 7 goes by f7.
const SparseColumn = "features"

// SparseType is the type of SparseColumn.
var SparseType = arrow.MapOf(arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Float32)

var sparseName = regexp.MustCompile(`^f(0|[1-9]\d{0,8})$`)

// IsSparse reports whether a schema has its features in SparseColumn.
func IsSparse(schema *arrow.Schema) bool {
	if schema == nil {
		return false
	}
	at := schema.FieldIndices(SparseColumn)
	return len(at) == 1 && TraitsOf(schema.Field(at[0])).Width > 0 && arrow.TypeEqual(schema.Field(at[0]).Type, SparseType)
}
