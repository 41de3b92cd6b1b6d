package delta

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/table"
)

// field is a column, or a field of a struct, as schemaString has it.
type field struct {
	Name     string
	Type     dataType
	Metadata fieldMetadata
}

type fieldMetadata struct {
	ID           int          `json:"delta.columnMapping.id"`
	PhysicalName string       `json:"delta.columnMapping.physicalName"`
	TypeChanges  []typeChange `json:"delta.typeChanges"`
}

// tableSchema is a table's columns, and what it takes to find them in the log.
type tableSchema struct {
	columns []table.Column
	// leaves is by full names. It has nil for a name that two columns share, as "a.b" and the field b of a would.
	leaves     map[string]*leaf
	partitions []*leaf
}

// leaf is a column that holds values.
type leaf struct {
	name     string
	dataType arrow.DataType
	// physicalPath is what partition values and statistics call it.
	physicalPath []string
	// wasFloat32 says that it has been widened from float to double.
	wasFloat32 bool
}

func parseSchema(meta *metadata, p *protocol) (*tableSchema, error) {
	if format := meta.Format.Provider; format != "" && !strings.EqualFold(format, "parquet") {
		return nil, fmt.Errorf("its data files have the format %q, and not Parquet", format)
	}
	if meta.SchemaString == "" {
		return nil, errors.New("it has no schema")
	}
	var root dataType
	if err := json.Unmarshal([]byte(meta.SchemaString), &root); err != nil {
		return nil, fmt.Errorf("its schema is damaged: %w", err)
	}
	if len(root.Fields) == 0 {
		return nil, errors.New("it has no columns")
	}
	mapping := "none"
	if mode := meta.Configuration["delta.columnMapping.mode"]; mode != "" && p.allowsColumnMapping() {
		mapping = strings.ToLower(mode)
	}
	if !slices.Contains([]string{"none", "name", "id"}, mapping) {
		return nil, fmt.Errorf("it needs the column mapping mode %q, which xgbrun lacks", mapping)
	}

	s := &tableSchema{leaves: map[string]*leaf{}}
	var err error
	if s.columns, err = s.addFields(root.Fields, mapping, "", nil); err != nil {
		return nil, err
	}
	for _, name := range meta.PartitionColumns {
		// Delta ignores the case of names.
		i := slices.IndexFunc(s.columns, func(c table.Column) bool { return strings.EqualFold(c.Name, name) })
		if i < 0 || s.leaves[s.columns[i].Name] == nil {
			return nil, fmt.Errorf("it is partitioned by %q, which is not the name of one of its columns", name)
		}
		s.partitions = append(s.partitions, s.leaves[s.columns[i].Name])
	}
	return s, nil
}

// addFields converts the fields of a struct, and notes their leaves. prefix and parents are the struct's own name and physical path.
func (s *tableSchema) addFields(fields []field, mapping, prefix string, parents []string) ([]table.Column, error) {
	columns := make([]table.Column, len(fields))
	for i, f := range fields {
		name := prefix + f.Name
		column, err := f.mapped(mapping)
		if err != nil {
			return nil, fmt.Errorf("column %q %w", name, err)
		}
		path := slices.Concat(parents, column.StoredNames)
		switch stored := f.Type.SQLType; {
		case f.Type.Name == "struct":
			column.Fields, err = s.addFields(f.Type.Fields, mapping, name+".", path)
		case stored != nil && stored.Name == "struct" && !layout.IsSparkVector(stored.arrowType()):
			// Column mapping does not reach into a user-defined type.
			column.Fields, err = s.addFields(stored.Fields, "none", name+".", path)
		default:
			column.Type = f.Type.arrowType()
			wasFloat32 := slices.ContainsFunc(f.Metadata.TypeChanges, func(c typeChange) bool { return c.FromType == "float" })
			s.addLeaf(&leaf{name: name, dataType: column.Type, physicalPath: path, wasFloat32: wasFloat32})
		}
		if err != nil {
			return nil, err
		}
		columns[i] = column
	}
	return columns, nil
}

func (s *tableSchema) addLeaf(l *leaf) {
	if _, taken := s.leaves[l.name]; taken {
		s.leaves[l.name] = nil
	} else {
		s.leaves[l.name] = l
	}
}

// mapped returns a column that tells where data files store the field. Its error continues a sentence about the column.
func (f field) mapped(mapping string) (table.Column, error) {
	for _, change := range f.Metadata.TypeChanges {
		if !change.isWidening() {
			return table.Column{}, fmt.Errorf("was changed from %s to %s, which xgbrun cannot read", change.FromType, change.ToType)
		}
	}
	column := table.Column{Name: f.Name, StoredNames: []string{f.Name}, AnyCase: true}
	if mapping == "none" {
		return column, nil
	}
	if f.Metadata.PhysicalName == "" || mapping == "id" && f.Metadata.ID == 0 {
		return table.Column{}, fmt.Errorf("lacks the physical name or id that column mapping by %s needs", mapping)
	}
	column.StoredNames[0] = f.Metadata.PhysicalName
	if mapping == "id" {
		column.ID = f.Metadata.ID
	}
	return column, nil
}
