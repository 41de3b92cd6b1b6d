package evaluation

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/job"
)

// inheritRoles gives a job the weights, queries and bounds that its model was trained with, unless the job names or drops those.
// notes tells the user which were taken, and which the data lacks.
func inheritRoles(j job.EvalJob, stored annotation.Annotation, columns layout.Layout) (_ job.EvalJob, notes []string) {
	has := func(name string) bool {
		_, err := columns.Finder()("column", name)
		return err == nil
	}
	inherit := func(role *string, name, flag, effect string) {
		switch {
		case *role != "" || name == "" || slices.Contains(j.Drop, name):
		case has(name):
			*role = name
			notes = append(notes, fmt.Sprintf("as in training, %s is %q; --drop that column to do without", flag, name))
		default:
			notes = append(notes,
				fmt.Sprintf("the model was trained with %s %q, but the data has no such column, so %s", flag, name, effect))
		}
	}
	if j.Weight == "" && columns.Sparse && has(layout.SparseWeight) && !slices.Contains(j.Drop, layout.SparseWeight) {
		j.Weight = layout.SparseWeight
		notes = append(notes, fmt.Sprintf("the rows have the weights that follow their labels; --drop %s ignores those", j.Weight))
	}
	inherit(&j.Weight, stored.Weight, "--weight", "its rows count equally")
	inherit(&j.Group, stored.Group, "--group", "its rows form no queries")
	j.LabelLower, j.LabelUpper = cmp.Or(j.LabelLower, stored.LabelLower), cmp.Or(j.LabelUpper, stored.LabelUpper)
	return j, notes
}
