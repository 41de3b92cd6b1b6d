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
	// Classes names the classes of a label that is not simply 0, 1 and so on, in the order of their numbers.
	Classes []string `json:"classes,omitempty"`
	// BaseMargin names the columns that training started from.
	BaseMargin []string `json:"base_margin,omitempty"`
	// These name the columns that had those roles in training. Models of the first release have none of them.
	Weight     string `json:"weight,omitempty"`
	Group      string `json:"group,omitempty"`
	LabelLower string `json:"label_lower,omitempty"`
	LabelUpper string `json:"label_upper,omitempty"`
	// Missing lists the numbers and times that meant missing in training.
	Missing []string `json:"missing,omitempty"`
	// Kinds gives, by name, what each feature held that was neither numbers nor text. It is nil in models of the first release.
	Kinds map[string]Kind `json:"kinds,omitzero"`
	// Width is the number of columns in the files of training, if those were read without a header.
	Width int `json:"width,omitempty"`
	// Params has the parameters that shaped the last rounds, and Version is that of the xgbrun which trained those.
	Params  map[string]string `json:"params,omitempty"`
	Version string            `json:"version,omitempty"`
}

// Kind is what the column of a feature held in training. The zero value is numbers, or the text of its categories.
type Kind string

// The kinds.
const (
	Bool     Kind = "bool"
	Time     Kind = "time"
	Duration Kind = "duration"
	// Empty is the kind of a column that had no value at all, and so fits any.
	Empty Kind = "empty"
)

// Source gives the attributes of a model, as a *cgo.Booster does.
type Source interface {
	Attr(name string) (string, error)
}

// Read returns a booster's annotation, which is empty if another program trained it.
func Read(b Source) (Annotation, error) {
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

// Attributes returns what a model needs to carry the annotation.
func (a Annotation) Attributes() (map[string]string, error) {
	text, err := json.Marshal(a)
	return map[string]string{attribute: string(text)}, err
}
