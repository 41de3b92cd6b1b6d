// Package roles decides what each column is for, and checks that other sets can serve the same roles.
package roles

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/job"
)

// MaxCategories is the most distinct values that a categorical column may have.
// Each takes a bin in every histogram that the workers exchange.
const MaxCategories = 100_000

// TooManyCategories is the error for a column past MaxCategories.
func TooManyCategories(role, name string) error {
	advice := ""
	if role == "feature" {
		advice = "; if it is an id, leave it out with --drop"
	}
	return fault.File("", name, "%s %q has more than %d distinct values, the limit for categories%s", role, name, MaxCategories, advice)
}

// Roles is the columns of a training job.
type Roles struct {
	// Features have no Categories until those are agreed, unless they come from a model.
	Features []signature.Feature
	// Fields names the columns of the labels, weights and base margins.
	Fields map[signature.Field][]string
	// Group is the column whose equal values stay together: the job's Group or SplitBy.
	Group string
	// Kinds gives the kind of each of those columns in the training set.
	Kinds map[string]layout.Kind
	// Lists gives the length of each list that has a feature among its elements.
	Lists map[string]int
}

// FieldOrder is the order in which the columns of fields follow the features.
var FieldOrder = []signature.Field{signature.Label, signature.LabelLower, signature.LabelUpper, signature.Weight, signature.BaseMargin}

// Describe returns what messages call a field.
func Describe(field signature.Field) string { return strings.ReplaceAll(string(field), "_", " ") }

// Assign gives the training set's columns their roles, or reports all that keeps it from that.
// If inherited is set, those are the features.
func Assign(j job.Job, l layout.Layout, inherited []signature.Feature) (Roles, error) {
	if len(l.Columns) > layout.MaxColumns && !l.Sparse {
		return Roles{}, fault.File(l.First, "", "it has %d columns; the limit is %d", len(l.Columns), layout.MaxColumns)
	}
	r := Roles{Group: cmp.Or(j.Group, j.SplitBy), Fields: fieldsOf(j), Kinds: map[string]layout.Kind{}}
	for _, c := range l.Columns {
		r.Kinds[c.Name] = c.Kind
	}
	taken, fieldsErr := r.checkFields(l, j.Categorical)
	problems := []error{fieldsErr}
	for _, name := range slices.Concat(j.Drop, j.Categorical) {
		kind, found := r.Kinds[name]
		role, isTaken := taken[name]
		holdsCategories := kind == layout.Text || (slices.Equal(j.Labels, []string{name}) && kind <= layout.Real)
		switch {
		case !found:
			problems = append(problems, l.Missing("--drop or --categorical", name))
		case isTaken && (!holdsCategories || slices.Contains(j.Drop, name)):
			problems = append(problems,
				fault.File("", name, "column %q is the %s, so --drop and --categorical do not apply to it", name, role))
		}
	}
	if inherited != nil {
		problems = append(problems, r.inheritFeatures(j, l, taken, inherited))
	} else {
		problems = append(problems, r.chooseFeatures(j, l, taken))
	}
	return r, fault.All(problems...)
}

// fieldsOf returns the columns of each field that a job has.
func fieldsOf(j job.Job) map[signature.Field][]string {
	fields := map[signature.Field][]string{
		signature.Label:      j.Labels,
		signature.LabelLower: {j.LabelLower},
		signature.LabelUpper: {j.LabelUpper},
		signature.Weight:     {j.Weight},
		signature.BaseMargin: j.BaseMargin,
	}
	maps.DeleteFunc(fields, func(_ signature.Field, names []string) bool { return len(names) == 0 || names[0] == "" })
	return fields
}

// inheritFeatures takes the features of an initial model. taken has the columns that have another role.
func (r *Roles) inheritFeatures(j job.Job, l layout.Layout, taken map[string]string, inherited []signature.Feature) error {
	r.Features = inherited
	for _, feature := range inherited {
		if _, used := taken[feature.Name]; used || slices.Contains(j.Drop, feature.Name) {
			return fault.File("", feature.Name, "column %q is a feature of the initial model, and must stay one", feature.Name)
		}
		if len(feature.Categories.Text) > 0 {
			r.Kinds[feature.Name] = layout.Text
		}
	}
	return Match(l, inherited, nil)
}

// chooseFeatures makes a feature of each column that is neither taken for another role nor dropped.
func (r *Roles) chooseFeatures(j job.Job, l layout.Layout, taken map[string]string) error {
	r.Lists = map[string]int{}
	lengths := l.Lists()
	var problems []error
	for _, c := range l.Columns {
		_, used := taken[c.Name]
		dropped := slices.Contains(j.Drop, c.Name) || slices.ContainsFunc(c.Wholes(), func(name string) bool { return slices.Contains(j.Drop, name) })
		declared := slices.Contains(j.Categorical, c.Name)
		if used || dropped || (c.Passive && !declared) {
			continue
		}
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
	if len(r.Features) == 0 {
		return fault.File(l.First, "", "no column is left to be a feature")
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

// IsText reports whether a column holds text, or nothing at all.
func (r Roles) IsText(name string) bool {
	return r.Kinds[name] == layout.Text || r.Kinds[name] == layout.Null
}

// Texts returns the columns that hold text in the training set. Other sets must read them as text too.
func (r Roles) Texts() map[string]bool {
	texts := map[string]bool{}
	for name, kind := range r.Kinds {
		if kind == layout.Text {
			texts[name] = true
		}
	}
	return texts
}

// TextLabel reports whether the label holds the names of classes.
func (r Roles) TextLabel() bool { return r.labelsAre(layout.Text) }

// BoolLabels reports whether all labels are bools.
func (r Roles) BoolLabels() bool { return r.labelsAre(layout.Bool) }

func (r Roles) labelsAre(kind layout.Kind) bool {
	labels := r.Fields[signature.Label]
	return len(labels) > 0 && !slices.ContainsFunc(labels, func(name string) bool { return r.Kinds[name] != kind })
}

// FeatureNames returns the names of the features.
func (r Roles) FeatureNames() []string {
	names := make([]string, len(r.Features))
	for i, feature := range r.Features {
		names[i] = feature.Name
	}
	return names
}

// Columns returns the features, then the columns of the fields in FieldOrder.
func (r Roles) Columns() []string {
	names := r.FeatureNames()
	for _, field := range FieldOrder {
		names = append(names, r.Fields[field]...)
	}
	return names
}

// Places returns where the columns of each field are in Columns.
func (r Roles) Places() map[signature.Field][]int {
	places := map[signature.Field][]int{}
	next := len(r.Features)
	for _, field := range FieldOrder {
		for range r.Fields[field] {
			places[field] = append(places[field], next)
			next++
		}
	}
	return places
}
