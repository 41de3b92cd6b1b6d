package modelspec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/control"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/objective"
	"github.com/xgbrun/xgbrun/internal/params"
	"github.com/xgbrun/xgbrun/internal/roles"
)

// Agree completes the spec from what each worker found in its training rows.
func (r *Spec) Agree(found []control.Found, rows int64) error {
	var weight float64
	var maxLabel float32
	for _, f := range found {
		weight, maxLabel = weight+f.Weight, max(maxLabel, f.MaxLabel)
	}
	if name := r.task.Job.Weight; name != "" && weight == 0 {
		return fault.File("", name, "weight %q is 0 in every training row", name)
	}
	if r.initial == nil {
		for i := range r.Roles.Features {
			if err := r.agreeCategories(i, found, rows); err != nil {
				return err
			}
		}
	}
	if !r.awaitsClasses() {
		return nil
	}
	classes := max(int(maxLabel)+1, 2)
	if r.Roles.TextLabel() {
		r.Classes = union(found, func(f control.Found) []string { return f.Classes })
		r.warnOfSpellings("label "+strconv.Quote(r.task.Job.Labels[0]), r.Classes)
		if classes = len(r.Classes); classes < 2 || classes > objective.MaxClasses {
			name := r.task.Job.Labels[0]
			return fault.File("", name, "label %q has %d distinct values, but classification takes from 2 to %d", name, classes, objective.MaxClasses)
		}
	}
	var err error
	if r.Params, err = r.withClasses(classes); err != nil {
		return err
	}
	return r.rehearse(r.Params, true)
}

// awaitsClasses reports whether the parameters depend on the labels in the rows.
func (r *Spec) awaitsClasses() bool {
	return r.initial == nil && (r.Roles.TextLabel() || (objective.IsMulticlass(r.Params.Objective()) && r.Params.Values["num_class"] == ""))
}

func (r *Spec) agreeCategories(i int, found []control.Found, rows int64) error {
	feature := &r.Roles.Features[i]
	if !feature.Categorical {
		return nil
	}
	// Sorted by value, they do not depend on which worker met which first.
	feature.Categories = cgo.Categories{
		Text: union(found, func(f control.Found) []string { return f.Categories[i].Text }),
		Ints: union(found, func(f control.Found) []int64 { return f.Categories[i].Ints }),
	}
	r.warnOfSpellings("column "+strconv.Quote(feature.Name), feature.Categories.Text)
	const fewestForID = 100
	switch n := feature.Categories.Len(); {
	case n > roles.MaxCategories:
		return roles.TooManyCategories("feature", feature.Name)
	case n >= fewestForID && int64(n) > rows/2:
		r.warn(fmt.Sprintf("column %q has %d distinct values in %d rows, so it looks like an id; leave it out with --drop", feature.Name, n, rows))
	case n > 0:
	case r.Roles.IsText(feature.Name): // All null. The library cannot store a feature without categories.
		feature.Categories.Text = []string{""}
	default:
		feature.Categories.Ints = []int64{0}
	}
	return nil
}

// warnOfSpellings names the first two values that a person would take for one.
func (r *Spec) warnOfSpellings(column string, values []string) {
	seen := map[string]string{}
	for _, value := range values {
		plain := strings.ToLower(strings.TrimSpace(norm.NFKC.String(value)))
		if other, ok := seen[plain]; ok {
			r.warn(fmt.Sprintf("%s has both %+q and %+q, which count as different values", column, other, value))
			return
		}
		seen[plain] = value
	}
}

func union[T cmp.Ordered](found []control.Found, values func(control.Found) []T) []T {
	var all []T
	for _, f := range found {
		all = append(all, values(f)...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// withClasses returns the parameters for a label with so many classes.
func (r *Spec) withClasses(classes int) (params.Set, error) {
	p, label, count := r.Params, r.task.Job.Labels[0], strconv.Itoa(classes)
	given := p.Values["num_class"]
	if p.Objective() == "" {
		if p = p.With("objective", "multi:softprob"); classes == 2 && given == "" {
			p = p.With("objective", "binary:logistic")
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
