package model

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/internal/modelfile/ubjson"
)

// Description is what a model file says of itself. Only models from xgbrun have Labels, Classes, Params and Xgbrun.
type Description struct {
	Objective string `json:"objective"`
	Rounds    int    `json:"rounds"`
	Trees     int    `json:"trees"`

	Labels     []string `json:"labels,omitempty"`
	Classes    []string `json:"classes,omitempty"`
	BaseMargin []string `json:"base_margin,omitempty"`
	// These name the columns that had those roles in training, if the model stores that.
	Weight     string `json:"weight,omitempty"`
	Group      string `json:"group,omitempty"`
	LabelLower string `json:"label_lower,omitempty"`
	LabelUpper string `json:"label_upper,omitempty"`
	// Missing lists the numbers and times that meant missing in training.
	Missing []string `json:"missing,omitempty"`
	// Params has the parameters that were not left to XGBoost's defaults.
	Params   map[string]string `json:"params,omitempty"`
	Features []Feature         `json:"features"`

	// Xgbrun and XGBoost are the versions that wrote the file.
	Xgbrun  string `json:"xgbrun,omitempty"`
	XGBoost string `json:"xgboost,omitempty"`
}

// Feature is an input of a model, and how much its trees use it.
type Feature struct {
	Name        string `json:"name"`
	Categorical bool   `json:"categorical"`
	// Kind is what the column held in training: "number", "bool", "time", "duration", "empty" if it had no value, or
	// "category of" and "text", "int64" or "bool". It is "" if the model does not say.
	Kind string `json:"kind,omitempty"`
	// Categories holds strings or int64s.
	Categories []any `json:"categories,omitempty"`
	Splits     int   `json:"splits"`
	// Gain is how much those splits lowered the training loss. Importance is its fraction of the gain of all features.
	Gain       float64 `json:"gain"`
	Importance float64 `json:"importance"`
}

// ByImportance returns the features that the trees use, the most important first.
func (d Description) ByImportance() []Feature {
	used := slices.DeleteFunc(slices.Clone(d.Features), func(f Feature) bool { return f.Splits == 0 })
	slices.SortStableFunc(used, func(a, b Feature) int { return cmp.Compare(b.Gain, a.Gain) })
	return used
}

// Describe reads the model's trees and what it stores about its training.
func (m *Model) Describe() (d Description, err error) {
	d = Description{
		Objective:  m.config.Objective,
		Rounds:     m.rounds,
		Missing:    m.annotation.Missing,
		Labels:     m.annotation.Labels,
		Classes:    m.annotation.Classes,
		BaseMargin: m.annotation.BaseMargin,
		Weight:     m.annotation.Weight,
		Group:      m.annotation.Group,
		LabelLower: m.annotation.LabelLower,
		LabelUpper: m.annotation.LabelUpper,
		Params:     m.annotation.Params,
		Xgbrun:     m.annotation.Version,
		XGBoost:    m.xgboostVersion,
	}
	for _, f := range m.features {
		feature := Feature{Name: f.Name, Categorical: f.Categorical, Kind: m.kindOf(f)}
		for _, name := range f.Categories.Text {
			feature.Categories = append(feature.Categories, name)
		}
		for _, name := range f.Categories.Ints {
			feature.Categories = append(feature.Categories, name)
		}
		d.Features = append(d.Features, feature)
	}
	saved, err := m.booster.Save(cgo.UBJSON)
	if err != nil {
		return d, err
	}
	root, _ := ubjson.Parse(saved)
	d.countSplits(&root)
	return d, nil
}

// SplitsOn reports whether any tree splits on a feature, given by its place. It reads all trees, as Describe does.
func (m *Model) SplitsOn(feature int) bool {
	d, err := m.Describe()
	return err == nil && feature >= 0 && feature < len(d.Features) && d.Features[feature].Splits > 0
}

// kindOf returns the Kind of a Feature.
func (m *Model) kindOf(f cgo.Feature) string {
	stored := m.annotation.Kinds[f.Name]
	switch {
	case stored == annotation.Empty:
		return string(stored)
	case len(f.Categories.Text) > 0:
		return "category of text"
	case f.Categorical && m.annotation.Version != "": // xgbrun stores integers of any width as int64.
		return "category of " + string(cmp.Or(stored, "int64"))
	case m.annotation.Kinds == nil:
		return ""
	}
	return string(cmp.Or(stored, "number"))
}

// countSplits walks the trees of a model, and fills in Trees and each feature's Splits, Gain and Importance.
func (d *Description) countSplits(model *ubjson.Value) {
	var totalGain float64
	model.Walk(func(tree *ubjson.Value) {
		children, features, gains := tree.Get("left_children"), tree.Get("split_indices"), tree.Get("loss_changes")
		if children == nil || features == nil || gains == nil { // It is not a tree.
			return
		}
		d.Trees++
		// Each of these arrays has four bytes for each node.
		for node := range min(len(children.Data), len(features.Data), len(gains.Data)) / 4 {
			read := func(array *ubjson.Value) uint32 { return binary.BigEndian.Uint32(array.Data[4*node:]) }
			isLeaf := int32(read(children)) < 0
			feature := int(read(features))
			if isLeaf || feature >= len(d.Features) {
				continue
			}
			gain := float64(math.Float32frombits(read(gains)))
			d.Features[feature].Splits++
			d.Features[feature].Gain += gain
			totalGain += gain
		}
	})
	for i := range d.Features {
		d.Features[i].Importance = d.Features[i].Gain / cmp.Or(totalGain, 1)
	}
}

var jsonVersion = regexp.MustCompile(`"version"\s*:\s*\[\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*\]`)

// versionOf returns the version of XGBoost that wrote a model. The library replaces it by its own as it loads.
func versionOf(data []byte) string {
	if root, ok := ubjson.Parse(data); ok && root.Get("version") != nil {
		var parts []string
		for _, number := range root.Get("version").Items {
			parts = append(parts, new(big.Int).SetBytes(number.Data).String())
		}
		return strings.Join(parts, ".")
	}
	// In JSON the version comes last, so only the end is searched.
	if match := jsonVersion.FindStringSubmatch(string(data[max(len(data)-200, 0):])); match != nil {
		return strings.Join(match[1:], ".")
	}
	return ""
}
