package modelspec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/internal/train/advice"
)

// adviseOnColumns warns of features and labels that the model will not see as the user does.
func (s *Spec) adviseOnColumns(found []Found) {
	j := s.request.Job
	values := map[string]advice.Values{}
	for _, f := range found {
		for name, part := range f.Values {
			merged := values[name]
			merged.Merge(part)
			values[name] = merged
		}
	}
	isKey := map[string]bool{}
	for _, c := range s.request.Layouts[0].Columns {
		if c.Key {
			isKey[c.Name] = true
		}
	}

	var ids, keys, merged []string
	for _, name := range s.Roles.FeatureNames() {
		if values[name].Merged() != "" {
			merged = append(merged, name)
		}
		switch {
		case s.initial != nil: // Its features cannot change.
		case isKey[name] && !slices.Contains(j.Categorical, name) && !slices.Contains(j.Features, name):
			keys = append(keys, name)
		case s.Roles.Kinds[name] == layout.Integer && values[name].LooksLikeID(name):
			ids = append(ids, name)
		}
	}
	if len(ids) > 0 {
		s.warn(fmt.Sprintf("%s, with another integer in nearly every row, %s like an id, from which a model learns the rows by heart; "+
			"leave it out with --drop", columns(ids), pick(ids, "looks", "each look")))
	}
	if len(keys) > 0 {
		s.warn(fmt.Sprintf("%s, from the names of folders, %s; leave it out with --drop if it only says where rows are kept, "+
			"or give it to --categorical", columns(keys), pick(keys, "is a feature", "are features")))
	}
	if len(merged) > 0 {
		s.warn(fmt.Sprintf("many distinct values of %s are equal as float32, which is what trees split on (%s); store dates as dates, "+
			"shift or scale the column, or use --categorical or --drop", columns(merged), values[merged[0]].Merged()))
	}
	for _, name := range j.Labels {
		if example := values[name].Merged(); example != "" && !values[name].Fine() {
			s.warn(fmt.Sprintf("many distinct values of the --label %q are equal as float32 (%s); subtract a constant from it",
				name, example))
		}
	}
}

// adviseOnPositions warns where columns or LIBSVM indexes without names seem to be shifted against those that they must match.
func (s *Spec) adviseOnPositions() {
	train := s.request.Layouts[0]
	for _, valid := range s.request.Layouts[1:] {
		if countsFromOne(valid, train.IndexZero, train.Width()) || countsFromOne(train, valid.IndexZero, valid.Width()) {
			s.warn(fmt.Sprintf("only one of %s and %s has the index 0, and the other has a higher last index; "+
				"--data and --valid must count their indexes alike", train.First, valid.First))
		}
	}
	if s.initial == nil {
		return
	}
	features := s.initial.Features
	if train.Sparse && train.MatrixWidth == 0 {
		if countsFromOne(train, s.initial.Annotation.Kinds[features[0].Name] != annotation.Empty, len(features)) {
			s.warn(fmt.Sprintf("%s has the indexes 1 to %d, but the initial model has the features 0 to %d; "+
				"if the file counts from 1, give --one-based", train.First, train.Width()-1, len(features)-1))
		}
		return
	}
	used := slices.Concat(s.Roles.Columns(), s.Roles.LeftOut, []string{s.Roles.Group})
	surplus := train.Surplus(len(features), used)
	if len(surplus) > 0 && layout.NumberOf(features[0].Name) >= 0 {
		s.warn(fmt.Sprintf("the initial model has no feature for %s, so its features may have moved in the data; "+
			"if they have not, name the unused columns with --drop", columns(surplus)))
	}
}

// countsFromOne reports whether sparse rows seem to, where others of a width count from 0.
func countsFromOne(rows layout.Layout, othersHaveZero bool, othersWidth int) bool {
	return rows.Sparse && othersHaveZero && !rows.IndexZero && rows.Width() > othersWidth
}

func columns(names []string) string { return pick(names, "column ", "columns ") + fault.Quoted(names) }

// pick chooses the words for one name or for several.
func pick(names []string, one, several string) string {
	if len(names) == 1 {
		return one
	}
	return several
}

// adviseOnScale warns of labels and weights that are too small for the library's fixed thresholds.
func (s *Spec) adviseOnScale(found []Found, rows int64, weight float64) {
	j := s.request.Job
	// A split needs min_child_weight on each side. Weights that were scaled to add up to 1 never have that.
	least := s.Params.Float("min_child_weight", 1)
	if j.Weight != "" && weight < 100*least && weight < 0.1*float64(rows) {
		s.warn(fmt.Sprintf("weight %q adds up to only %.3g, so with min_child_weight=%g the trees can hardly split; "+
			"scale the weights to a mean of 1, or lower that with -p", j.Weight, weight, least))
	}

	name := s.Params.Objective()
	gainFollowsScale := (strings.HasPrefix(name, "reg:") && name != "reg:gamma") || name == "count:poisson"
	if !gainFollowsScale || j.CustomObjective != "" {
		return
	}
	for _, label := range j.Labels {
		var spread advice.Spread
		for _, f := range found {
			spread.Merge(f.Spreads[label])
		}
		if spread.TooSmall() {
			s.warn(fmt.Sprintf("the values of the --label %q are too small, or too close together, for libxgboost to split on: "+
				"it ignores any gain below 1e-6; multiply the column by a large constant", label))
		}
	}
}
