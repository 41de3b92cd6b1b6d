package modelspec

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/params"
)

// The library numbers classes from 0, and of two it predicts the second. This file turns the user's labels into those numbers.

// namesClasses reports whether each distinct label is a class, whatever its value.
func (s *Spec) namesClasses() bool {
	j := s.request.Job
	if len(j.Labels) != 1 || s.Roles.BoolLabels() {
		return false
	}
	return s.Roles.TextLabel() || j.Positive != "" || slices.Contains(j.Categorical, j.Labels[0])
}

// LabelsAreNames reports whether numeric labels are yet to become the numbers of classes, and so need not fit the objective.
func (s *Spec) LabelsAreNames() bool { return s.namesClasses() || s.ClassValues != nil }

// awaitsClasses reports whether the parameters depend on the labels in the rows.
func (s *Spec) awaitsClasses() bool {
	if s.initial != nil {
		return false
	}
	return s.namesClasses() || (objective.IsMulticlass(s.Params.Objective()) && s.Params.ByName["num_class"] == "")
}

// checkPositive checks --positive as far as that needs no rows.
func (s *Spec) checkPositive() error {
	j := s.request.Job
	switch {
	case j.Positive == "":
		return nil
	case len(j.Labels) != 1 || !objective.IsBinary(s.Params.Objective()):
		return fault.Input("--positive needs one label and an objective for two classes, such as binary:logistic")
	case s.initial == nil:
		return nil
	}
	positive := "1"
	if len(s.Classes) == 2 {
		positive = s.Classes[1]
	}
	if !s.sameClass(positive, j.Positive) {
		return fault.File(j.InitModel, "", "the model's positive class is %q, which cannot change to %q", positive, j.Positive)
	}
	return nil
}

// sameClass reports whether two spellings name one class. Those of numbers and bools compare by value.
func (s *Spec) sameClass(a, b string) bool {
	values, numeric := valuesOf([]string{a, b})
	return a == b || (numeric && !s.Roles.TextLabel() && values[0] == values[1])
}

// valuesOf reads the names of classes as numbers or bools, and reports whether all are.
func valuesOf(classes []string) (values []float32, numeric bool) {
	for _, name := range classes {
		value, err := strconv.ParseFloat(name, 32)
		if isTrue, boolErr := strconv.ParseBool(name); boolErr == nil && isTrue {
			value = 1
		} else if boolErr != nil && err != nil {
			return nil, false
		}
		values = append(values, float32(value))
	}
	return values, true
}

func nameOf(label float32) string { return strconv.FormatFloat(float64(label), 'f', -1, 32) }

// setClasses gives the classes their numbers, which is their order in names.
func (s *Spec) setClasses(names []string) {
	s.Classes, s.ClassValues = names, nil
	if s.Roles.TextLabel() {
		return
	}
	values, _ := valuesOf(names)
	for i, value := range values {
		if value != float32(i) {
			s.ClassValues = values
		}
	}
}

// agreeClasses settles the classes from the labels of all workers.
func (s *Spec) agreeClasses(found []Found) (err error) {
	j := s.request.Job
	rows, names := s.countClasses(found)
	switch {
	case s.initial != nil && s.Classes != nil: // The model has fixed them.
	case s.initial == nil && s.namesClasses():
		if err := s.nameClasses(names); err != nil {
			return err
		}
	case s.Roles.BoolLabels() && j.Positive != "":
		if err := s.nameClasses(s.Classes); err != nil {
			return err
		}
	case objective.IsBinary(s.Params.Objective()) && slices.Equal(names, []string{"-1", "1"}):
		s.setClasses(names)
		if len(j.Labels) > 1 {
			s.Classes = nil // They would be taken for the names of the outputs.
		}
	}

	if s.awaitsClasses() {
		classes := len(names)
		if !s.namesClasses() { // The labels are the numbers of classes.
			numbers, _ := valuesOf(names)
			classes = int(slices.Max(append(numbers, 1))) + 1
		}
		if s.Params, err = s.withClasses(classes); err != nil {
			return err
		}
		if err := s.rehearse(s.Params, true); err != nil {
			return err
		}
	}
	switch {
	case s.Classifies() && objective.IsBinary(s.Params.Objective()):
		s.describePositive(rows)
	case s.Classifies() && s.Classes == nil && s.initial == nil:
		s.warnOfEmptyClasses(rows)
	}
	return nil
}

// countClasses returns the rows with each label, by its name, and those names in sorted order.
func (s *Spec) countClasses(found []Found) (rows map[string]int64, names []string) {
	rows = map[string]int64{}
	numbers := map[float32]bool{}
	for _, f := range found {
		for label, n := range f.LabelRows {
			switch {
			case s.Roles.TextLabel():
				rows[f.Classes[int(label)]] += n
			case s.Roles.BoolLabels() && s.Classes != nil:
				rows[strconv.FormatBool(label == 1)] += n
				numbers[label] = true
			default:
				rows[nameOf(label)] += n
				numbers[label] = true
			}
		}
	}
	if s.Roles.TextLabel() {
		return rows, union(found, func(f Found) []string { return f.Classes })
	}
	for _, label := range slices.Sorted(maps.Keys(numbers)) {
		names = append(names, nameOf(label))
	}
	return rows, names
}

// nameClasses makes a class of each of the sorted names. The job's positive one comes last.
func (s *Spec) nameClasses(names []string) error {
	j := s.request.Job
	label := j.Labels[0]
	switch {
	case len(names) == 1:
		return fault.File("", label, "label %q is %q in every row, but classification takes at least 2 classes", label, names[0])
	case len(names) > objective.MaxClasses:
		return fault.File("", label, "label %q has more than %d distinct values, the limit for classes", label, objective.MaxClasses)
	}
	s.warnOfSpellings("label "+strconv.Quote(label), names)
	if j.Positive != "" {
		at := slices.IndexFunc(names, func(name string) bool { return s.sameClass(name, j.Positive) })
		if at < 0 || len(names) > 2 {
			return fault.File("", label, "--positive %q must name one of two classes, but label %q has %s",
				j.Positive, label, fault.Quoted(names))
		}
		names = []string{names[1-at], names[at]}
	}
	s.setClasses(names)
	if s.ClassValues == nil && !s.Roles.TextLabel() && !s.Roles.BoolLabels() {
		s.Classes = nil // They are 0, 1 and so on, as without the flag.
	}
	return nil
}

// withClasses returns the parameters for a label with so many classes.
func (s *Spec) withClasses(classes int) (params.Values, error) {
	p := s.Params
	label := s.request.Job.Labels[0]
	count := strconv.Itoa(classes)
	given := p.ByName["num_class"]
	if p.Objective() == "" {
		if classes == 2 && given == "" {
			p = p.With("objective", "binary:logistic")
		} else {
			p = p.With("objective", "multi:softprob")
		}
	}
	switch {
	case !objective.IsMulticlass(p.Objective()) && classes > 2:
		return p, fault.File("", label, "label %q has %d classes, but %s takes 2; use multi:softprob", label, classes, p.Objective())
	case !objective.IsMulticlass(p.Objective()):
		return p, nil
	case given != "" && given != count:
		return p, fault.File("", label, "label %q has %d classes, but num_class is %s; leave it out", label, classes, given)
	}
	return p.With("num_class", count), nil
}

// describePositive says which of two classes is predicted, and warns if the job seems to be after the other.
func (s *Spec) describePositive(rows map[string]int64) {
	classes := s.Classes
	if classes == nil || (!s.Roles.TextLabel() && !s.Roles.BoolLabels() && s.ClassValues == nil) {
		classes = []string{"0", "1"}
	}
	negative, positive := classes[0], classes[1]
	if len(rows) > 2 || rows[negative]+rows[positive] == 0 { // The labels are probabilities.
		return
	}
	j := s.request.Job
	share := float64(rows[positive]) / float64(rows[negative]+rows[positive])
	s.Notes = append(s.Notes, fmt.Sprintf("the positive class of %q is %q, with %.1f%% of the rows", j.Labels[0], positive, 100*share))

	var reason string
	switch {
	case s.Params.Float("scale_pos_weight", 1) > 1:
		reason = "scale_pos_weight"
	case slices.Contains(s.metrics, "aucpr"):
		reason = "aucpr"
	}
	const common = 0.6
	if reason != "" && share >= common && j.Positive == "" {
		s.warn(fmt.Sprintf("%s is for a rare class, but the positive class of %q is %q, with %.1f%% of the rows; "+
			"give --positive %q to predict the rare one, or --positive %[3]q if this is meant",
			reason, j.Labels[0], positive, 100*share, negative))
	}
}

// warnOfEmptyClasses warns of numbers that count as classes but are no row's label, as 0 is if the labels start at 1.
func (s *Spec) warnOfEmptyClasses(rows map[string]int64) {
	classes := int(s.Params.Float("num_class", 0))
	var empty []string
	for class := range classes {
		if name := strconv.Itoa(class); rows[name] == 0 {
			empty = append(empty, name)
		}
	}
	countIsGiven := s.request.Params.ByName["num_class"] != ""
	if len(empty) > 0 && (empty[0] == "0" || !countIsGiven) {
		s.warn(fmt.Sprintf("label %q is taken as the numbers of %d classes, from 0 on, but no row has the class %s; "+
			"give --categorical %[1]q to make classes of just its values", s.request.Job.Labels[0], classes, fault.List(empty)))
	}
}
