// Package scoring checks that data means to a model what its training data meant.
//
// The coordinator checks a whole set with it before any row is read, and a model.Scorer checks the batches that it is given.
package scoring

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/internal/train/roles"
	"github.com/xgbrun/xgbrun/job"
)

// Source is a loaded model, such as a *model.Model.
type Source interface {
	annotation.Source
	Features() []signature.Feature
	Rounds() int
	SplitsOn(feature int) bool
}

// Model is what a model says of the data that it takes.
type Model struct {
	rounds   int
	splitsOn func(feature int) bool
	features []signature.Feature
	// stored is empty unless xgbrun trained the model.
	stored annotation.Annotation
	// best counts the rounds up to the model's best_iteration, or all of them if it has none.
	best int
}

// Read takes that from a loaded model.
func Read(source Source) (m Model, err error) {
	m = Model{rounds: source.Rounds(), splitsOn: source.SplitsOn, features: source.Features(), best: source.Rounds()}
	if m.stored, err = annotation.Read(source); err != nil {
		return m, err
	}
	text, err := source.Attr("best_iteration")
	if iteration, notNumber := strconv.Atoi(text); notNumber == nil && iteration >= 0 && iteration < m.best {
		m.best = iteration + 1
	}
	return m, err
}

// Span is the rounds from one up to, but without, another. They count from 0.
type Span struct{ From, To int }

// Rounds returns the model's rounds that are to score.
func (m Model) Rounds(choice job.Rounds) (Span, error) {
	all := m.rounds
	switch choice {
	case "", job.AllRounds:
		return Span{To: all}, nil
	case job.BestRounds:
		return Span{To: m.best}, nil
	}
	firstText, lastText, isRange := strings.Cut(string(choice), "..")
	if !isRange {
		firstText, lastText = "1", firstText
	}
	first, firstErr := strconv.Atoi(firstText)
	last, lastErr := strconv.Atoi(cmp.Or(lastText, strconv.Itoa(all)))
	if firstErr != nil || lastErr != nil || first < 1 || last < first || last > all {
		return Span{}, fault.Input("--rounds must be best, all, or a number from 1 to the model's %d, "+
			"or a range of those such as 1..%[1]d, not %q", all, choice)
	}
	return Span{From: first - 1, To: last}, nil
}

// ByPosition returns the column for each feature, taking a set's columns in their order. Those in others
// have another use, and count only if there would be too few without them. If there are too many, a Spark ML vector may do.
func (m Model) ByPosition(l layout.Layout, others []string) ([]string, error) {
	if l.Sparse && l.MatrixWidth == 0 {
		return nil, fault.File(l.First, "", "--by-position does not apply to LIBSVM files; if their indexes count from 1, give --one-based")
	}
	isOther := func(name string) bool { return slices.Contains(others, name) }
	var all, free []string
	for _, c := range l.Columns {
		if c.Passive {
			continue
		}
		all = append(all, c.Name)
		if !isOther(c.Name) && !slices.ContainsFunc(c.Wholes(), isOther) {
			free = append(free, c.Name)
		}
	}
	switch len(m.features) {
	case len(free):
		return free, nil
	case len(all):
		return all, nil
	}
	if elements := m.onlyVector(l, isOther); elements != nil {
		return elements, nil
	}
	return nil, fault.File(l.First, "", "--by-position needs a column for each of the model's %d features, but there are %d; "+
		"name any others, such as the label, with --keep", len(m.features), len(free))
}

// onlyVector returns the elements of the one Spark ML vector that is as long as the model has features, or nil.
// Those are all that xgboost.spark has trained a model on, and it gives them no names.
func (m Model) onlyVector(l layout.Layout, isOther func(name string) bool) (elements []string) {
	if layout.NumberOf(m.features[0].Name) < 0 {
		return nil
	}
	lengths := l.Lists()
	var vectors []string
	for _, c := range l.Columns {
		isFree := !isOther(c.Name) && !slices.ContainsFunc(c.Structs, isOther)
		if layout.IsSparkVector(c.Type.DataType) && lengths[c.Name] == len(m.features) && isFree {
			vectors = append(vectors, c.Name)
		}
	}
	if len(vectors) != 1 {
		return nil
	}
	for _, c := range l.Columns {
		if c.Parent == vectors[0] {
			elements = append(elements, c.Name)
		}
	}
	return elements
}

// Options says how a set is scored.
type Options struct {
	// Columns has the column for each feature, or is nil if they have the features' names.
	Columns []string
	// Others names columns that have another use, and Codes those that are known to hold category codes.
	Others, Codes []string
	// IsMissing reports whether a value has been listed as missing.
	IsMissing func(cell string) bool
	Rounds    job.Rounds
}

// Inputs returns the features, under the names of their columns.
func (m Model) Inputs(o Options) []signature.Feature {
	inputs := slices.Clone(m.features)
	for i, name := range o.Columns {
		inputs[i].Name = name
	}
	return inputs
}

// Check refuses a set that cannot supply the features.
func (m Model) Check(l layout.Layout, o Options) error {
	if err := roles.Match(l, m.Inputs(o), roles.StoredKinds(m.features, m.stored)); err != nil {
		return m.suggestPositions(l, o, err)
	}
	var problems []error
	find := l.Finder()
	for _, name := range o.Codes {
		if _, err := find("--codes", name); err != nil {
			problems = append(problems, err)
		}
	}
	return fault.All(problems...)
}

// CheckKind refuses a column of another kind than the i-th feature had in training, if the model stores that.
func (m Model) CheckKind(i int, column layout.Column) error {
	if m.stored.Kinds == nil {
		return nil
	}
	return roles.CheckKind(column, m.features[i], m.stored.Kinds[m.features[i].Name])
}

// TakesNumbers reports whether the model says that the i-th feature held numbers in training.
func (m Model) TakesNumbers(i int) bool {
	return m.stored.Kinds != nil && m.stored.Kinds[m.features[i].Name] == ""
}

// suggestPositions replaces the error for a missing feature if the data or the model has no real names.
// Their order is then all there is to go by.
func (m Model) suggestPositions(l layout.Layout, o Options, err error) error {
	isNumbered := func(c layout.Column) bool { return layout.NumberOf(c.Name) >= 0 }
	lacksNames := len(l.Columns) > 0 && (isNumbered(l.Columns[0]) || layout.NumberOf(m.features[0].Name) >= 0)
	missing := slices.IndexFunc(m.features, func(f signature.Feature) bool { return f.Name == fault.From(err).Column })
	if !lacksNames || l.Sparse || o.Columns != nil || missing < 0 {
		return err
	}
	name := m.features[missing].Name
	if slices.ContainsFunc(l.Columns, func(c layout.Column) bool { return c.Name == name }) {
		return err
	}
	located := fault.From(l.Missing("feature", name))
	located.Message += fmt.Sprintf("; if the data has the model's %d features in their order, give --by-position", len(m.features))
	return located
}
