package modelspec

import (
	"maps"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/data/missing"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/version"
)

// Finish makes the model to deliver from the last confirmed one. It is cut at
// the best round, because most readers of a model ignore best_iteration.
func (s *Spec) Finish(model []byte, stopping metric.Stopping) ([]byte, error) {
	j := s.request.Job
	rounds := stopping.Best
	if s.initial != nil {
		rounds += s.initial.Rounds
	}
	about := annotation.Annotation{Labels: j.Labels, Classes: s.Classes, BaseMargin: j.BaseMargin, Version: version.Version}
	// Only numbers and times are stored. Prediction could not mistake any other spelling of missing for a value.
	about.Missing = missing.Of(j.Text).Typed()
	about.Kinds = s.kinds
	if train := s.request.Layouts[0]; train.Columns[0].Numbered {
		about.Width = train.Width()
	}
	about.Params = s.Params.With("device", "").With("verbosity", "").ByName
	maps.Copy(about.Params, s.keptParams())
	export := Export{Rounds: rounds, Annotation: about, JSON: strings.EqualFold(filepath.Ext(j.Model), ".json")}
	if stopping.Patience > 0 {
		export.Attributes = map[string]string{
			"best_iteration": strconv.Itoa(rounds - 1),
			"best_score":     strconv.FormatFloat(stopping.Score, 'g', 7, 64),
		}
	}
	return s.library.Export(model, export)
}
