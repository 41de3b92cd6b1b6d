package tasks

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/densify"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
)

// matrices is what the coordinator knows of the matrices that the workers hold. They serve any number of fits.
type matrices struct {
	data dataset
	// fingerprints identifies the rows in a checkpoint.
	fingerprints map[string]string
	// allRows is a fingerprint of the rows of all sets together, and so the same for each fold.
	allRows uint64
	// areas has an entry for each validation set, if any metric needs it.
	areas []metric.Areas
	twins densify.Plan
	// startModel is the model that a fit adds to, as the workers are to load it, or nil.
	startModel []byte
	// baseScores has the base score of each spec that the matrices were built for, or "" if the library chooses.
	baseScores map[*modelspec.Spec]string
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

// build has the workers make their matrices, in place of any earlier ones. If the job holds rows out,
// fold says which. specs has the fits that will follow, which must all have one shape.
func build(g *group.Group, data dataset, fold holdout.Rule, specs []*modelspec.Spec) (matrices, error) {
	j, spec := data.plan.job, specs[0]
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
	if shape.allowsTwins {
		m.twins, m.startModel = chooseTwins(spec, s, edges, m.startModel)
	}
	m.baseScores, err = makeMatrices(g, m, edges, specs)
	g.EndPhase("build")
	return m, err
}

// surveyRows holds out the fold, if any, and learns what the sets hold. It checks them against any checkpoint.
func surveyRows(g *group.Group, data dataset, fold holdout.Rule, spec *modelspec.Spec) (m matrices, s survey, err error) {
	j, rows := data.plan.job, data.plan.rows
	if fold.Share() > 0 {
		if rows, err = holdOut(g, data, fold); err != nil {
			return m, nil, err
		}
	}
	needsLabels := len(spec.Areas()) > 0
	request := protocol.SurveyRequest{Profiles: j.Job.Sketch != job.SketchLibrary, MaxBin: spec.Params.MaxBin(), Labels: needsLabels}
	if s, err = group.AskAll(g, data.plan.working, protocol.Survey, request); err != nil {
		return m, nil, err
	}

	m = matrices{data: data, fingerprints: s.fingerprints(j, spec, rows)}
	if j.Resume != nil {
		if err := refuseChanges(g, j, j.Resume.Data, m.fingerprints); err != nil {
			return m, nil, err
		}
	}
	for set := range rows {
		m.allRows += s.combinedFingerprint(set, len(spec.Roles.Columns()))
	}
	warnOfUnseen(g, s.unseen())
	if needsLabels {
		m.areas = s.areas(len(spec.Roles.Fields[signature.Label]))
	}
	return m, s, nil
}

// chooseTwins returns the features to give twice, and the model to start from rewritten for them.
// There are none if that model cannot be rewritten.
func chooseTwins(spec *modelspec.Spec, s survey, edges [][]float32, startModel []byte) (densify.Plan, []byte) {
	twins := densify.Choose(spec.Roles.Features, s.hasMissing(len(edges)), edges)
	if startModel == nil {
		return twins, nil
	}
	if widened, fits := twins.Widen(startModel); fits {
		return twins, widened
	}
	return densify.Plan{}, startModel
}

// makeMatrices forms the ring and has the workers build. It returns the base score of each spec.
func makeMatrices(g *group.Group, m matrices, edges [][]float32, specs []*modelspec.Spec) (map[*modelspec.Spec]string, error) {
	j, working := m.data.plan.job, m.data.plan.working
	tickets, err := g.Tickets(working)
	if err != nil {
		return nil, err
	}
	request := protocol.BuildRequest{
		MaxBin: specs[0].Params.MaxBin(), Edges: edges, Twins: m.twins,
		// Among equal times, the gradient of Cox depends on the order of the rows.
		Reorder: !j.exposesMatrices && j.Job.CustomObjective == "" && specs[0].Params.Objective() != "survival:cox",
		// A lone worker with the library's sketch and objective leaves it to the library, to give exactly Python's model.
		BaseScores:      m.startModel == nil && (edges != nil || len(working) > 1 || j.Job.CustomObjective != ""),
		CustomObjective: j.Job.CustomObjective, CustomMetrics: j.Job.CustomMetrics,
	}
	for _, spec := range specs {
		request.Fits = append(request.Fits, spec.Params)
	}
	replies, err := group.Ask(g, working, protocol.Build, func(i int) protocol.BuildRequest {
		request.Ticket = tickets[i]
		return request
	})
	if err != nil {
		return nil, err
	}
	for i, reply := range replies {
		working[i].Storage = reply.Storage
		if !slices.Equal(reply.BaseScores, replies[0].BaseScores) {
			return nil, diverged(working[0], working[i], "base scores")
		}
	}
	baseScores := map[*modelspec.Spec]string{}
	for i, spec := range specs {
		baseScores[spec] = replies[0].BaseScores[i]
	}
	return baseScores, nil
}
