package tasks

import (
	"cmp"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/internal/train/rolling"
	"github.com/xgbrun/xgbrun/job"
)

// plan is what can be settled before any row is read.
type plan struct {
	job trainingJob
	// specs has one for each candidate. They differ only in their parameters.
	specs []*modelspec.Spec
	// axis is the time column, if the folds roll.
	axis rolling.Axis
	// settings identifies the job in a checkpoint.
	settings map[string]string
	// rows counts the rows of each set. That of a set which is yet to be held out is an estimate.
	rows []int64
	// working has the members with training rows, and scans what each of them is to read.
	working []*group.Member
	scans   []protocol.ScanRequest
}

// shares returns the rows that each working member reads of the training set.
func (p plan) shares() []int64 {
	shares := make([]int64, len(p.scans))
	for i, request := range p.scans {
		shares[i] = request.Sets[0].Rows()
	}
	return shares
}

// scannedRows counts the rows of each set that is read, as opposed to held out.
func (p plan) scannedRows() []int64 { return p.rows[:len(p.scans[0].Sets)] }

// inRowOrder returns the places of the working members, in the order of their rows. With local data, that is not the order of the ranks.
func (p plan) inRowOrder() []int {
	order := make([]int, len(p.working))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(p.scans[a].Sets[0].First, p.scans[b].Sets[0].First) })
	return order
}

// makePlan finds all that is wrong with a job before any row is read, and shares out its rows.
func makePlan(g *group.Group, inv inventory, j trainingJob, library modelspec.Library) (plan, error) {
	p, err := planModels(g, inv, j, library)
	if err != nil {
		return p, err
	}
	plans, err := planShares(g, []*group.Group{g}, inv, p)
	if err != nil {
		return p, err
	}
	return plans[0], nil
}

// planModels returns the part of a plan that does not depend on who reads which rows.
func planModels(g *group.Group, inv inventory, j trainingJob, library modelspec.Library) (p plan, err error) {
	g.EndPhase("join")
	j.Job.Weight = weightColumn(g, inv.layouts, j.Job)
	j.Job = rolling.WithoutTime(j.Job, j.holdout.Time)
	j.tables = inv.versions()
	p.job = j
	if p.rows, err = countRows(inv, j); err != nil {
		return p, err
	}
	if j.holdout.Time != "" {
		if p.axis, err = rolling.NewAxis(inv.layouts[0], j.holdout.Time, j.holdout.Gap); err != nil {
			return p, err
		}
	}
	p.specs, err = makeSpecs(g, inv, j, library)
	if err := fault.All(requireCustomCode(g, j.Train), err); err != nil {
		return p, err
	}
	spec := p.specs[0]
	warnOfOverlap(g, inv, j)
	warnOfIdleFeatureWeights(g, j, p.specs)
	p.settings = spec.Settings()
	if j.Resume != nil {
		if err := refuseChanges(g, j, j.Resume.Settings, p.settings); err != nil {
			return p, err
		}
	}
	if j.Resume.Round() > j.Job.Rounds && spec.Params.DropsTrees() {
		return p, fault.File(j.Job.Checkpoint, "", "the checkpoint has %d rounds, and dropout has rescaled the first %d since; "+
			"ask for at least as many rounds, or use an empty folder", j.Resume.Round(), j.Job.Rounds)
	}
	return p, nil
}

// weightColumn returns the job's column of weights. Those that LIBSVM files give as LABEL:WEIGHT count unless they are dropped.
func weightColumn(g *group.Group, sets []layout.Layout, j job.Job) string {
	hasWeights := func(set layout.Layout) bool {
		return set.Sparse && slices.ContainsFunc(set.Columns, func(c layout.Column) bool { return c.Name == layout.SparseWeight })
	}
	if j.Weight != "" || slices.Contains(slices.Concat(j.Drop, j.Labels, j.BaseMargin), layout.SparseWeight) {
		return j.Weight
	}
	if !hasWeights(sets[0]) {
		if at := slices.IndexFunc(sets, hasWeights); at > 0 {
			g.Warnf("the weights in %s are ignored, because the files of --data have none", sets[at].First)
		}
		return ""
	}
	g.Notef("the rows have the weights that follow their labels; --drop %s ignores those", layout.SparseWeight)
	return layout.SparseWeight
}

// countRows returns the rows of each set, none of which may be empty.
func countRows(inv inventory, j trainingJob) ([]int64, error) {
	sets := j.sets()
	rows := make([]int64, len(sets))
	for s := range inv.layouts {
		rows[s] = inv.rows(s)
		if rows[s] == 0 {
			return nil, fault.File(strings.Join(sets[s].Paths, ", "), "", "%s has no rows%s", j.describeSet(s), j.describeFilters(s))
		}
	}
	if share := j.holdout.Share(); share > 0 {
		rows[1] = int64(share * float64(rows[0]))
	}
	return rows, nil
}

// makeSpecs checks the job against its columns, once for each candidate's parameters.
func makeSpecs(g *group.Group, inv inventory, j trainingJob, library modelspec.Library) ([]*modelspec.Spec, error) {
	var specs []*modelspec.Spec
	for _, candidate := range j.candidates {
		spec, err := makeSpec(g, inv, j, candidate, library)
		if err != nil {
			return nil, err
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

// makeSpec checks the job against its columns, with a candidate's parameters.
func makeSpec(
	g *group.Group, inv inventory, j trainingJob, candidate map[string]string, library modelspec.Library,
) (*modelspec.Spec, error) {
	request := modelspec.Request{
		Job: j.Job, Params: j.Params, InitModel: j.InitModel, Layouts: inv.layouts, Workers: len(g.Members()),
		CallerBoosts: j.exposesMatrices, ResumesLibrary: j.Resume != nil && j.Resume.LibraryGradients,
		WholeMetric: j.Hooks.Metric.Whole,
	}
	for name, value := range candidate {
		request.Params = request.Params.With(name, value)
	}
	return modelspec.New(request, library, g.Warn)
}
