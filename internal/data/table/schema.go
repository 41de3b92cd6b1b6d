package table

import "github.com/apache/arrow-go/v18/arrow"

// Leaf is a column that holds values, and the way to it.
type Leaf struct {
	// Name is its full name: the names along Path, with dots between them.
	Name string
	// Path has the structs around the column, from the outermost, and then the column itself.
	Path []Column
}

// Column returns the column at the end of the path.
func (l Leaf) Column() Column { return l.Path[len(l.Path)-1] }

// Leaves returns the columns in their order, with the fields of each struct in its place.
func Leaves(columns []Column) (leaves []Leaf) {
	for _, column := range columns {
		if column.Type != nil {
			leaves = append(leaves, Leaf{Name: column.Name, Path: []Column{column}})
		}
		for _, inner := range Leaves(column.Fields) {
			leaves = append(leaves, Leaf{Name: column.Name + "." + inner.Name, Path: append([]Column{column}, inner.Path...)})
		}
	}
	return leaves
}

// Schema returns a field for each of the Leaves.
func Schema(columns []Column) *arrow.Schema {
	var fields []arrow.Field
	for _, leaf := range Leaves(columns) {
		fields = append(fields, arrow.Field{Name: leaf.Name, Type: leaf.Column().Type, Nullable: true})
	}
	return arrow.NewSchema(fields, nil)
}
