package modelspec

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/annotation"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/metric"
	"github.com/xgbrun/xgbrun/internal/version"
)

// initial describes the model that a job adds to.
type initial struct {
	config   cgo.Config
	features []cgo.Feature
	about    annotation.Annotation
	rounds   int
	ubjson   []byte
}

func withBooster(model []byte, use func(*cgo.Booster, cgo.Config) error) error {
	thread, err := cgo.NewThread(cgo.ThreadOptions{Threads: 1})
	if err != nil {
		return err
	}
	defer thread.Close()
	booster, config, err := thread.LoadBooster(model)
	if err != nil {
		return fault.Input("cannot load the model: %v", err)
	}
	return use(booster, config)
}

// About returns a model's annotation.
func About(model []byte) (about annotation.Annotation, err error) {
	err = withBooster(model, func(b *cgo.Booster, _ cgo.Config) (err error) {
		about, err = annotation.Read(b)
		return err
	})
	return about, err
}

func readInitial(model []byte) (*initial, error) {
	var m initial
	return &m, withBooster(model, func(b *cgo.Booster, config cgo.Config) (err error) {
		m.config = config
		if m.features, err = b.Features(); err != nil {
			return err
		}
		for _, feature := range m.features {
			if feature.Categorical && feature.Categories.Len() == 0 {
				return fault.Input("the model does not store the categories of %q, so training cannot keep them", feature.Name)
			}
		}
		if m.about, err = annotation.Read(b); err != nil {
			return err
		}
		if m.rounds, err = b.Rounds(); err != nil {
			return err
		}
		m.ubjson, err = b.Save(cgo.UBJSON)
		return err
	})
}

// InitialModel returns the model that the job adds to, in UBJSON, or nil.
func (r *Spec) InitialModel() []byte {
	if r.initial == nil {
		return nil
	}
	return r.initial.ubjson
}

// inherit takes over what an initial model has fixed.
func (r *Spec) inherit() error {
	if r.initial == nil {
		return nil
	}
	config, j := r.initial.config, r.task.Job
	fixed := map[string]string{"objective": config.Objective}
	if config.Classes > 0 {
		fixed["num_class"] = strconv.Itoa(config.Classes)
	}
	for name, value := range fixed {
		if given := r.Params.Values[name]; given != "" && given != value {
			return fault.File(j.InitModel, "", "the model has %s=%s, which cannot change to %s", name, value, given)
		}
		r.Params = r.Params.With(name, value)
	}
	if name := strings.TrimSuffix(strings.TrimPrefix(config.Objective, "reg:"), "error") + "_alpha"; config.Levels != nil && r.Params.Values[name] == "" {
		levels, _ := json.Marshal(config.Levels)
		r.Params = r.Params.With(name, string(levels))
	}
	switch r.Classes = r.initial.about.Classes; {
	case r.Params.Values["base_score"] != "":
		return fault.File(j.InitModel, "", "the model has its base_score, which cannot change")
	case r.Roles.TextLabel() && r.Classes == nil:
		return fault.File(j.InitModel, j.Labels[0], "label %q is text, but the model does not name its classes", j.Labels[0])
	case len(r.initial.about.BaseMargin) > 0 && len(j.BaseMargin) == 0:
		return fault.File(j.InitModel, "", "the model was trained on top of %q, so it needs --base-margin", r.initial.about.BaseMargin)
	}
	return nil
}

// Finish makes the model to deliver from the last confirmed one. It is cut at
// the best round, because most readers of a model ignore best_iteration.
func (r *Spec) Finish(model []byte, stopping metric.Stopping) (out []byte, err error) {
	j, rounds := r.task.Job, stopping.Best
	if r.initial != nil {
		rounds += r.initial.rounds
	}
	about := annotation.Annotation{Labels: j.Labels, Classes: r.Classes, BaseMargin: j.BaseMargin, Version: version.Version}
	for _, cell := range j.Text.Missing { // Other cells cannot pass for values in prediction.
		if _, err := strconv.ParseFloat(strings.ReplaceAll(cell, ",", "."), 64); err == nil {
			about.Missing = append(about.Missing, cell)
		}
	}
	about.Params = r.Params.With("device", "").With("verbosity", "").Values
	err = withBooster(model, func(whole *cgo.Booster, _ cgo.Config) error {
		best, err := whole.Head(rounds)
		if err != nil {
			return err
		}
		if stopping.Patience > 0 {
			err = errors.Join(
				best.SetAttr("best_iteration", strconv.Itoa(rounds-1)),
				best.SetAttr("best_score", strconv.FormatFloat(stopping.Score, 'g', 7, 64)))
		}
		if err = errors.Join(err, about.Write(best)); err != nil {
			return err
		}
		format := cgo.UBJSON
		if strings.EqualFold(filepath.Ext(j.Model), ".json") {
			format = cgo.JSON
		}
		out, err = best.Save(format)
		return err
	})
	return out, err
}
