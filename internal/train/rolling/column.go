package rolling

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// Check finds what is wrong with a job's time column and gap, as far as that shows without the data. Both may be empty.
func Check(j job.Job, column, gapText string) error {
	_, gapErr := parseGap(gapText)
	var err error
	switch {
	case column == "" && gapText != "":
		err = fault.Input("--gap needs --time, the column that it is measured in")
	case column == "":
	case j.SplitBy != "":
		err = fault.Input("--time and --split-by both choose the rows to validate on; give only one")
	case slices.Contains(slices.Concat(j.Labels, j.BaseMargin, []string{j.LabelLower, j.LabelUpper, j.Weight}), column):
		err = fault.File("", column, "column %q is the time, so it cannot also be a label, a weight or a base margin", column)
	case slices.Contains(j.Features, column):
		err = fault.File("", column, "column %q is the time, so it cannot be among the --features", column)
	case slices.Contains(j.Categorical, column):
		err = fault.File("", column, "column %q is the time, so --categorical does not apply to it", column)
	}
	return fault.All(err, gapErr)
}

// WithoutTime returns the job in which the time column, if any, is no feature. That is the job to train on all rows with.
func WithoutTime(j job.Job, column string) job.Job {
	if column != "" && column != j.Group && !slices.Contains(j.Drop, column) {
		j.Drop = append(slices.Clip(j.Drop), column)
	}
	return j
}

// Axis is a time column that suits its gap.
type Axis struct {
	column, gapText string
	scale           Scale
	gap             gap
}

// NewAxis checks that a set has the time column, and that the gap can be measured in it.
func NewAxis(l layout.Layout, column, gapText string) (Axis, error) {
	a := Axis{column: column, gapText: gapText}
	g, err := parseGap(gapText)
	if err != nil {
		return a, err
	}
	a.gap = g
	c, err := l.Finder()("time", column)
	switch {
	case err != nil:
		return a, err
	case l.Implies(column):
		return a, fault.File(l.First, column, "a feature of LIBSVM files, such as %q, cannot be the time", column)
	case c.Kind == layout.Null: // Reading it will name the first row.
		return a, nil
	case c.Doubt != nil && c.Kind == layout.Text: // It says which cell is no date or number.
		return a, c.Doubt
	case c.Kind == layout.Instant || c.Kind == layout.Text:
		a.scale = Instants
	case c.Kind != layout.Integer && c.Kind != layout.Real:
		return a, fault.File(c.Source, column, "time %q has the type %v, but must hold dates, timestamps or numbers", column, c.Type)
	}
	switch {
	case g.fits(a.scale):
		return a, nil
	case a.scale == Instants:
		return a, fault.File("", column, "time %q holds dates or times, so --gap %s needs a unit, as in %[2]sd or %[2]sh", column, gapText)
	}
	return a, fault.File("", column, "time %q holds numbers, so --gap must be a plain number in their unit, not %s", column, gapText)
}
