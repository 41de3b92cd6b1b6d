package roles

import (
	"fmt"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
)

// featurePicker is all that decides which columns of the training set are features.
type featurePicker struct {
	chooser
	layout layout.Layout
	// taken gives the role of each column that has another one.
	taken map[string]string
	// categorical has the names that --categorical is given.
	categorical map[string]bool
}

// isFree reports whether a column has values of its own, and no other role.
func (p featurePicker) isFree(c layout.Column) bool {
	_, isTaken := p.taken[c.Name]
	return !isTaken && !p.wholes.StandsForParts(c)
}

// isActive reports whether a column is a feature by default, or has been named as one.
func (p featurePicker) isActive(c layout.Column) bool {
	return !c.Passive || p.categorical[c.Name] || p.features.exact[c.Name]
}

// inheritFeatures takes the features of an initial model.
func (r *Roles) inheritFeatures(p featurePicker, inherited []signature.Feature) error {
	r.Features = inherited
	isLeftOut := map[string]bool{}
	for _, name := range r.LeftOut {
		isLeftOut[name] = true
	}
	isInherited := map[string]bool{}
	for _, feature := range inherited {
		if _, used := p.taken[feature.Name]; used || isLeftOut[feature.Name] {
			return fault.File("", feature.Name, "column %q is a feature of the initial model, and must stay one", feature.Name)
		}
		isInherited[feature.Name] = true
		if len(feature.Categories.Text) > 0 {
			r.Kinds[feature.Name] = layout.Text
		}
	}
	for _, c := range p.layout.Columns {
		if p.features.exact[c.Name] && p.isFree(c) && !isInherited[c.Name] {
			return fault.File("", c.Name,
				"column %q is among the --features, but the initial model lacks it, and cannot gain a feature", c.Name)
		}
	}
	return Match(p.layout, inherited, nil)
}

// chooseFeatures makes a feature of each column that is neither taken for another role nor left out.
func (r *Roles) chooseFeatures(p featurePicker) error {
	l := p.layout
	r.Lists = map[string]int{}
	lengths := l.Lists()
	var problems []error
	for _, c := range l.Columns {
		if !p.isFree(c) || !p.isActive(c) || !p.allows(c) {
			continue
		}
		declared := slices.ContainsFunc(namesOf(c), func(name string) bool { return p.categorical[name] })
		// Categories in a text file keep their spelling, if reading them as dates or numbers would lose it.
		if declared && c.Loose && (c.Kind == layout.Instant || c.Verbatim) {
			c.Kind = layout.Text
			r.Kinds[c.Name] = layout.Text
		}
		feature, err := featureOf(c, declared)
		if err != nil {
			problems = append(problems, err)
		}
		r.Features = append(r.Features, feature)
		if c.Parent != "" {
			r.Lists[c.Parent] = lengths[c.Parent]
		}
	}
	switch n := len(r.Features); {
	case n == 0:
		return fault.File(l.First, "", "no column is left to be a feature")
	case n > layout.MaxColumns && !l.Sparse:
		return fault.File(l.First, "",
			"it has %d features; the limit is %d, so choose some with --features or --drop", n, layout.MaxColumns)
	}
	return fault.All(append(problems, checkSparse(l, r.Features))...)
}

// featureOf checks that a column can be a feature. declared says that --categorical names it.
func featureOf(c layout.Column, declared bool) (signature.Feature, error) {
	categorical := declared || c.Kind == layout.Text || (c.Dictionary && c.Kind == layout.Integer)
	feature := signature.Feature{Name: c.Name, Categorical: categorical}
	switch {
	case c.Conflict != nil:
		return feature, c.Conflict
	case c.Doubt != nil && !declared:
		return feature, undeclared(c)
	case c.NoLength:
		return feature, fault.File(c.Source, c.Name,
			"column %q has the type %v, but no row to train on shows its length; leave it out with --drop", c.Name, c.Type)
	case c.Kind == layout.Unsupported:
		return feature, fault.File(c.Source, c.Name,
			"column %q has the unsupported type %v; convert it, or leave it out with --drop", c.Name, c.Type)
	case declared && (c.Kind == layout.Instant || c.Kind == layout.Span):
		return feature, fault.File(c.Source, c.Name,
			"column %q holds %v, but only text and whole numbers can be categories", c.Name, c.Kind)
	case c.Name == "" || strings.ContainsFunc(c.Name, isUnstorable):
		return feature, fault.File(c.Source, c.Name,
			"a model cannot store the column name %q; rename it, or leave it out with --drop", c.Name)
	}
	return feature, nil
}

// isUnstorable reports whether r is a control character that the library's JSON has no escape for.
func isUnstorable(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\n\r", r) }

// undeclared returns the Doubt about a column, and suggests --categorical if that would settle it.
func undeclared(c layout.Column) error {
	doubt := *c.Doubt
	if c.Loose {
		doubt.Message += fmt.Sprintf("; or give --categorical %q if it holds categories", c.Name)
	}
	return &doubt
}
