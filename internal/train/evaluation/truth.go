package evaluation

import (
	"slices"
	"strconv"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
)

// Truth says which columns the predictions are compared with, and how their values become the numbers of classes.
type Truth struct {
	// Labels is empty for survival times with bounds.
	Labels       []string
	Lower, Upper string

	// Classes is set if the model's classes have names. The label is matched with those as Text, or else with their Values.
	Classes []string
	Text    bool
	Values  []float32
	// AnyNegative says that only the second class has a name yet. The first is whichever other value the label has.
	AnyNegative bool
	// Hint ends the error for a label that is not the number of a class.
	Hint string
}

// Columns returns the labels, or the bounds.
func (t Truth) Columns() []string {
	if len(t.Labels) == 0 {
		return []string{t.Lower, t.Upper}
	}
	return t.Labels
}

func (s *Spec) settleTruth(j job.EvalJob, files []modelspec.Model, columns layout.Layout) (err error) {
	m := s.Models[0]
	if m.classes() == 0 && (j.Positive != "" || len(j.Classes) > 0) {
		return fault.Input("--positive and --class need a classifier with one label, not a model for %s", m.Params.Objective())
	}
	if m.Scale == LogTime {
		if j.LabelLower == "" || j.LabelUpper == "" || len(j.Labels) > 0 {
			return fault.Input("a model for survival:aft is judged by --label-lower and --label-upper, and not by --label")
		}
		s.Truth = Truth{Lower: j.LabelLower, Upper: j.LabelUpper}
		return fault.All(checkNumbers(columns, "lower bound", j.LabelLower), checkNumbers(columns, "upper bound", j.LabelUpper))
	}
	if j.LabelLower != "" || j.LabelUpper != "" {
		return fault.Input("--label-lower and --label-upper need a model for survival:aft, not one for %s", m.Params.Objective())
	}
	if s.Truth.Labels, err = labelsOf(j, files, columns); err != nil {
		return err
	}
	if len(s.Truth.Labels) != m.Targets {
		return fault.Input("the model has %d targets, so it needs as many labels, not %d", m.Targets, len(s.Truth.Labels))
	}
	if m.classes() > 0 {
		if err := s.settleClasses(j, files); err != nil {
			return err
		}
		return s.Truth.matchClasses(columns)
	}
	var problems []error
	for _, name := range s.Truth.Labels {
		problems = append(problems, checkNumbers(columns, "label", name))
	}
	return fault.All(problems...)
}

// labelsOf returns the job's labels, or else those that the models store.
func labelsOf(j job.EvalJob, files []modelspec.Model, columns layout.Layout) ([]string, error) {
	first, last := files[0].Annotation.Labels, files[len(files)-1].Annotation.Labels
	reordered := len(first) > 1 && !slices.Equal(first, last) &&
		slices.Equal(slices.Sorted(slices.Values(first)), slices.Sorted(slices.Values(last)))
	switch {
	case reordered:
		return nil, fault.Input("the model has the targets %s, and --against has them in another order", fault.Quoted(first))
	case len(j.Labels) > 0:
		return j.Labels, nil
	case first != nil && last != nil && !slices.Equal(first, last):
		return nil, fault.Input("the model was trained on %s and --against on %s; give --label if those mean the same",
			fault.Quoted(first), fault.Quoted(last))
	case first != nil:
		return first, nil
	case last != nil:
		return last, nil
	case columns.Sparse:
		return []string{"label"}, nil
	}
	return nil, fault.Input("the model does not store its label, so --label must name that column")
}

// settleClasses names the first model's classes, and finds them among those of the second.
func (s *Spec) settleClasses(j job.EvalJob, files []modelspec.Model) error {
	count := s.Models[0].classes()
	switch {
	case len(j.Classes) > 0 && len(slices.Compact(slices.Sorted(slices.Values(j.Classes)))) != count, len(j.Classes) > count:
		return fault.Input("the model has %d classes, so it needs --class once for each, in the order of their numbers", count)
	case j.Positive != "" && !s.Models[0].isBinary():
		return fault.Input("--positive needs an objective for two classes, such as binary:logistic; name the classes with --class")
	}
	// A model from xgbrun has numbers for classes unless it names them. Of any other, only the user knows.
	names := make([][]string, len(files))
	for i, file := range files {
		switch {
		case len(file.Annotation.Classes) == count:
			names[i] = file.Annotation.Classes
		case file.Annotation.Version != "" || (len(j.Classes) == 0 && j.Positive == ""):
			names[i] = numbers(count)
		case len(j.Classes) > 0:
			names[i] = j.Classes
		}
	}
	known := slices.IndexFunc(names, func(classes []string) bool { return classes != nil })
	if known < 0 {
		s.Truth.Classes, s.Truth.AnyNegative = []string{"", j.Positive}, true
		return nil
	}
	for i := range names {
		if names[i] == nil {
			names[i] = withPositiveLast(names[known], j.Positive)
		}
	}
	if err := checkGivenClasses(j, files, names); err != nil {
		return err
	}
	if !slices.Equal(names[0], numbers(count)) {
		s.Truth.Classes = names[0]
	} else if files[0].Annotation.Version == "" {
		s.Truth.Hint = "; if the model's classes stand for other values, name those with --positive or --class"
	}
	if len(files) == 1 {
		return nil
	}
	order := orderOf(names[0], names[1])
	if order == nil {
		return fault.Input("the model has the classes %s and --against has %s; if one of them is from another program, "+
			"name its classes with --positive or --class", fault.Quoted(names[0]), fault.Quoted(names[1]))
	}
	if !slices.IsSorted(order) {
		s.Models[1].Order = order
	}
	return nil
}

// checkGivenClasses refuses --positive and --class if they contradict the models. With one from another program, they are about that.
func checkGivenClasses(j job.EvalJob, files []modelspec.Model, names [][]string) error {
	meant := names[max(slices.IndexFunc(files, func(m modelspec.Model) bool { return m.Annotation.Version == "" }), 0)]
	if j.Positive != "" && indexOf(meant, j.Positive) != 1 {
		return fault.Input("--positive is %q, but of the model's classes, %s, the second is the positive one",
			j.Positive, fault.Quoted(meant))
	}
	if len(j.Classes) > 0 && !slices.Equal(j.Classes, meant) {
		return fault.Input("the model stores its classes, %s, so --class cannot rename them", fault.Quoted(meant))
	}
	return nil
}

func numbers(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return names
}

func withPositiveLast(two []string, positive string) []string {
	if indexOf(two, positive) == 0 {
		return []string{two[1], two[0]}
	}
	return two
}

// orderOf returns the place of each of the wanted classes among as many others, or nil if they are not the same classes.
func orderOf(wanted, others []string) []int {
	order := make([]int, len(wanted))
	for i, name := range wanted {
		order[i] = indexOf(others, name)
		if order[i] < 0 || slices.Contains(order[:i], order[i]) {
			return nil
		}
	}
	return order
}

// indexOf finds a class by its name, or else by its value as a number or a bool.
func indexOf(classes []string, name string) int {
	if at := slices.Index(classes, name); at >= 0 {
		return at
	}
	return slices.IndexFunc(classes, func(class string) bool {
		values := valuesOf([]string{class, name})
		return values != nil && values[0] == values[1]
	})
}

// valuesOf reads names as numbers or bools. It returns nil unless all are.
func valuesOf(names []string) (values []float32) {
	for _, name := range names {
		value, err := strconv.ParseFloat(name, 32)
		switch {
		case name == "true" || name == "True" || name == "TRUE":
			value = 1
		case name == "false" || name == "False" || name == "FALSE":
			value = 0
		case err != nil:
			return nil
		}
		values = append(values, float32(value))
	}
	return values
}

// matchClasses settles how a classifier's label is compared with its classes.
func (t *Truth) matchClasses(columns layout.Layout) error {
	c, err := columns.Finder()("label", t.Labels[0])
	if err != nil {
		return err
	}
	if t.Classes == nil {
		if c.Kind == layout.Text {
			return fault.File(c.Source, c.Name, "label %q is text, but the model's classes are numbers%s", c.Name, t.Hint)
		}
		return checkNumbers(columns, "label", c.Name)
	}
	named := t.Classes
	if t.AnyNegative {
		named = t.Classes[1:]
	}
	values := valuesOf(named)
	distinct := len(slices.Compact(slices.Sorted(slices.Values(values)))) == len(named)
	switch {
	case c.Kind == layout.Text || (c.Loose && !distinct):
		t.Text = true
	case !distinct || c.Kind > layout.Real:
		return fault.File(c.Source, c.Name, "label %q holds %v (%v), but the model's classes are %s",
			c.Name, c.Kind, c.Type, fault.Quoted(named))
	case t.AnyNegative:
		t.Values = []float32{0, values[0]}
	default:
		t.Values = values
	}
	return nil
}

// NameNegative completes the classes of a Truth with AnyNegative, from the value that each worker has found, or "".
func (t *Truth) NameNegative(found []string) error {
	found = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(found))), func(name string) bool { return name == "" })
	if len(found) > 1 {
		return t.TooManyClasses(found[0], found[1])
	}
	t.Classes = []string{"not " + t.Classes[1], t.Classes[1]}
	if len(found) == 1 {
		t.Classes[0] = found[0]
	}
	return nil
}

// TooManyClasses is the error for a Truth with AnyNegative, whose label has two values besides the positive one.
func (t Truth) TooManyClasses(one, another string) *job.Error {
	return fault.File("", t.Labels[0], "--positive %q must name one of two classes, but label %q has both %q and %q",
		t.Classes[1], t.Labels[0], min(one, another), max(one, another))
}

// classNames returns those of the first model's classes, or nil if it has none.
func (s Spec) classNames() []string {
	if count := s.Models[0].classes(); s.Truth.Classes == nil && count > 0 {
		return numbers(count)
	}
	return s.Truth.Classes
}
