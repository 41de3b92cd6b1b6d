package tasks

import (
	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/densify"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
)

// matrices is what the coordinator knows of the matrices that the workers hold. They serve any number of fits.
type matrices struct {
	data dataset
	// fingerprints identifies the rows in a checkpoint.
	fingerprints map[string]string
	// shape is that of the spec which they were built for. hasTwinsIfAllowed says whether its allowsTwins makes a difference.
	shape             matrixShape
	hasTwinsIfAllowed bool
	// rows counts those of each set.
	rows  []int64
	twins densify.Plan
	// startModel is the model that a fit adds to, as the workers are to load it, or nil.
	startModel []byte
}

// matrixShape is all of a spec that shapes the matrices. Specs with equal shapes can share them.
type matrixShape struct {
	maxBin      int
	allowsTwins bool
}

func shapeOf(j trainingJob, spec *modelspec.Spec) matrixShape {
	return matrixShape{
		maxBin:      spec.Params.MaxBin(),
		allowsTwins: j.Job.Sketch != job.SketchLibrary && !j.exposesMatrices && spec.Params.TreatsFeaturesAlike(),
	}
}

// serves reports whether the matrices are just those that a build for some shape would make.
func (m matrices) serves(shape matrixShape) bool {
	return shape.maxBin == m.shape.maxBin && (shape.allowsTwins == m.shape.allowsTwins || !m.hasTwinsIfAllowed)
}

// build has the workers make the matrices for all specs with the shape of one. If the job holds rows out, fold says which.
func build(g *group.Group, data dataset, fold holdout.Rule, spec *modelspec.Spec) (matrices, error) {
	j := data.plan.job
	shape := shapeOf(j, spec)
	m, s, err := surveyRows(g, data, fold, spec)
	if err != nil {
		return m, err
	}
	g.EndPhase("scan")

	var edges [][]float32
	if j.Job.Sketch != job.SketchLibrary {
		if edges, err = agreeBins(g, data, s, shape.maxBin); err != nil {
			return m, err
		}
	}
	g.EndPhase("agree")

	m.startModel = spec.InitialModel()
	if j.Resume != nil {
		m.startModel = j.Resume.Model // It starts with the initial one, so every attempt chooses the same twins.
	}
	twins := densify.Plan{}
	if edges != nil {
		twins = densify.Choose(spec.Roles.Features, s.hasMissing(len(edges)), edges)
	}
	m.shape, m.hasTwinsIfAllowed = shape, len(twins.Twins) > 0
	if shape.allowsTwins {
		m.twins, m.startModel = adoptTwins(twins, m.startModel)
	}
	err = makeMatrices(g, m, edges, spec)
	g.EndPhase("build")
	return m, err
}

// surveyRows holds out the fold, if any, and learns what the sets hold. It checks them against any checkpoint.
func surveyRows(g *group.Group, data dataset, fold holdout.Rule, spec *modelspec.Spec) (m matrices, s survey, err error) {
	j := data.plan.job
	rows, err := makeSets(g, data, fold)
	if err != nil {
		return m, nil, err
	}
	request := protocol.SurveyRequest{Profiles: j.Job.Sketch != job.SketchLibrary, MaxBin: spec.Params.MaxBin()}
	if request.ClassWeights, err = classWeights(g, data.plan); err != nil {
		return m, nil, err
	}
	if s, err = group.AskAll(g, data.plan.working, protocol.Survey, request); err != nil {
		return m, nil, err
	}

	m = matrices{data: data, rows: rows, fingerprints: s.fingerprints(j, spec, rows)}
	if j.Resume != nil {
		if err := refuseChanges(g, j, j.Resume.Data, m.fingerprints); err != nil {
			return m, nil, err
		}
	}
	warnOfUnseen(g, s.unseen())
	return m, s, nil
}

// adoptTwins returns the features to give twice, and the model to start from rewritten for them.
// There are none if that model cannot be rewritten.
func adoptTwins(twins densify.Plan, startModel []byte) (densify.Plan, []byte) {
	if startModel == nil {
		return twins, nil
	}
	if widened, fits := twins.Widen(startModel); fits {
		return twins, widened
	}
	return densify.Plan{}, startModel
}

// makeMatrices forms the ring, if there is none yet, and has the workers build.
func makeMatrices(g *group.Group, m matrices, edges [][]float32, spec *modelspec.Spec) error {
	j, working := m.data.plan.job, m.data.plan.working
	tickets, err := g.Tickets(working)
	if err != nil {
		return err
	}
	request := protocol.BuildRequest{
		MaxBin: spec.Params.MaxBin(), Edges: edges, Twins: m.twins,
		Reorder:    !needsRowOrder(j, spec),
		KeepFrames: j.exposesMatrices,
	}
	for _, fit := range m.data.specs {
		request.Fits = append(request.Fits, fit.InEffect())
	}
	replies, err := group.Ask(g, working, protocol.Build, func(i int) protocol.BuildRequest {
		request.Ticket = tickets[i]
		return request
	})
	for i, reply := range replies {
		working[i].Storage = reply.Storage
	}
	return err
}

// needsRowOrder reports whether the workers must leave their training rows in the order of the data.
func needsRowOrder(j trainingJob, spec *modelspec.Spec) bool {
	// Among equal times, the library's gradient of Cox depends on the order of the rows.
	libraryCox := spec.Params.Objective() == "survival:cox" && !spec.ExactGradients()
	// So does a sweep among equal scores, and a hook may. But where the order also shapes the model, metrics must not change it.
	_, swept := spec.SplitMetrics()
	seesOrder := len(swept) > 0 || j.Hooks.Metric.Whole
	sweepsRows := j.Job.TrainMetrics && seesOrder && spec.ExactGradients() && !spec.InEffect().SamplesForest()
	return j.exposesMatrices || j.Job.CustomObjective != "" || libraryCox || sweepsRows
}
