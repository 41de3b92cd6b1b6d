// Package roles decides what each column is for, and checks that other sets can serve the same roles.
package roles

import (
	"cmp"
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
	// LeftOut has the columns that --features and --drop keep from being features.
	LeftOut []string
}

// FieldOrder is the order in which the columns of fields follow the features.
var FieldOrder = []signature.Field{signature.Label, signature.LabelLower, signature.LabelUpper, signature.Weight, signature.BaseMargin}

// Describe returns what messages call a field.
func Describe(field signature.Field) string { return strings.ReplaceAll(string(field), "_", " ") }

// Assign gives the training set's columns their roles, or reports all that keeps it from that.
// If inherited is set, those are the features.
func Assign(j job.Job, l layout.Layout, inherited []signature.Feature) (Roles, error) {
	r := Roles{Group: cmp.Or(j.Group, j.SplitBy), Fields: fieldsOf(j), Kinds: map[string]layout.Kind{}}
	for _, c := range l.Columns {
		r.Kinds[c.Name] = c.Kind
	}
	taken, fieldsErr := r.checkFields(l, j.Categorical)
	picker := featurePicker{layout: l, chooser: newChooser(j.Features, j.Drop, l), taken: taken, categorical: map[string]bool{}}
	for _, name := range j.Categorical {
		picker.categorical[name] = true
	}
	// A glob may match any feature of an initial model, even one that would otherwise have to be named.
	isCandidate := func(c layout.Column) bool { return picker.isFree(c) && (inherited != nil || picker.isActive(c)) }
	choiceErr := picker.check(l, taken, isCandidate)
	problems := []error{fieldsErr, choiceErr, r.checkCategorical(j, picker)}
	for _, c := range l.Columns {
		if !picker.allows(c) {
			r.LeftOut = append(r.LeftOut, c.Name)
		}
	}
	switch {
	case inherited != nil:
		problems = append(problems, r.inheritFeatures(picker, inherited))
	case choiceErr == nil || len(r.LeftOut) < len(l.Columns): // Otherwise it is no news that no feature is left.
		problems = append(problems, r.chooseFeatures(picker))
	}
	return r, fault.All(problems...)
}

// checkCategorical checks the columns that are given to --categorical.
func (r Roles) checkCategorical(j job.Job, picker featurePicker) error {
	var problems []error
	for _, name := range j.Categorical {
		kind, found := r.Kinds[name]
		role, isTaken := picker.taken[name]
		holdsCategories := kind == layout.Text || (slices.Equal(j.Labels, []string{name}) && kind <= layout.Real)
		switch {
		case len(problems) == fault.MostProblems:
		case !found && !picker.wholes[name]:
			problems = append(problems, picker.layout.Missing("--categorical", name))
		case isTaken && !holdsCategories:
			problems = append(problems, hasRole(name, role))
		}
	}
	return fault.All(problems...)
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
