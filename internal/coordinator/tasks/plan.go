package tasks

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/internal/train/roles"
	"github.com/xgbrun/xgbrun/internal/train/rolling"
	"github.com/xgbrun/xgbrun/job"
)

// maxRows is the most rows of one set that a worker can hold.
// They are indexed with 32 bits, of which the highest value means none.
const maxRows = math.MaxUint32 - 1

// trainingJob is the input of every task that builds matrices.
type trainingJob struct {
	protocol.Train
	// candidates has, for each model to fit, the parameters in which it differs from the job.
	candidates []map[string]string
	// holdout, if set, makes the validation set out of the training set.
	holdout holdout.Rule
	// slots is as in protocol.ScanRequest.
	slots int
	// exposesMatrices says that the caller's code gets the matrices, so they must be just as the data is.
	exposesMatrices bool
	// tables has the version of each table that is read, by its table.Key. makePlan fills it in.
	tables map[string]string
}

// singleModel returns the job that fits one model, with the parameters as they are.
func singleModel(task protocol.Train) trainingJob {
	return trainingJob{Train: task, candidates: []map[string]string{nil}, holdout: holdout.Rule{Fraction: task.Job.ValidFraction}}
}

// sets returns the training set, then the validation sets.
func (j trainingJob) sets() []job.Data { return append([]job.Data{j.Job.Data}, j.Job.Valid...) }

// describeSet names one of the sets. The names are part of the checkpoint format.
func (j trainingJob) describeSet(set int) string {
	if set == 0 {
		return "the training data"
	}
	return "the validation set " + j.Job.Valid[set-1].Name
}

// describeFilters says, after "has no rows", what may have left a set without any.
func (j trainingJob) describeFilters(set int) string {
	where, validWhere := j.Job.Where != "", j.Job.ValidWhere != ""
	switch {
	case where && validWhere && set == 0:
		return " that satisfy --where but not --valid-where"
	case where && validWhere:
		return " that satisfy both --where and --valid-where"
	case validWhere && set == 0:
		return " that --valid-where does not take"
	case validWhere:
		return " that satisfy --valid-where"
	case where && set > 0:
		return " that satisfy --where, which applies to all sets"
	case where:
		return " that satisfy --where"
	}
	return ""
}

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
	if err := fault.All(requireCustomCode(g, j.Job), err); err != nil {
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

// planShares completes a plan once for each of the rings, which are g or its parts. Each ring holds all rows.
func planShares(g *group.Group, rings []*group.Group, inv inventory, common plan) ([]plan, error) {
	defer g.EndPhase("plan")
	j, spec := common.job, common.specs[0]
	plans := make([]plan, len(rings))
	var working []*group.Member
	var assignments [][]protocol.Assignment
	for i, ring := range rings {
		members, rows, err := assignRows(ring, inv.within(ring), spec.Roles, stripesFor(j.holdout))
		if err != nil {
			return nil, err
		}
		plans[i] = common
		plans[i].working = members
		if err := checkRowLimits(plans[i], rows); err != nil {
			return nil, err
		}
		working = append(working, members...)
		assignments = append(assignments, rows...)
	}
	g.AllotThreads(working)
	scans := scanRequests(common, working, assignments)
	for i := range plans {
		count := len(plans[i].working)
		plans[i].scans, scans = scans[:count], scans[count:]
	}

	for s, share := range assignments[0] {
		if share.Unweighted {
			g.Notef("%s has no column %q, so its rows count equally in the metrics", j.describeSet(s), j.Job.Weight)
		}
	}
	if idle := len(g.Members()) - len(working); idle > 0 {
		g.Warnf("%d of %d workers have no training rows, and stand by", idle, len(g.Members()))
	}
	if j.Resume != nil && !slices.Equal(j.Resume.Shares, plans[0].shares()) && spec.DependsOnSplit() {
		g.Warnf("the job goes on with %d workers instead of %d; as libxgboost draws its samples or finds its bins, "+
			"the model will differ from that of an undisturbed run", len(working), len(j.Resume.Shares))
	}
	return plans, nil
}

// within returns the inventory as a part of the group sees it. Only a group with one pool is ever divided.
func (inv inventory) within(ring *group.Group) inventory {
	if len(inv.pools) == 1 {
		inv.pools = []pool{{members: ring.Members(), sets: inv.pools[0].sets}}
	}
	return inv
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
	}
	for name, value := range candidate {
		request.Params = request.Params.With(name, value)
	}
	return modelspec.New(request, library, g.Warn)
}

// assignRows returns the members that get training rows, and for each of them its rows of every set.
// The others stand by outside the ring: on a worker without rows, libxgboost draws other random numbers than on the rest.
func assignRows(g *group.Group, inv inventory, r roles.Roles, stripes int) ([]*group.Member, [][]protocol.Assignment, error) {
	var working []*group.Member
	var assignments [][]protocol.Assignment
	for s, columns := range inv.layouts {
		shares, err := divideInStripes(g, inv, s, r.Group, stripes)
		if err != nil {
			return nil, nil, err
		}
		if s == 0 {
			working = putToWork(g.Members(), shares)
			assignments = make([][]protocol.Assignment, len(working))
		}
		unweighted, textPerRow := r.Unweighted(columns), inv.textPerRow(s, r.Columns())
		for i, m := range working {
			share := shares[m]
			share.Sparse = columns.Sparse
			share.Unweighted = unweighted
			share.TextPerRow = textPerRow
			assignments[i] = append(assignments[i], share)
		}
	}
	return working, assignments, nil
}

// checkRowLimits refuses rows that 32-bit indexes could not reach.
func checkRowLimits(p plan, assignments [][]protocol.Assignment) error {
	for i, sets := range assignments {
		for s, share := range sets {
			if share.Rows() > maxRows {
				return fault.Input("%v would hold %d rows of %s, but a worker can hold at most %d; use more workers",
					p.working[i], share.Rows(), p.job.describeSet(s), maxRows)
			}
		}
	}
	return nil
}

// scanRequests returns what each working member is to read.
func scanRequests(p plan, working []*group.Member, assignments [][]protocol.Assignment) []protocol.ScanRequest {
	spec := p.specs[0]
	memory := group.DivideMemory(working)
	fewestRounds := p.job.Job.Rounds
	if patience := p.job.Job.EarlyStopping; patience > 0 && patience < fewestRounds {
		fewestRounds = patience + 1
	}
	if p.job.Job.MaxTime > 0 { // Such a job may ask for far more rounds than it expects.
		fewestRounds = min(fewestRounds, job.DefaultRounds)
	}
	_, swept := spec.SplitMetrics()
	requests := make([]protocol.ScanRequest, len(working))
	for i, m := range working {
		requests[i] = protocol.ScanRequest{
			Worker: m.Worker, Sets: assignments[i], Memory: memory[i], FewestRounds: fewestRounds,
			Roles: spec.Roles, Params: spec.Params, Classes: spec.Classes, LabelsAreNames: spec.LabelsAreNames(),
			Holdout: p.job.holdout, Ranks: p.job.Job.Group != "", Binned: p.job.Job.Sketch != job.SketchLibrary,
			Sorts: len(swept) > 0, Slots: p.job.slots,
			TrainMetrics: p.job.Job.TrainMetrics, WeightsClasses: p.job.Job.ClassWeight != "",
		}
	}
	return requests
}
