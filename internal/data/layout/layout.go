// Package layout agrees on the columns of partitions whose schemas differ in
// order, width or encoding. Columns are matched by name.
//
// A disagreement is recorded with its column and reported only when that column
// is used, so that dropping the column is always a way out.
package layout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

const (
	// MaxColumns is the most features that a job may have, unless its rows are sparse, and the most columns of a CSV file.
	MaxColumns = 100_000
	// MaxSparse is the most features that sparse rows may have.
	MaxSparse = 2_000_000
)

// Layout is the columns of some partitions, in the order of the first.
type Layout struct {
	// First names the first partition. It is empty if there is none.
	First   string
	Columns []Column
	// Sparse says that the features are in SparseColumn. Any that is not listed then counts as missing.
	Sparse bool
	// IndexZero says that some sparse row has the first feature. If none does, the files may count from 1.
	IndexZero bool
	// MatrixWidth is the number of features of sparse rows that are a matrix, or else 0. Those have no others.
	MatrixWidth int
}

// Column is what the partitions agree on about one column.
type Column struct {
	Name string
	Kind Kind
	// Dictionary says that some partition has it dictionary-encoded.
	Dictionary bool
	// Type is that of the values in Source. Mixed says that other partitions have another.
	Type  Type
	Mixed bool
	// Source names a partition in which the column is of this Kind.
	Source string
	// Conflict is the first disagreement about the column.
	Conflict *job.Error
	Traits
}

// Of returns the layout of a frame. Partitions without rows are ignored, since tools write them with guessed types or
// no columns. If all are empty, the first one gives the layout.
func Of(frame partition.Frame) Layout {
	var whole, empty Layout
	var previous *arrow.Schema
	for _, p := range frame {
		info := p.Info()
		switch {
		case info.Schema == nil:
		case info.Rows() == 0:
			if empty.First == "" {
				empty = OfSchema(info.Name, info.Schema)
			}
		case !Same(info.Schema, previous):
			whole = whole.Merge(OfSchema(info.Name, info.Schema))
			previous = info.Schema
		}
	}
	if whole.First == "" {
		return empty
	}
	return whole
}

// Same reports whether two schemas give the same layout. b may be nil.
func Same(a, b *arrow.Schema) bool {
	if a == b {
		return true
	}
	// Equal ignores a schema's own metadata.
	return a.Equal(b) && (a.Metadata().Equal(b.Metadata()) || slices.Equal(pandasIndexes(a), pandasIndexes(b)))
}

// OfSchema returns the layout of one partition.
func OfSchema(name string, schema *arrow.Schema) Layout {
	l := Layout{First: name, Sparse: IsSparse(schema)}
	indexes := pandasIndexes(schema)
	for i := range schema.NumFields() {
		field := schema.Field(i)
		if l.Sparse && field.Name == SparseColumn {
			traits := TraitsOf(field)
			l.IndexZero = traits.IndexZero || traits.Matrix
			if traits.Matrix {
				l.MatrixWidth = traits.Width
			}
			for f := range min(traits.Width, MaxSparse) {
				l.Columns = append(l.Columns, Column{
					Name: "f" + strconv.Itoa(f), Kind: Real, Type: Type{arrow.PrimitiveTypes.Float32}, Source: name,
				})
			}
			continue
		}
		column := Column{
			Name: field.Name, Kind: KindOf(field.Type), Dictionary: field.Type.ID() == arrow.DICTIONARY,
			Type: Type{Values(field.Type)}, Source: name, Traits: TraitsOf(field),
		}
		outermost := field.Name
		if len(column.Structs) > 0 {
			outermost = column.Structs[0]
		}
		column.Passive = column.Passive || slices.Contains(indexes, outermost) || unnamedIndex.MatchString(outermost)
		same := schema.FieldIndices(field.Name)
		if same[0] != i { // A repeated name is listed once, with a conflict.
			continue
		}
		if len(same) > 1 {
			column.Conflict = fault.File(name, field.Name, "%d columns are named %q; rename them", len(same), field.Name)
		}
		l.Columns = append(l.Columns, column)
	}
	return l
}

// unnamedIndex matches what pandas and Dask call an index that has no name.
var unnamedIndex = regexp.MustCompile(`^(__index_level_\d+__|__null_dask_index__|Unnamed: 0)$`)

// pandasIndexes returns the names of the columns that were a pandas frame's index.
func pandasIndexes(schema *arrow.Schema) (names []string) {
	var about struct {
		Indexes []any `json:"index_columns"`
	}
	if text, ok := schema.Metadata().GetValue("pandas"); ok {
		_ = json.Unmarshal([]byte(text), &about) // Without it, no column is known as an index.
	}
	for _, index := range about.Indexes {
		if name, isColumn := index.(string); isColumn { // A range index is an object, and has no column.
			names = append(names, name)
		}
	}
	return names
}

// Merge returns the layout of l's partitions followed by next's.
func (l Layout) Merge(next Layout) Layout {
	if l.First == "" {
		return next
	}
	if next.First == "" {
		return l
	}
	merged := Layout{First: l.First, Columns: slices.Clone(l.Columns), Sparse: l.Sparse && next.Sparse}
	merged.IndexZero = l.IndexZero || next.IndexZero
	merged.MatrixWidth = max(l.MatrixWidth, next.MatrixWidth)
	ours, theirs := l.index(), next.index()
	for i := range merged.Columns {
		c := &merged.Columns[i]
		if other, ok := theirs[c.Name]; ok {
			c.merge(other)
		} else if !next.Implies(c.Name) {
			c.missingFrom(next.First)
		}
		if l.Sparse != next.Sparse {
			c.Conflict = fault.File(next.First, "", "only one of this file and %s is LIBSVM; a set must be all one or the other", l.First)
		}
	}
	for _, c := range next.Columns {
		if _, ok := ours[c.Name]; !ok {
			c.Conflict = nil
			if !l.Implies(c.Name) {
				c.missingFrom(l.First)
			}
			merged.Columns = append(merged.Columns, c)
		}
	}
	return merged
}

// Implies reports whether name is a feature of sparse rows. If l does not list it, all its values are missing.
func (l Layout) Implies(name string) bool {
	return l.Sparse && sparseName.MatchString(name) && (l.MatrixWidth == 0 || NumberOf(name) < l.MatrixWidth)
}

// merge combines c with the same column of later partitions.
func (c *Column) merge(other Column) {
	// A column whose type was only guessed can still be read as text, so it does not conflict with text.
	fitsAsText := (c.Loose && other.Kind == Text) || (other.Loose && c.Kind == Text)
	c.Passive = c.Passive || other.Passive
	c.Loose = c.Loose && other.Loose
	c.NoLength = c.NoLength && other.NoLength
	c.Verbatim = c.Verbatim || other.Verbatim
	c.Doubt = cmp.Or(c.Doubt, other.Doubt)
	kind, ok := common(c.Kind, other.Kind)
	switch {
	case c.Conflict != nil: // The first conflict stands.
	case !ok && !fitsAsText:
		c.Conflict = fault.File(other.Source, c.Name, "column %q holds %v (%s), but %v (%s) in %s; give it one type",
			c.Name, other.Kind, other.Type, c.Kind, c.Type, c.Source)
	default:
		c.Conflict = other.Conflict
		c.Dictionary = c.Dictionary || other.Dictionary
		typesDiffer := c.Kind != Null && other.Kind != Null && !arrow.TypeEqual(c.Type.DataType, other.Type.DataType)
		c.Mixed = c.Mixed || other.Mixed || typesDiffer
		if kind != c.Kind {
			c.Kind, c.Type, c.Source = kind, other.Type, other.Source
		}
	}
}

func (c *Column) missingFrom(file string) {
	if c.Conflict == nil {
		c.Conflict = fault.File(file, c.Name,
			"column %q is missing, though %s has it; give --allow-missing-columns if its values are unknown here", c.Name, c.Source)
	}
}

// TypeNullsAs gives each column of only nulls the type that it has in whole, the layout before a filter left out rows.
func (l *Layout) TypeNullsAs(whole Layout) {
	index := whole.index()
	for i := range l.Columns {
		c := &l.Columns[i]
		if typed, ok := index[c.Name]; ok && c.Kind == Null && typed.Conflict == nil {
			c.Kind, c.Type, c.Mixed, c.Dictionary = typed.Kind, typed.Type, typed.Mixed, typed.Dictionary
			c.Loose, c.Verbatim = typed.Loose, typed.Verbatim
		}
	}
}

func (l Layout) index() map[string]Column {
	index := make(map[string]Column, len(l.Columns))
	for _, c := range l.Columns {
		index[c.Name] = c
	}
	return index
}

// Lists returns the length of each list whose elements are columns.
func (l Layout) Lists() map[string]int {
	lengths := map[string]int{}
	for _, c := range l.Columns {
		if c.Parent != "" {
			lengths[c.Parent]++
		}
	}
	return lengths
}

// Missing is the error for a column that l lacks. role says what it was wanted as.
func (l Layout) Missing(role, name string) error {
	return fault.File(l.First, name, "the %s column %q is missing%s", role, name, l.Hint(name))
}

// Hint returns the end of a message about a name that l lacks: a similar one, or all if they are few, or "".
func (l Layout) Hint(name string) string {
	names := make([]string, len(l.Columns))
	for i, c := range l.Columns {
		names[i] = c.Name
	}
	hint := fault.DidYouMean(name, names)
	if hint == "" && len(names) <= 20 {
		hint = fmt.Sprintf("; the columns are %q", names)
	}
	return hint
}

// Finder returns a function that looks up a column, and fails if it is missing or the partitions disagree about it.
func (l Layout) Finder() func(role, name string) (Column, error) {
	index := l.index()
	return func(role, name string) (Column, error) {
		c, ok := index[name]
		list, place, isElement := SplitElement(name)
		switch {
		case !ok && (l.Implies(name) || isElement && index[list].NoLength && place < MaxColumns):
			return Column{Name: name, Type: Type{arrow.Null}, Source: l.First}, nil
		case !ok:
			return c, l.Missing(role, name)
		case c.Conflict != nil:
			return c, c.Conflict
		}
		return c, nil
	}
}
