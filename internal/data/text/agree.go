package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// Agree gives the files of one set their schemas. A column's type follows from its cells in all of them.
func Agree(files []*File) {
	totals := map[string]*Column{}
	var sparse FileStats // of all LIBSVM files together
	for _, f := range files {
		sparse.Width = max(sparse.Width, f.Survey.Width)
		sparse.Weights = sparse.Weights || f.Survey.Weights
		sparse.IndexZero = sparse.IndexZero || f.Survey.IndexZero
		for _, c := range f.Survey.Columns {
			if totals[c.Name] == nil {
				totals[c.Name] = &Column{Name: c.Name}
			}
			totals[c.Name].merge(c, f.Name)
		}
	}
	fields := map[string]arrow.Field{}
	for name, c := range totals {
		fields[name] = c.field()
		if header := files[0].Format.Header; header != nil && !*header {
			traits := layout.TraitsOf(fields[name])
			traits.Numbered = true
			fields[name] = traits.Field(name, fields[name].Type)
		}
	}
	for _, f := range files {
		var own []arrow.Field
		f.textBytes = map[string]int64{}
		for i, c := range f.Survey.Columns {
			field := fields[c.Name]
			if c.Name == "" { // pandas and R write their index first, and spreadsheets leave empty columns.
				name := "Unnamed: " + strconv.Itoa(i)
				doubt := fault.File(f.Name, name, "column %d has no name; give it one, or leave it out with --drop %q", i+1, name)
				field = layout.Traits{Passive: i == 0 || len(c.Firsts) == 0, Doubt: doubt}.Field(name, arrow.BinaryTypes.String)
			}
			own = append(own, field)
			if field.Type.ID() == arrow.STRING {
				f.textBytes[field.Name] = c.Bytes
			}
		}
		if f.Survey.Width > 0 {
			own = sparseFields(f, sparse)
		}
		if own != nil {
			f.schema = arrow.NewSchema(own, nil)
		}
	}
}

// merge adds what was found in the same column of another file.
func (c *Column) merge(other Column, file string) {
	for _, cell := range other.Firsts {
		if c.Counts[cell.Kind] == 0 {
			cell.File = file
			c.Firsts = append(c.Firsts, cell)
		}
	}
	for k, n := range other.Counts {
		c.Counts[k] += n
	}
	c.Verbatim = c.Verbatim || other.Verbatim
}

func (c *Column) total(of ...kind) (n int64) {
	for _, k := range of {
		n += c.Counts[k]
	}
	return n
}

// field gives the column the narrowest type that holds all its cells, which is text if no other does.
func (c *Column) field() arrow.Field {
	filled := c.total(truth, integer, fraction, date, instant, nearNumber, nearDate, word)
	traits := layout.Traits{Loose: true, Verbatim: c.Verbatim}
	switch filled {
	case 0:
		return traits.Field(c.Name, arrow.Null)
	case c.total(truth):
		return traits.Field(c.Name, arrow.FixedWidthTypes.Boolean)
	case c.total(integer):
		return traits.Field(c.Name, arrow.PrimitiveTypes.Int64)
	case c.total(integer, fraction):
		return traits.Field(c.Name, arrow.PrimitiveTypes.Float64)
	case c.total(date):
		return traits.Field(c.Name, arrow.FixedWidthTypes.Date32)
	case c.total(date, instant):
		return traits.Field(c.Name, arrow.FixedWidthTypes.Timestamp_us)
	}
	traits.Doubt = c.doubt(filled)
	return traits.Field(c.Name, arrow.BinaryTypes.String)
}

// family is a type that a column of text may have been meant as.
type family struct {
	name string
	// proper are the kinds of cell that have the type, and near those that only look like it.
	proper, near []kind
}

var families = []family{
	{name: "numbers", proper: []kind{integer, fraction}, near: []kind{nearNumber}},
	{name: "dates", proper: []kind{date, instant}, near: []kind{nearDate}},
	{name: "true and false", proper: []kind{truth}},
}

// doubt returns an error if at least half of the filled cells are meant as something other than text. It names the
// first cell that keeps the column from having that type.
func (c *Column) doubt(filled int64) *job.Error {
	for _, f := range families {
		meant := c.total(f.proper...) + c.total(f.near...)
		if 2*meant < filled {
			continue
		}
		stray := c.Firsts[slices.IndexFunc(c.Firsts, func(cell Cell) bool { return !slices.Contains(f.proper, cell.Kind) })]
		place := fmt.Sprintf("in line %d", stray.Line)
		advice := f.advice(stray)
		if stray.Line == 0 {
			place = "in a folder's name"
			advice = "rename that"
		}
		err := fault.File(stray.File, c.Name, "column %q seems to hold %s, but has %q %s; %s", c.Name, f.name, stray.Text, place, advice)
		err.Row = stray.Row
		return err
	}
	return nil
}

// advice says what to do about a cell that does not have the family's type.
func (f family) advice(stray Cell) string {
	const marks = ",.'’ \u00a0\u202f" // for decimals and thousands
	switch {
	case !slices.Contains(f.near, stray.Kind):
		return fmt.Sprintf("correct it, or give --missing %q if it means missing", stray.Text)
	case stray.Kind == nearDate:
		return "write dates as 2024-01-31"
	case strings.ContainsAny(stray.Text, marks) && strings.Trim(stray.Text, "-+0123456789eE"+marks) == "":
		return `say what its marks mean, as in --decimal "," or --thousands ","`
	}
	return "write numbers without units"
}

// Constants finds the type of a key in folder names, such as year=2024, by the rules for a column's cells. It returns
// the field, and a function that makes n rows of one value, in that type or as text. As text, a word such as NA is
// kept; in any other type it is missing.
func Constants(name string, values []string) (arrow.Field, func(value string, as arrow.DataType, n int) arrow.Array) {
	c := &Column{Name: name}
	parser := newCellParser(partition.TextFormat{})
	for _, value := range values {
		c.add(parser, []byte(value), 0, 0)
	}
	return c.field(), func(value string, as arrow.DataType, n int) arrow.Array {
		var format partition.TextFormat
		if as.ID() == arrow.STRING {
			format.Literal = []string{value}
		}
		builder, add := newCellParser(format).builder(as)
		defer builder.Release()
		for range n {
			add([]byte(value))
		}
		return builder.NewArray()
	}
}
