package modelspec

import (
	"fmt"
	"maps"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/data/missing"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/internal/modelfile/forest"
	"github.com/xgbrun/xgbrun/internal/modelfile/ubjson"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/version"
)

// Finisher makes the file to deliver of a trained model. It is a plain value that needs no libxgboost,
// so that the driver can end a job whatever has become of its workers.
type Finisher struct {
	// InitialRounds counts the rounds of the initial model.
	InitialRounds int
	// Attributes has those of xgbrun.
	Attributes map[string]string
	// JSON asks for that format in place of UBJSON.
	JSON bool
}

// Finish returns the file. It is cut at the best round, because most readers of a model ignore best_iteration.
func (f Finisher) Finish(model forest.Model, stopping metric.Stopping) ([]byte, error) {
	rounds := f.InitialRounds + stopping.Best
	if rounds > model.Rounds() {
		return nil, fmt.Errorf("internal error: the model has %d rounds, and cannot be cut at %d", model.Rounds(), rounds)
	}
	attributes := map[string]string{"best_iteration": "", "best_score": ""}
	if stopping.Patience > 0 {
		attributes["best_iteration"] = strconv.Itoa(rounds - 1)
		attributes["best_score"] = strconv.FormatFloat(stopping.Score, 'g', 7, 64)
	}
	maps.Copy(attributes, f.Attributes)
	file := model.Head(rounds).WithAttributes(attributes).Bytes()
	if f.JSON {
		return ubjson.AppendJSON(make([]byte, 0, 2*len(file)), file), nil
	}
	return file, nil
}

// InitialRounds returns the rounds of the model that the job adds to.
func (s *Spec) InitialRounds() int {
	if s.initial == nil {
		return 0
	}
	return s.initial.Rounds
}

// Finisher returns the one for the job's model.
func (s *Spec) Finisher() (Finisher, error) {
	j := s.request.Job
	about := annotation.Annotation{Labels: j.Labels, Classes: s.Classes, BaseMargin: j.BaseMargin, Version: version.Version}
	about.Weight, about.Group, about.LabelLower, about.LabelUpper = j.Weight, j.Group, j.LabelLower, j.LabelUpper
	// Only numbers and times are stored. Prediction could not mistake any other spelling of missing for a value.
	about.Missing = missing.Of(j.Text).Typed()
	about.Kinds = s.kinds
	if train := s.request.Layouts[0]; train.Columns[0].Numbered {
		about.Width = train.Width()
	}
	about.Params = s.Params.With("device", "").With("verbosity", "").ByName
	maps.Copy(about.Params, s.keptParams())
	attributes, err := about.Attributes()
	return Finisher{InitialRounds: s.InitialRounds(), Attributes: attributes, JSON: strings.EqualFold(filepath.Ext(j.Model), ".json")}, err
}
