package roles

import (
	"cmp"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
)

// All features reach the library as float32, so only these kinds tell a timestamp from its milliseconds.

// StoredKind returns the kind that a model stores for a column. Integers and floats are one kind, as are dates and timestamps.
func StoredKind(kind layout.Kind) annotation.Kind {
	switch kind {
	case layout.Null:
		return annotation.Empty
	case layout.Bool:
		return annotation.Bool
	case layout.Instant:
		return annotation.Time
	case layout.Span:
		return annotation.Duration
	}
	return ""
}

var kindWords = map[annotation.Kind]string{
	annotation.Bool: "bools", annotation.Time: "dates or timestamps", annotation.Duration: "durations",
}

// StoredKinds returns the kind of each of a model's features, or nil if it does not store them.
func StoredKinds(features []signature.Feature, stored annotation.Annotation) []annotation.Kind {
	if stored.Kinds == nil {
		return nil
	}
	kinds := make([]annotation.Kind, len(features))
	for i, feature := range features {
		kinds[i] = stored.Kinds[feature.Name]
	}
	return kinds
}

// fitsKind reports whether a column is of the kind that a feature had in training.
// It leaves text to canSupply, and passes kinds that only a later release knows.
func fitsKind(c layout.Column, feature signature.Feature, trained annotation.Kind) bool {
	known := trained == "" || kindWords[trained] != ""
	return !known || c.Kind == layout.Null || c.Kind >= layout.Text || len(feature.Categories.Text) > 0 || StoredKind(c.Kind) == trained
}

// CheckKind refuses one column that is of another kind than the feature was in training.
func CheckKind(c layout.Column, feature signature.Feature, trained annotation.Kind) error {
	if fitsKind(c, feature, trained) {
		return nil
	}
	_, want := canSupply(c, feature)
	return otherThanTrained(c, cmp.Or(kindWords[trained], want))
}
