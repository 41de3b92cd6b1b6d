package coordinator

import (
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/checkpoint"
	"github.com/xgbrun/xgbrun/internal/control"
	"github.com/xgbrun/xgbrun/internal/cores"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/layout"
	"github.com/xgbrun/xgbrun/internal/metric"
	"github.com/xgbrun/xgbrun/internal/recipe"
	"github.com/xgbrun/xgbrun/internal/twin"
	"github.com/xgbrun/xgbrun/internal/wire"
	"github.com/xgbrun/xgbrun/job"
)

// training is the state of one attempt at training.
type training struct {
	*group
	task   wire.Train
	sets   []job.Data // the training set, then the validation sets
	recipe *recipe.Recipe
	// working is the members that have training rows.
	working []*member
	plans   []control.Plan // of those
	rows    []int64        // in each set
	// areas has an entry for each validation set, if any metric needs it.
	areas []metric.Areas
	state checkpoint.Checkpoint
	twins twin.Set
	// exposed says that the caller's code gets the matrices, so they must be just as the data is.
	exposed bool
}

func train(g *group, task wire.Train) (wire.Done, error) {
	t := newTraining(g, task)
	if err := t.prepare(); err != nil {
		return wire.Done{}, err
	}
	return t.boost()
}

func newTraining(g *group, task wire.Train) *training {
	return &training{group: g, task: task, sets: append([]job.Data{task.Job.Data}, task.Job.Valid...)}
}

// prepare leads the workers up to the first round.
func (t *training) prepare() error {
	pools, layouts, err := t.inventory()
	if err != nil {
		return err
	}
	t.phase("join")
	if err := t.check(pools, layouts); err != nil {
		return err
	}
	if t.plans, err = t.plan(pools); err != nil {
		return err
	}
	t.phase("plan")
	surveys, err := t.scan(t.plans)
	if err != nil {
		return err
	}
	t.phase("scan")
	edges, err := t.agreeCuts(surveys)
	if err != nil {
		return err
	}
	t.phase("agree")
	defer t.phase("build")
	return t.build(edges, t.agreeTwins(surveys, edges))
}

// check finds all that is wrong with the job before any row is read.
func (t *training) check(pools []pool, layouts []layout.Layout) (err error) {
	t.rows = make([]int64, len(t.sets))
	for s, set := range t.sets {
		for _, p := range pools {
			t.rows[s] += p.rows(s)
		}
		if t.rows[s] == 0 {
			return fault.File(strings.Join(set.Paths, ", "), "", "%s has no rows", t.describe(s))
		}
	}
	if err := t.checkCustom(); err != nil {
		return err
	}
	if t.recipe, err = recipe.New(t.task, layouts, len(t.members), func(text string) { t.warn("%s", text) }); err != nil {
		return err
	}
	t.state.Settings = t.recipe.Settings()
	if resume := t.task.Resume; resume != nil {
		return t.refuseChanges(checkpoint.Changes(resume.Settings, t.state.Settings))
	}
	return nil
}

func (t *training) refuseChanges(changes string) error {
	switch {
	case changes == "":
		return nil
	case t.Restarted:
		return fault.Input("the data changed while the job ran: %s", changes)
	}
	return fault.File(t.task.Job.Checkpoint, "", "the checkpoint is from another job: %s; undo that, or use an empty folder", changes)
}

func (t *training) describe(set int) string {
	if set == 0 {
		return "the training data"
	}
	return "the validation set " + t.sets[set].Name
}

// plan shares out the rows. Workers without training rows stay out of the ring:
// libxgboost's sampling goes out of step on an empty worker.
func (t *training) plan(pools []pool) ([]control.Plan, error) {
	var plans []control.Plan
	for s := range t.sets {
		shares, err := t.divide(pools, s, t.recipe.Roles.Group)
		if err != nil {
			return nil, err
		}
		if s == 0 {
			for _, m := range t.members {
				m.Rows, m.Standby = shares[m].rows, shares[m].rows == 0
				if !m.Standby {
					t.working, t.state.Shares = append(t.working, m), append(t.state.Shares, m.Rows)
				}
			}
			plans = make([]control.Plan, len(t.working))
		}
		for i, m := range t.working {
			plans[i].Sets = append(plans[i].Sets, shares[m].Assignment)
		}
	}
	t.allot(t.working)
	if idle := len(t.members) - len(t.working); idle > 0 {
		t.warn("%d of %d workers have no training rows, and stand by", idle, len(t.members))
	}
	if resume := t.task.Resume; resume != nil && !slices.Equal(resume.Shares, t.state.Shares) && t.recipe.DependsOnSplit() {
		t.warn("the job goes on with %d workers instead of %d; with row sampling or the library's sketch, the model will differ from that of an undisturbed run",
			len(t.working), len(resume.Shares))
	}
	memory := cores.DivideMemory(allotmentsOf(t.working))
	for i, m := range t.working {
		if m.Rank == 0 && len(t.recipe.Areas()) > 0 {
			for _, rows := range t.rows[1:] {
				plans[i].Gathered += rows
			}
		}
		plans[i].Memory, plans[i].Binned = memory[i], t.task.Job.Sketch != job.SketchLibrary
		plans[i].Worker, plans[i].Roles, plans[i].Params, plans[i].Classes = m.Worker, t.recipe.Roles, t.recipe.Params, t.recipe.Classes
	}
	return plans, nil
}

func (t *training) build(edges [][]float32, model []byte) (err error) {
	var r *ring
	if len(t.working) > 1 {
		if r, err = t.formRing(t.working); err != nil {
			return err
		}
	}
	build := control.Build{Edges: edges, Twins: t.twins, Model: model, Scores: t.areas != nil}
	build.Reorder = !t.exposed && t.task.Job.CustomObjective == ""
	build.CustomObjective, build.CustomMetrics = t.task.Job.CustomObjective, t.task.Job.CustomMetrics
	build.Params, build.Metrics = t.recipe.LibraryParams()
	built, err := ask[control.Built](t.group, t.working, func(i int) any {
		if r != nil {
			build.Ticket = &r.tickets[i]
		}
		return build
	})
	for i, b := range built {
		t.working[i].Storage = b.Storage
	}
	return err
}
