package roles

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// Choice is what a job says of its columns. The zero value uses them all.
type Choice struct {
	// Features and Drop are as in job.Job. Named has the columns that its other options name.
	Features, Drop, Named []string
}

// ChoiceOf returns the Choice of a job whose @FILE entries have been read.
func ChoiceOf(j job.Job) Choice {
	named := slices.Concat(j.Labels, j.BaseMargin, j.Categorical, []string{j.LabelLower, j.LabelUpper, j.Weight, j.Group, j.SplitBy})
	return Choice{Features: j.Features, Drop: j.Drop, Named: named}
}

// UnusedLists returns the lists and vectors of which the job neither uses nor names an element. Those need not be read
// to find their lengths.
func (choice Choice) UnusedLists(frame partition.Frame) (unused []string) {
	if len(choice.Features)+len(choice.Drop) == 0 {
		return nil
	}
	withFields := make(partition.Frame, len(frame))
	for i, p := range frame {
		withFields[i] = layout.WithFields(p)
	}
	l := layout.Of(withFields)
	ch := newChooser(choice.Features, choice.Drop, l)
	hasNamedElement := map[string]bool{}
	for _, name := range slices.Concat(choice.Features, choice.Drop, choice.Named) {
		if list, _, ok := layout.SplitElement(name); ok && !ch.names[name] {
			hasNamedElement[list] = true
		}
	}
	globs := slices.Concat(ch.features.globs.all, ch.drop.globs.all)
	for _, c := range l.Columns {
		if !layout.HasElements(c.Type.DataType) || hasNamedElement[c.Name] || ch.allows(c) {
			continue
		}
		// A glob that matches only elements must find them, even to drop them, or it would be refused.
		needsElements := func(g *glob) bool { return g.mayMatchElementsOf(c.Name) && !slices.ContainsFunc(namesOf(c), g.matches) }
		if !slices.ContainsFunc(globs, needsElements) {
			unused = append(unused, c.Name)
		}
	}
	return unused
}
