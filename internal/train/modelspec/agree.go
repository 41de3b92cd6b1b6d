package modelspec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/internal/train/advice"
	"github.com/xgbrun/xgbrun/internal/train/roles"
)

// Found is what one worker's training rows hold.
type Found struct {
	// Categories has an entry for each feature.
	Categories []signature.Categories
	// Empty has the places of the features whose values are all missing.
	Empty map[int]bool
	// Classes has the values of a text label. The place of each is its code on that worker.
	Classes []string
	// LabelRows counts the rows with each label, or code of one, if the job may have classes. It stops growing past MaxClasses.
	LabelRows map[float32]int64
	// Spreads describes each label, by name.
	Spreads map[string]advice.Spread
	// Values describes, by name, the features and labels that held numbers or times.
	Values map[string]advice.Values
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
	for _, f := range found {
		weight += f.Weight
	}
	var problems []error
	if name := s.request.Job.Weight; name != "" && weight == 0 {
		problems = append(problems, fault.File("", name, "weight %q is 0 in every training row", name))
	}
	if s.initial == nil {
		for i := range s.Roles.Features {
			if err := s.agreeCategories(i, found, rows); err != nil {
				problems = append(problems, err)
			}
		}
	}
	if err := fault.All(append(problems, s.agreeClasses(found), s.agreeClassWeight(found))...); err != nil {
		return err
	}
	s.agreeKinds(found)
	s.adviseOnColumns(found)
	s.adviseOnPositions()
	s.adviseOnScale(found, rows, weight)
	s.adviseOnSchedule()
	s.describeInheritance()
	s.describeExactness()
	return nil
}

// agreeKinds notes what each feature holds.
func (s *Spec) agreeKinds(found []Found) {
	s.kinds = map[string]annotation.Kind{}
	if len(s.Roles.Features) > layout.MaxColumns { // Only sparse rows are so wide. They hold numbers, and most features may be empty.
		return
	}
	for i, feature := range s.Roles.Features {
		kind := roles.StoredKind(s.Roles.Kinds[feature.Name])
		// The type of a column without values depends on the file's format, so it must not reach the model.
		if !slices.ContainsFunc(found, func(f Found) bool { return !f.Empty[i] }) {
			kind = annotation.Empty
			if s.initial != nil && s.initial.Annotation.Kinds != nil {
				kind = s.initial.Annotation.Kinds[feature.Name]
			}
		}
		if kind != "" {
			s.kinds[feature.Name] = kind
		}
	}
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
	if count >= advice.FewestForID && int64(count) > rows/2 {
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
