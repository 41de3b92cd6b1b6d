// Package library does for the coordinator what only libxgboost can: it reads models and tries
// parameters. It stands apart so that the coordinator builds, and is tested, without cgo.
package library

import (
	"maps"
	"slices"
	"strconv"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/internal/train/params"
)

// XGBoost is the modelspec.Library of a real job.
type XGBoost struct{}

// Inspect implements modelspec.Library.
func (XGBoost) Inspect(file []byte) (model modelspec.Model, err error) {
	err = withBooster(file, func(booster *cgo.Booster, config cgo.Config) (err error) {
		model = modelspec.Model{
			Objective: config.Objective, Classes: config.Classes, Outputs: config.Outputs,
			Levels: config.Levels, Params: config.ModelParams,
		}
		if model.Features, err = booster.Features(); err != nil {
			return err
		}
		if model.Annotation, err = annotation.Read(booster); err != nil {
			return err
		}
		if model.Rounds, err = booster.Rounds(); err != nil {
			return err
		}
		model.UBJSON, err = booster.Save(cgo.UBJSON)
		return err
	})
	return model, err
}

// withBooster loads a model file for the time of one call of use.
func withBooster(file []byte, use func(*cgo.Booster, cgo.Config) error) error {
	thread, err := cgo.NewThread(cgo.ThreadOptions{Threads: 1})
	if err != nil {
		return err
	}
	defer thread.Close()
	booster, config, err := thread.LoadBooster(file)
	if err != nil {
		return fault.Input("cannot load the model: %v", err)
	}
	return use(booster, config)
}

// Arguments returns parameters as a booster takes them.
func Arguments(p params.Values, threads int) []cgo.Param {
	// Seeding each round by its number makes a resumed job draw the same samples.
	p = p.With("tree_method", "hist").With("seed_per_iteration", "true").With("nthread", strconv.Itoa(threads))
	var arguments []cgo.Param
	for _, name := range slices.Sorted(maps.Keys(p.ByName)) {
		arguments = append(arguments, cgo.Param{Name: name, Value: p.ByName[name]})
	}
	for _, name := range p.Metrics {
		arguments = append(arguments, cgo.Param{Name: "eval_metric", Value: name})
	}
	return arguments
}
