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
	totals, width := map[string]*Column{}, 0
	for _, f := range files {
		width = max(width, f.Survey.Width)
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
	}
	for _, f := range files {
		var own []arrow.Field
		for i, c := range f.Survey.Columns {
			field := fields[c.Name]
			if c.Name == "" { // pandas and R write their index first, and spreadsheets leave empty columns.
				name := "Unnamed: " + strconv.Itoa(i)
				doubt := fault.File(f.Name, name, "column %d has no name; give it one, or leave it out with --drop %q", i+1, name)
				field = layout.Traits{Passive: i == 0 || len(c.Firsts) == 0, Doubt: doubt}.Field(name, arrow.BinaryTypes.String)
			}
			own = append(own, field)
		}
		if f.Survey.Width > 0 {
			own = sparseFields(f, width)
		}
		if own != nil {
			f.schema = arrow.NewSchema(own, nil)
		}
	}
}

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

// doubt names the first stray cell, if at least half of the column is meant as something other than text.
func (c *Column) doubt(filled int64) *job.Error {
	for _, family := range []struct {
		name   string
		proper []kind
		near   kind
	}{{"numbers", []kind{integer, fraction}, nearNumber}, {"dates", []kind{date, instant}, nearDate}, {"true and false", []kind{truth}, kinds}} {
		if meant := c.total(family.proper...); 2*meant < filled && (family.near == kinds || 2*(meant+c.Counts[family.near]) < filled) {
			continue
		}
		stray := c.Firsts[slices.IndexFunc(c.Firsts, func(cell Cell) bool { return !slices.Contains(family.proper, cell.Kind) })]
		advice := fmt.Sprintf("correct it, or give --missing %q if it means missing", stray.Text)
		switch {
		case stray.Kind != family.near:
		case stray.Kind == nearDate:
			advice = "write dates as 2024-01-31"
		case strings.ContainsAny(stray.Text, ",.'’ \u00a0\u202f") && strings.Trim(stray.Text, "-+0123456789,.'’ \u00a0\u202feE") == "":
			advice = `say what its marks mean, as in --decimal "," or --thousands ","`
		default:
			advice = "write numbers without units"
		}
		place := fmt.Sprintf("in line %d", stray.Line)
		if stray.Line == 0 {
			place, advice = "in a folder's name", "rename that"
		}
		err := fault.File(stray.File, c.Name, "column %q seems to hold %s, but has %q %s; %s", c.Name, family.name, stray.Text, place, advice)
		err.Row = stray.Row
		return err
	}
	return nil
}

// Constants types the values of a key in the names of folders, as a column's cells are. Only text keeps words such as NA.
// It returns the field, and a function that gives n rows of one value in that type or as text.
func Constants(name string, values []string) (arrow.Field, func(value string, as arrow.DataType, n int) arrow.Array) {
	c, spell := &Column{Name: name}, newSpeller(partition.TextFormat{})
	for _, value := range values {
		c.add(spell, []byte(value), 0, 0)
	}
	return c.field(), func(value string, as arrow.DataType, n int) arrow.Array {
		var format partition.TextFormat
		if as.ID() == arrow.STRING {
			format.Literal = []string{value}
		}
		builder, add := newSpeller(format).builder(as)
		defer builder.Release()
		for range n {
			add([]byte(value))
		}
		return builder.NewArray()
	}
}
