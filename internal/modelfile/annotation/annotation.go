// Package annotation is what xgbrun stores in a model beyond XGBoost's own fields.
// It is one JSON object in the attribute "xgbrun". Released models carry it, so
// fields may be added but never changed.
package annotation

import (
	"encoding/json"
	"fmt"
)

const attribute = "xgbrun"

// Annotation names what a model predicts and needs.
type Annotation struct {
	// Labels names the label columns.
	Labels []string `json:"labels,omitempty"`
	// Classes names the classes of a text or bool label, in the order of their numbers.
	Classes []string `json:"classes,omitempty"`
	// BaseMargin names the columns that training started from.
	BaseMargin []string `json:"base_margin,omitempty"`
	// Missing lists the numbers that meant missing in the text files of training.
	Missing []string `json:"missing,omitempty"`
	// Params has the parameters that shaped the last rounds, and Version is that of the xgbrun which trained those.
	Params  map[string]string `json:"params,omitempty"`
	Version string            `json:"version,omitempty"`
}

// Attributes is the attributes of a model, as a *cgo.Booster gives access to them.
type Attributes interface {
	Attr(name string) (string, error)
	SetAttr(name, value string) error
}

// Read returns a booster's annotation, which is empty if another program trained it.
func Read(b Attributes) (Annotation, error) {
	var a Annotation
	text, err := b.Attr(attribute)
	if err != nil || text == "" {
		return a, err
	}
	if err := json.Unmarshal([]byte(text), &a); err != nil {
		return a, fmt.Errorf("the attribute %q is damaged: %w", attribute, err)
	}
	return a, nil
}

// Write stores the annotation in a booster.
func (a Annotation) Write(b Attributes) error {
	text, err := json.Marshal(a)
	if err != nil {
		return err
	}
	return b.SetAttr(attribute, string(text))
}
