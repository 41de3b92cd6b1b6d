package modelspec

import (
	"encoding/json"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/version"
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
	s.Classes = initial.Annotation.Classes
	switch {
	case s.Params.ByName["base_score"] != "":
		return fault.File(j.InitModel, "", "the model has its base_score, which cannot change")
	case s.Roles.TextLabel() && s.Classes == nil:
		return fault.File(j.InitModel, j.Labels[0], "label %q is text, but the model does not name its classes", j.Labels[0])
	case len(initial.Annotation.BaseMargin) > 0 && len(j.BaseMargin) == 0:
		return fault.File(j.InitModel, "", "the model was trained on top of %q, so it needs --base-margin", initial.Annotation.BaseMargin)
	}
	return nil
}

// Finish makes the model to deliver from the last confirmed one. It is cut at
// the best round, because most readers of a model ignore best_iteration.
func (s *Spec) Finish(model []byte, stopping metric.Stopping) ([]byte, error) {
	j := s.request.Job
	rounds := stopping.Best
	if s.initial != nil {
		rounds += s.initial.Rounds
	}
	about := annotation.Annotation{Labels: j.Labels, Classes: s.Classes, BaseMargin: j.BaseMargin, Version: version.Version}
	// Only the spellings of missing that are numbers are stored. Prediction could not mistake any other for a value.
	for _, cell := range j.Text.Missing {
		if _, err := strconv.ParseFloat(strings.ReplaceAll(cell, ",", "."), 64); err == nil {
			about.Missing = append(about.Missing, cell)
		}
	}
	about.Params = s.Params.With("device", "").With("verbosity", "").ByName
	export := Export{Rounds: rounds, Annotation: about, JSON: strings.EqualFold(filepath.Ext(j.Model), ".json")}
	if stopping.Patience > 0 {
		export.Attributes = map[string]string{
			"best_iteration": strconv.Itoa(rounds - 1),
			"best_score":     strconv.FormatFloat(stopping.Score, 'g', 7, 64),
		}
	}
	return s.library.Export(model, export)
}
