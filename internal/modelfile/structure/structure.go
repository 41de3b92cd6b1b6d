// Package structure checks a model file before libxgboost sees it.
//
// The library trusts the lengths, counts and indexes in a model. A wrong one makes it crash, hang, allocate without
// bound or score wrongly, often long after loading. Check refuses those. It leaves to the library what that
// reports properly by itself, such as an unknown objective.
//
// Check passes over the file once, and holds the nodes of only one tree at a time.
package structure

import (
	"errors"
	"fmt"
)

// outdatedError is for a model that an earlier XGBoost wrote correctly, but on which the library fails or crashes.
type outdatedError string

func (e outdatedError) Error() string { return string(e) }

const (
	errOldVectorLeaves outdatedError = "it has vector leaves from before XGBoost 3.2, which libxgboost no longer reads; train it again"
	errOldPruning      outdatedError = "it has pruned trees from XGBoost 1.0, which libxgboost no longer reads; train it again"
	errOldEmptyModel   outdatedError = "it is from before XGBoost 2.0 and has no trees, which libxgboost cannot read; train it for a round"
)

// Check returns nil if file is a sound XGBoost model in JSON or UBJSON.
// Otherwise its error is a sentence about "it", the file, which the caller names.
func Check(file []byte) error {
	d := newDecoder(file)
	m := readModel(d)
	switch {
	case d.source.Broken() || !m.hasLearner:
		return identify(file, m)
	case m.hasTrainParams && len(m.forest.layouts) == 0:
		return errors.New("it is a configuration from save_config(), which has no trees; save the model with save_model()")
	}
	err := d.err
	if err == nil {
		err = m.check(len(file))
	}
	if outdated, ok := errors.AsType[outdatedError](err); ok {
		return outdated
	}
	if err != nil {
		return fmt.Errorf("it is damaged: %w", err)
	}
	return nil
}
