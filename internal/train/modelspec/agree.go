package modelspec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/roles"
)

// Found is what one worker's training rows hold.
type Found struct {
	// Categories has an entry for each feature.
	Categories []signature.Categories
	Classes    []string
	MaxLabel   float32
	// Weight is the sum of the rows' weights, if the job has any.
	Weight float64
}

// Agree returns the spec completed from what each worker found. rows counts the training rows of all.
func (s *Spec) Agree(found []Found, rows int64) (*Spec, error) {
	agreed := *s
	agreed.Roles.Features = slices.Clone(s.Roles.Features)
	if err := agreed.complete(found, rows); err != nil {
		return nil, err
	}
	return &agreed, nil
}

// complete fills in the categories and the classes, and checks the parameters that depend on them.
func (s *Spec) complete(found []Found, rows int64) error {
	var weight float64
	var maxLabel float32
	for _, f := range found {
		weight += f.Weight
		maxLabel = max(maxLabel, f.MaxLabel)
	}
	if name := s.request.Job.Weight; name != "" && weight == 0 {
		return fault.File("", name, "weight %q is 0 in every training row", name)
	}
	if s.initial == nil {
		for i := range s.Roles.Features {
			if err := s.agreeCategories(i, found, rows); err != nil {
				return err
			}
		}
	}
	if !s.awaitsClasses() {
		return nil
	}
	classes := max(int(maxLabel)+1, 2)
	if s.Roles.TextLabel() {
		name := s.request.Job.Labels[0]
		s.Classes = union(found, func(f Found) []string { return f.Classes })
		s.warnOfSpellings("label "+strconv.Quote(name), s.Classes)
		classes = len(s.Classes)
		if classes < 2 || classes > objective.MaxClasses {
			return fault.File("", name, "label %q has %d distinct values, but classification takes from 2 to %d",
				name, classes, objective.MaxClasses)
		}
	}
	var err error
	if s.Params, err = s.withClasses(classes); err != nil {
		return err
	}
	return s.rehearse(s.Params, true)
}

// awaitsClasses reports whether the parameters depend on the labels in the rows.
func (s *Spec) awaitsClasses() bool {
	if s.initial != nil {
		return false
	}
	return s.Roles.TextLabel() || (objective.IsMulticlass(s.Params.Objective()) && s.Params.ByName["num_class"] == "")
}

// agreeCategories gives the i-th feature, if it is categorical, the categories that any worker found.
func (s *Spec) agreeCategories(i int, found []Found, rows int64) error {
	feature := &s.Roles.Features[i]
	if !feature.Categorical {
		return nil
	}
	// Sorted by value, they do not depend on which worker met which first.
	feature.Categories = signature.Categories{
		Text: union(found, func(f Found) []string { return f.Categories[i].Text }),
		Ints: union(found, func(f Found) []int64 { return f.Categories[i].Ints }),
	}
	s.warnOfSpellings("column "+strconv.Quote(feature.Name), feature.Categories.Text)
	count := feature.Categories.Len()
	if count > roles.MaxCategories {
		return roles.TooManyCategories("feature", feature.Name)
	}
	const fewestForID = 100
	if count >= fewestForID && int64(count) > rows/2 {
		s.warn(fmt.Sprintf("column %q has %d distinct values in %d rows, so it looks like an id; leave it out with --drop",
			feature.Name, count, rows))
	}
	// The library cannot store a feature without categories, so a column of only nulls gets one.
	if count == 0 {
		if s.Roles.IsText(feature.Name) {
			feature.Categories.Text = []string{""}
		} else {
			feature.Categories.Ints = []int64{0}
		}
	}
	return nil
}

// warnOfSpellings warns of the first two values that differ only in case, in outer spaces or in their Unicode form.
func (s *Spec) warnOfSpellings(column string, values []string) {
	seen := map[string]string{}
	for _, value := range values {
		plain := strings.ToLower(strings.TrimSpace(norm.NFKC.String(value)))
		if other, ok := seen[plain]; ok {
			s.warn(fmt.Sprintf("%s has both %+q and %+q, which count as different values", column, other, value))
			return
		}
		seen[plain] = value
	}
}

// union returns the distinct values of all workers, sorted.
func union[T cmp.Ordered](found []Found, values func(Found) []T) []T {
	var all []T
	for _, f := range found {
		all = append(all, values(f)...)
	}
	slices.Sort(all)
	return slices.Compact(all)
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
