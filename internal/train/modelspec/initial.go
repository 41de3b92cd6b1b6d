package modelspec

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/data/missing"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/roles"
)

func (s *Spec) readInitial() (*Model, error) {
	model, err := s.library.Inspect(s.request.InitModel)
	if err != nil {
		return nil, err
	}
	for _, feature := range model.Features {
		if feature.Categorical && feature.Categories.Len() == 0 {
			return nil, fault.Input("the model does not store the categories of %q, so training cannot keep them", feature.Name)
		}
	}
	return &model, nil
}

// InitialModel returns the model that the job adds to, in UBJSON, or nil.
func (s *Spec) InitialModel() []byte {
	if s.initial == nil {
		return nil
	}
	return s.initial.UBJSON
}

// inherit takes over what an initial model has fixed.
func (s *Spec) inherit() error {
	if s.initial == nil {
		return nil
	}
	initial := s.initial
	j := s.request.Job
	fixed := map[string]string{"objective": initial.Objective}
	if initial.Classes > 0 {
		fixed["num_class"] = strconv.Itoa(initial.Classes)
	}
	for name, value := range fixed {
		if given := s.Params.ByName[name]; given != "" && given != value {
			return fault.File(j.InitModel, "", "the model has %s=%s, which cannot change to %s", name, value, given)
		}
		s.Params = s.Params.With(name, value)
	}
	// The levels of reg:quantileerror are in quantile_alpha, and those of reg:expectileerror in expectile_alpha.
	levelsName := strings.TrimSuffix(strings.TrimPrefix(initial.Objective, "reg:"), "error") + "_alpha"
	if initial.Levels != nil && s.Params.ByName[levelsName] == "" {
		levels, _ := json.Marshal(initial.Levels)
		s.Params = s.Params.With(levelsName, string(levels))
	}
	s.setClasses(initial.Annotation.Classes)
	switch {
	case s.Params.ByName["base_score"] != "":
		return fault.File(j.InitModel, "", "the model has its base_score, which cannot change")
	case s.Roles.TextLabel() && s.Classes == nil:
		return fault.File(j.InitModel, j.Labels[0], "label %q is text, but the model does not name its classes", j.Labels[0])
	case len(initial.Annotation.BaseMargin) > 0 && len(j.BaseMargin) == 0:
		return fault.File(j.InitModel, "", "the model was trained on top of %q, so it needs --base-margin", initial.Annotation.BaseMargin)
	}
	return roles.Match(s.request.Layouts[0], initial.Features, roles.StoredKinds(initial.Features, initial.Annotation))
}

// storedInModel has the parameters that a model file holds, so that they apply to later rounds unless the job sets them.
// Those that grow the trees, the constraints among them, are not in the file.
var storedInModel = strings.Fields(`objective num_class base_score quantile_alpha expectile_alpha num_parallel_tree
	scale_pos_weight huber_slope tweedie_variance_power aft_loss_distribution aft_loss_distribution_scale ndcg_exp_gain
	lambdarank_bias_norm lambdarank_normalization lambdarank_num_pair_per_sample lambdarank_pair_method
	lambdarank_score_normalization lambdarank_unbiased`)

// keptParams returns the parameters of the initial model that still apply, though the job does not repeat them.
func (s *Spec) keptParams() map[string]string {
	kept := map[string]string{}
	if s.initial != nil {
		for name, value := range s.initial.Annotation.Params {
			if _, given := s.Params.ByName[name]; !given && slices.Contains(storedInModel, name) {
				kept[name] = value
			}
		}
	}
	return kept
}

// InEffect returns the job's parameters, together with those that the initial model's file supplies.
func (s *Spec) InEffect() params.Values {
	p := s.Params
	// XGBoost's configurations have both of these. The first tells the library to ignore the second, and to estimate it.
	if p.Bool("boost_from_average", false) {
		p = p.With("boost_from_average", "").With("base_score", "")
	}
	return s.withInherited(p)
}

func (s *Spec) withInherited(p params.Values) params.Values {
	if s.initial != nil {
		for name, value := range s.initial.Params {
			if p.ByName[name] == "" && slices.Contains(storedInModel, name) {
				p = p.With(name, value)
			}
		}
	}
	return p
}

// describeInheritance says which parameters of the initial model the new rounds keep, change and drop.
func (s *Spec) describeInheritance() {
	if s.initial == nil {
		return
	}
	stored := s.initial.Annotation
	if stored.Version == "" {
		s.Notes = append(s.Notes, fmt.Sprintf("the new rounds keep the initial model's objective, %s, and its settings; the file does not "+
			"store max_depth, eta, constraints and the like, so those are the defaults unless -p sets them", s.initial.Objective))
		return
	}
	inherited := s.keptParams()
	var kept, changed, dropped []string
	for _, name := range slices.Sorted(maps.Keys(stored.Params)) {
		old := stored.Params[name]
		value, given := s.Params.ByName[name]
		_, isInherited := inherited[name]
		switch {
		case value == old || isInherited:
			kept = append(kept, name+"="+old)
		case given:
			changed = append(changed, fmt.Sprintf("%s from %s to %s", name, old, value))
		case name != "tree_method" && name != "seed_per_iteration":
			dropped = append(dropped, name+"="+old)
		}
	}
	note := "the new rounds keep the initial model's " + strings.Join(kept, ", ")
	if len(changed) > 0 {
		note += ", and change " + strings.Join(changed, ", ")
	}
	s.Notes = append(s.Notes, note)
	if len(dropped) > 0 {
		s.warn(fmt.Sprintf("the new rounds drop %s, which the initial model was trained with; give each with -p to keep it",
			strings.Join(dropped, ", ")))
	}
	if lacking := slices.DeleteFunc(slices.Clone(stored.Missing), missing.Of(s.request.Job.Text).Has); len(lacking) > 0 {
		s.warn(fmt.Sprintf("the initial model was trained with --missing %s; give that here too if the data has such values",
			fault.Quoted(lacking)))
	}
}
