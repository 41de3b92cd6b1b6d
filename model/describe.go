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
	// Categories holds strings or int64s.
	Categories []any `json:"categories,omitempty"`
	Splits     int   `json:"splits"`
	// Gain is the fall in training loss from all of those splits, and Importance its part of that of all features.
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
		Objective: m.config.Objective, Labels: m.about.Labels, Classes: m.about.Classes, BaseMargin: m.about.BaseMargin,
		Params: m.about.Params, Xgbrun: m.about.Version, XGBoost: m.version,
	}
	for _, f := range m.features {
		feature := Feature{Name: f.Name, Categorical: f.Categorical}
		for _, name := range f.Categories.Text {
			feature.Categories = append(feature.Categories, name)
		}
		for _, name := range f.Categories.Ints {
			feature.Categories = append(feature.Categories, name)
		}
		d.Features = append(d.Features, feature)
	}
	if d.Rounds, err = m.booster.Rounds(); err != nil {
		return d, err
	}
	saved, err := m.booster.Save(cgo.UBJSON)
	root, _ := ubjson.Parse(saved)
	var total float64
	root.Walk(func(tree *ubjson.Value) {
		children, features, gains := tree.Get("left_children"), tree.Get("split_indices"), tree.Get("loss_changes")
		if children == nil || features == nil || gains == nil {
			return
		}
		d.Trees++
		for at := 0; at+4 <= min(len(children.Data), len(features.Data), len(gains.Data)); at += 4 {
			word := func(v *ubjson.Value) uint32 { return binary.BigEndian.Uint32(v.Data[at:]) }
			if f := int(word(features)); int32(word(children)) >= 0 && f < len(d.Features) {
				gain := float64(math.Float32frombits(word(gains)))
				d.Features[f].Splits++
				d.Features[f].Gain, total = d.Features[f].Gain+gain, total+gain
			}
		}
	})
	for i := range d.Features {
		d.Features[i].Importance = d.Features[i].Gain / cmp.Or(total, 1)
	}
	return d, err
}

var jsonVersion = regexp.MustCompile(`"version"\s*:\s*\[\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*\]`)

// versionOf returns the version of XGBoost that wrote a model. The library replaces it by its own as it loads.
func versionOf(data []byte) string {
	var parts []string
	if root, ok := ubjson.Parse(data); ok && root.Get("version") != nil {
		for _, number := range root.Get("version").Items {
			parts = append(parts, new(big.Int).SetBytes(number.Data).String())
		}
	} else if match := jsonVersion.FindSubmatch(data[max(len(data)-200, 0):]); match != nil {
		parts = []string{string(match[1]), string(match[2]), string(match[3])}
	}
	return strings.Join(parts, ".")
}
