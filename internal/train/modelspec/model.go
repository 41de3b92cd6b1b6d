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
	config, j := s.initial, s.request.Job
	fixed := map[string]string{"objective": config.Objective}
	if config.Classes > 0 {
		fixed["num_class"] = strconv.Itoa(config.Classes)
	}
	for name, value := range fixed {
		if given := s.Params.ByName[name]; given != "" && given != value {
			return fault.File(j.InitModel, "", "the model has %s=%s, which cannot change to %s", name, value, given)
		}
		s.Params = s.Params.With(name, value)
	}
	if name := strings.TrimSuffix(strings.TrimPrefix(config.Objective, "reg:"), "error") + "_alpha"; config.Levels != nil && s.Params.ByName[name] == "" {
		levels, _ := json.Marshal(config.Levels)
		s.Params = s.Params.With(name, string(levels))
	}
	switch s.Classes = s.initial.Annotation.Classes; {
	case s.Params.ByName["base_score"] != "":
		return fault.File(j.InitModel, "", "the model has its base_score, which cannot change")
	case s.Roles.TextLabel() && s.Classes == nil:
		return fault.File(j.InitModel, j.Labels[0], "label %q is text, but the model does not name its classes", j.Labels[0])
	case len(s.initial.Annotation.BaseMargin) > 0 && len(j.BaseMargin) == 0:
		return fault.File(j.InitModel, "", "the model was trained on top of %q, so it needs --base-margin", s.initial.Annotation.BaseMargin)
	}
	return nil
}

// Finish makes the model to deliver from the last confirmed one. It is cut at
// the best round, because most readers of a model ignore best_iteration.
func (s *Spec) Finish(model []byte, stopping metric.Stopping) ([]byte, error) {
	j, rounds := s.request.Job, stopping.Best
	if s.initial != nil {
		rounds += s.initial.Rounds
	}
	about := annotation.Annotation{Labels: j.Labels, Classes: s.Classes, BaseMargin: j.BaseMargin, Version: version.Version}
	for _, cell := range j.Text.Missing { // Other cells cannot pass for values in prediction.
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
