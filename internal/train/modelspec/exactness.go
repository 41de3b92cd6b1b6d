package modelspec

import (
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/job"
)

// whyLibraryGradients names what makes the job leave its gradients and its sampling of rows to libxgboost, or returns "".
func (s *Spec) whyLibraryGradients() string {
	p := s.InEffect()
	switch {
	case s.request.CallerBoosts:
		return "a Function's own rounds"
	case s.request.Job.Sketch == job.SketchLibrary:
		return "--sketch library"
	case p.OnGPU():
		return "a GPU"
	case p.Bool("lambdarank_unbiased", false) && objective.IsRanking(p.Objective()):
		return "lambdarank_unbiased"
	case p.Objective() != "" && !objective.Known(p.Objective()):
		return "an objective that is newer than this xgbrun"
	case s.request.ResumesLibrary:
		return "a checkpoint of xgbrun's first release"
	}
	return ""
}

// ExactGradients reports whether xgbrun computes the gradients, and rounds them so that their sums are exact.
func (s *Spec) ExactGradients() bool { return s.whyLibraryGradients() == "" }

// DependsOnSplit reports whether another number of workers changes the model by more than rounding does.
func (s *Spec) DependsOnSplit() bool {
	p := s.InEffect()
	return s.request.Job.Sketch == job.SketchLibrary || p.SamplesForest() || (p.SamplesRows() && !s.ExactGradients())
}

// SameOnAnyWorkers reports whether the job is none of those that describeExactness speaks of.
func (s *Spec) SameOnAnyWorkers() bool {
	return s.ExactGradients() && !s.InEffect().SamplesForest() && !s.stopsOnCustomSums()
}

// stopsOnCustomSums reports whether early stopping watches a custom metric that is added up over the workers.
func (s *Spec) stopsOnCustomSums() bool {
	j := s.request.Job
	return j.EarlyStopping > 0 && len(j.CustomMetrics) > 0 && !s.request.WholeMetric
}

// describeExactness tells the user if the job's model may depend on its workers or threads.
func (s *Spec) describeExactness() {
	const consequence = ", so another number of workers or threads may give another model"
	j, why := s.request.Job, s.whyLibraryGradients()
	switch {
	case s.request.CallerBoosts:
	case j.Sketch == job.SketchLibrary: // That is what the user asked for.
		s.Notes = append(s.Notes, "with --sketch library, libxgboost finds the bins, gradients and samples"+consequence)
	case why != "":
		s.warn("with " + why + ", libxgboost computes the gradients" + consequence)
	case s.InEffect().SamplesForest():
		s.warn("with num_parallel_tree above 1, libxgboost does the sampling for subsample" + consequence)
	case s.stopsOnCustomSums():
		s.Notes = append(s.Notes, "early stopping follows a custom metric, whose last digits may depend on the number of workers")
	}
}

// checkDistributed refuses what libxgboost would compute on each worker's rows alone.
func (s *Spec) checkDistributed() error {
	p, why := s.InEffect(), s.whyLibraryGradients()
	switch {
	case why == "":
	case p.Bool("lambdarank_unbiased", false):
		return fault.Input("lambdarank_unbiased needs a single worker: " +
			"libxgboost estimates the position bias from each worker's rows alone")
	case p.Objective() == "survival:cox":
		return fault.Input("with %s, survival:cox needs a single worker: libxgboost forms its risk sets from each worker's rows alone", why)
	case objective.IsRanking(p.Objective()) && s.request.Job.Weight != "":
		return fault.Input("with %s, ranking with --weight needs a single worker: "+
			"libxgboost scales the weights by each worker's own total", why)
	}
	for _, name := range p.Metrics {
		if s.request.CallerBoosts && (name == "cox-nloglik" || strings.HasPrefix(name, "ams")) {
			return fault.Input("with %s, the metric %s needs a single worker: libxgboost cannot combine it", why, name)
		}
	}
	return nil
}
