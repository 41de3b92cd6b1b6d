package layout

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/job"
)

// Traits is what a reader knows of a column beyond its type. It travels in the field's metadata.
type Traits struct {
	// Passive keeps the column from being a feature by default: an index, say.
	Passive bool `json:",omitempty"`
	// Loose says that the type was guessed from text. A Reading can ask for the text instead.
	Loose bool `json:",omitempty"`
	// Verbatim says that the guessed type loses how a value was written, as with the zeros of 007.
	Verbatim bool `json:",omitempty"`
	// Doubt is the error to report if the column is used before the user has said what it is.
	Doubt *job.Error `json:",omitempty"`
	// Numbered says that the file has no header, so the column has its name from its place.
	Numbered bool `json:",omitempty"`
	// Key says that the column comes from the names of folders, such as region=eu.
	Key bool `json:",omitempty"`
	// Parent names the list that this column is an element of.
	Parent string `json:",omitempty"`
	// NoLength marks a list or vector that has values in no row. It has no elements among the columns, but any can be read.
	NoLength bool `json:",omitempty"`
	// Structs names the structs that this column is inside of, from the outermost: a and a.b for a.b.c.
	Structs []string `json:",omitempty"`
	// Width is set only on SparseColumn: it is the number of features that the column stands for.
	Width int `json:",omitempty"`
	// IndexZero is set only on SparseColumn: it says that some row has the first feature.
	IndexZero bool `json:",omitempty"`
	// Matrix is set only on SparseColumn: it says that the rows are those of a matrix, which has just Width features from
	// the index 0 on. Of a LIBSVM file, both are unknown. The Python package sets it and Width.
	Matrix bool `json:",omitempty"`
}

const traitsKey = "xgbrun.traits"

// Field returns a nullable field that has the traits.
func (t Traits) Field(name string, kind arrow.DataType) arrow.Field {
	text, _ := json.Marshal(t) // It holds only plain values.
	metadata := arrow.NewMetadata([]string{traitsKey}, []string{string(text)})
	return arrow.Field{Name: name, Type: kind, Nullable: true, Metadata: metadata}
}

// AddTo returns a field with these traits in place of its own. It keeps the rest of the field's metadata.
func (t Traits) AddTo(field arrow.Field) arrow.Field {
	metadata := field.Metadata.ToMap()
	metadata[traitsKey], _ = t.Field("", nil).Metadata.GetValue(traitsKey)
	field.Metadata = arrow.MetadataFrom(metadata)
	return field
}

// Wholes names the structs, and the list or vector, that the column is a part of, from the outermost.
func (t Traits) Wholes() []string {
	if t.Parent == "" {
		return t.Structs
	}
	return append(slices.Clip(t.Structs), t.Parent)
}

// TraitsOf returns the traits that Field stored in a field, if any.
func TraitsOf(field arrow.Field) (t Traits) {
	if text, ok := field.Metadata.GetValue(traitsKey); ok {
		_ = json.Unmarshal([]byte(text), &t) // Metadata that does not parse is another program's, and is ignored.
	}
	return t
}

// SparseColumn is the column that maps the number of each feature that a row has to its value. Feature 7 is named f7.
const SparseColumn = "features"

// SparseWeight is the column that has the weights of sparse rows, if their files give any.
const SparseWeight = "weight"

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
