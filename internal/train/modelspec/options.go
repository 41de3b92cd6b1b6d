package modelspec

import (
	"fmt"
	"slices"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/schedule"
)

// This file has the options of a job that shape its training, but are not parameters of the library.

// planOptions reads the schedule, and finds the features that have weights.
func (s *Spec) planOptions() error {
	j := s.request.Job
	var scheduleErr, weightsErr error
	s.schedule, scheduleErr = schedule.Parse(j.EtaSchedule)
	s.featureWeights, weightsErr = s.Roles.FeatureWeights(j.FeatureWeights, s.request.Layouts[0])
	return fault.All(scheduleErr, weightsErr, s.checkClassWeight())
}

// Schedule returns the factors of eta.
func (s *Spec) Schedule() schedule.Schedule { return s.schedule }

// FeatureWeights returns one for each feature. It is nil if the job has none, or draws no columns by them.
func (s *Spec) FeatureWeights() []float32 {
	if !s.Params.SamplesColumns() {
		return nil
	}
	return s.featureWeights
}

// checkClassWeight checks --class-weight as far as that needs no rows.
func (s *Spec) checkClassWeight() error {
	j := s.request.Job
	switch {
	case j.ClassWeight == "":
	case len(j.Labels) != 1 || !objective.MayClassify(s.Params.Objective()):
		return fault.Input("--class-weight needs one label with classes, and an objective such as binary:logistic or multi:softprob")
	case j.Group != "":
		return fault.Input("--class-weight cannot be combined with --group, since libxgboost takes one weight for each query")
	case s.InEffect().Float("scale_pos_weight", 1) == 1:
	case s.Params.ByName["scale_pos_weight"] == "":
		return fault.File(j.InitModel, "", "the model has a scale_pos_weight; give -p scale_pos_weight=1 to use --class-weight instead")
	default:
		return fault.Input("--class-weight and scale_pos_weight both weight the classes; give only one")
	}
	return nil
}

// agreeClassWeight checks that the labels which --class-weight goes by are classes, and says what it does to predictions.
func (s *Spec) agreeClassWeight(found []Found) error {
	j := s.request.Job
	if j.ClassWeight == "" {
		return nil
	}
	for _, f := range found {
		for label := range f.LabelRows {
			if label > 0 && label < 1 {
				return fault.File("", j.Labels[0], "--class-weight needs classes, but label %q has values between 0 and 1", j.Labels[0])
			}
		}
	}
	s.Notes = append(s.Notes, "with --class-weight, all classes count alike in training, so the predicted probabilities "+
		"are not calibrated: those of rare classes are too high; the metrics are not weighted by class")
	return nil
}

// adviseOnSchedule warns if the job ends with rounds that add nothing.
func (s *Spec) adviseOnSchedule() {
	j := s.request.Job
	if j.EarlyStopping == 0 && s.schedule.At(max(j.Rounds-1, 0)) == 0 {
		s.warn(fmt.Sprintf("--eta-schedule has fallen to 0 by round %d, so the last rounds add nothing; "+
			"lower --rounds, or end the schedule later or above 0", j.Rounds))
	}
}

// addOptionSettings adds the options to the Settings. Those that are not set have no entry, as in checkpoints from before they existed.
func (s *Spec) addOptionSettings(settings map[string]string) {
	j := s.request.Job
	if j.TrainMetrics {
		settings["--train-metrics"] = "set"
	}
	if j.MinDelta != 0 {
		settings["--min-delta"] = fmt.Sprint(j.MinDelta)
	}
	if j.ClassWeight != "" {
		settings["--class-weight"] = string(j.ClassWeight)
	}
	if s.schedule.IsSet() {
		const longestShown = 80
		text := s.schedule.String()
		if len(text) > longestShown {
			text = digest([]string{text})
		}
		settings["--eta-schedule"] = text
	}
	if slices.ContainsFunc(s.featureWeights, func(weight float32) bool { return weight != 1 }) {
		settings["the list of feature weights"] = digest([]string{fmt.Sprint(s.featureWeights)})
	}
}
