package roles

import (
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
	"": "numbers", annotation.Bool: "bools", annotation.Time: "dates or timestamps", annotation.Duration: "durations",
}

// CheckKind refuses a column that is of another kind than the feature was in training.
// It leaves text to Match, and passes kinds that only a later release knows.
func CheckKind(c layout.Column, feature signature.Feature, trained annotation.Kind) error {
	words, known := kindWords[trained]
	if !known || c.Kind == layout.Null || c.Kind >= layout.Text || len(feature.Categories.Text) > 0 || StoredKind(c.Kind) == trained {
		return nil
	}
	return otherThanTrained(c, words+"; convert the column")
}
