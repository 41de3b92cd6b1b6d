package scoring

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
)

// Warnings lists what may make the scores of a set wrong, though it may also be meant.
func (m Model) Warnings(l layout.Layout, o Options) []string {
	var warnings []string
	for _, cell := range m.stored.Missing {
		if !o.IsMissing(cell) {
			warnings = append(warnings,
				fmt.Sprintf("the model was trained with --missing %q; give that here too if the data has such values", cell))
		}
	}
	if o.Rounds == "" && m.best < m.rounds {
		warnings = append(warnings, fmt.Sprintf("the model's best_iteration is round %d of %d, but all rounds score; "+
			"give --rounds best for the scores of XGBoost's scikit-learn interface, or --rounds all if this is meant", m.best, m.rounds))
	}
	warnings = append(warnings, m.reinterpreted(l, o)...)
	warnings = append(warnings, m.longerLists(l, o)...)
	switch {
	case l.Sparse && l.MatrixWidth == 0:
		warnings = append(warnings, m.shiftedIndexes(l)...)
	case o.Columns != nil:
	case m.stored.Width > 0:
		warnings = append(warnings, m.otherWidth(l)...)
	default:
		warnings = append(warnings, m.surplusColumns(l, o)...)
	}
	return warnings
}

// foreign reports whether another program trained the model.
func (m Model) foreign() bool { return m.stored.Version == "" }

// reinterpreted warns of columns whose values the model has no way to check.
func (m Model) reinterpreted(l layout.Layout, o Options) (warnings []string) {
	var codes, times []string
	find := l.Finder()
	for _, input := range m.Inputs(o) {
		column, err := find("feature", input.Name)
		switch {
		case err != nil || column.Kind == layout.Null:
		case input.Categorical && input.Categories.Len() == 0 && !slices.Contains(o.Codes, input.Name):
			codes = append(codes, input.Name)
		case m.foreign() && (column.Kind == layout.Instant || column.Kind == layout.Span):
			times = append(times, input.Name)
		}
	}
	if len(codes) > 0 {
		warnings = append(warnings, fmt.Sprintf("the model does not store the categories of %s, so their integers are taken as its codes, "+
			"which count from 0 in the order of training; give --codes for each column that does hold such codes", fault.Quoted(codes)))
	}
	if len(times) > 0 {
		warnings = append(warnings, fmt.Sprintf("the times in %s are scored as seconds, but the model does not say what unit it was "+
			"trained on; to be sure, give --data those columns as the numbers of training", fault.Quoted(times)))
	}
	return warnings
}

// longerLists warns of list columns that have more elements than the model has features for.
func (m Model) longerLists(l layout.Layout, o Options) (warnings []string) {
	lengths := l.Lists()
	if len(lengths) == 0 {
		return nil
	}
	used := map[string]bool{}
	for _, input := range m.Inputs(o) {
		used[input.Name] = true
	}
	for _, column := range l.Columns {
		if n := lengths[column.Parent]; n > 0 && used[column.Name] && !used[column.Parent+"_"+strconv.Itoa(n-1)] {
			warnings = append(warnings, fmt.Sprintf("list %q has %d values, which is more than the model uses", column.Parent, n))
			delete(lengths, column.Parent)
		}
	}
	return warnings
}

// otherWidth warns if a file without a header has another number of columns than those of training had.
// It may end sooner if the features come first, since no column that it lacks can then have shifted them.
func (m Model) otherWidth(l layout.Layout) []string {
	width, features := l.Width(), len(m.features)
	featuresComeFirst := layout.NumberOf(m.features[features-1].Name) == features-1
	if width == m.stored.Width || width == 0 || (featuresComeFirst && width == features) {
		return nil
	}
	return []string{fmt.Sprintf("%s has %d columns, but the files of training had %d, so the features may have moved; "+
		"name the columns that are not features with --keep, and give --by-position", l.First, width, m.stored.Width)}
}

// surplusColumns warns if numbered columns go on past a model's numbered features. A label or an id in front would shift them all.
func (m Model) surplusColumns(l layout.Layout, o Options) []string {
	for i, feature := range m.features {
		if layout.NumberOf(feature.Name) != i {
			return nil
		}
	}
	// An older model from a file without a header has had such columns itself, and does not say how many.
	if slices.ContainsFunc(m.stored.Labels, func(name string) bool { return layout.NumberOf(name) >= 0 }) {
		return nil
	}
	surplus := l.Surplus(len(m.features), o.Others)
	if len(surplus) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the model has %d features without names, so it takes the first columns and ignores %s; "+
		"name the columns that are not features with --keep, and give --by-position", len(m.features), fault.List(surplus))}
}

// shiftedIndexes warns if the indexes of LIBSVM files seem to start elsewhere than they did in training.
func (m Model) shiftedIndexes(l layout.Layout) []string {
	width, features := l.Width(), len(m.features)
	switch {
	case !l.IndexZero && width > features && (m.foreign() || width == features+1) && m.splitsOn(0):
		return []string{fmt.Sprintf("%s has the indexes 1 to %d, but the model has the features 0 to %d; "+
			"if the file counts from 1, give --one-based", l.First, width-1, features-1)}
	case width > features && m.foreign():
		return []string{fmt.Sprintf("%s has indexes up to %d, but the model has only the features 0 to %d, and ignores the rest; "+
			"if the file counts from 1 and the model from 0, give --one-based", l.First, width-1, features-1)}
	case l.IndexZero && width < features && m.startsEmpty():
		return []string{fmt.Sprintf("%s has the index 0, but the model seems to count from 1; "+
			"score files that count as those of training did, and use --one-based in both or in neither", l.First)}
	}
	return nil
}

// startsEmpty reports whether the model is known to have had no value of its first feature.
func (m Model) startsEmpty() bool { return m.stored.Kinds[m.features[0].Name] == annotation.Empty }

// DescribeUnseen returns the warning for the counts of unseen values by column, or "" if there are none.
func DescribeUnseen(counts map[string]int64) string {
	var total int64
	var columns []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		total += counts[name]
		columns = append(columns, fmt.Sprintf("%d in %q", counts[name], name))
	}
	if total == 0 {
		return ""
	}
	return fmt.Sprintf("values of categories unseen in training count as missing: %d in all (%s)", total, strings.Join(columns, ", "))
}
