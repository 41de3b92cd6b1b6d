package coordinator

import (
	"strings"

	"github.com/xgbrun/xgbrun/internal/checkpoint"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/holdout"
	"github.com/xgbrun/xgbrun/internal/layout"
	"github.com/xgbrun/xgbrun/internal/metric"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/library"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/internal/twin"
	"github.com/xgbrun/xgbrun/job"
)

// training is the state of one attempt at training.
type training struct {
	*group
	task   protocol.Train
	sets   []job.Data // the training set, then the validation sets
	recipe *modelspec.Spec
	// candidates has the parameters in which each of recipes differs from the task. recipe is the one in training.
	candidates []map[string]string
	recipes    []*modelspec.Spec
	// rule, if set, makes the validation set of the training set. before is as in protocol.Split, for each worker.
	rule   holdout.Rule
	before [][]int64
	ring   *ring
	// working is the members that have training rows.
	working []*member
	plans   []protocol.Plan // of those
	rows    []int64         // in each set
	// areas has an entry for each validation set, if any metric needs it.
	areas []metric.Areas
	state checkpoint.Checkpoint
	twins twin.Set
	// exposed says that the caller's code gets the matrices, so they must be just as the data is.
	exposed bool
}

func train(g *group, task protocol.Train) (protocol.Done, error) {
	t := newTraining(g, task)
	if err := t.prepare(); err != nil {
		return protocol.Done{}, err
	}
	return t.boost()
}

func newTraining(g *group, task protocol.Train) *training {
	return &training{
		group: g, task: task, sets: append([]job.Data{task.Job.Data}, task.Job.Valid...),
		candidates: []map[string]string{nil}, rule: holdout.Rule{Fraction: task.Job.ValidFraction},
	}
}

// prepare leads the workers up to the first round.
func (t *training) prepare() error {
	if err := t.load(); err != nil {
		return err
	}
	surveys, err := t.survey()
	if err != nil {
		return err
	}
	return t.ready(surveys)
}

// arrange checks the job and shares out its rows. It returns the training set's columns.
func (t *training) arrange() (layout.Layout, error) {
	pools, layouts, err := t.inventory()
	if err != nil {
		return layout.Layout{}, err
	}
	t.phase("join")
	defer t.phase("plan")
	if err = t.check(pools, layouts); err == nil {
		t.plans, err = t.plan(pools, layouts)
	}
	return layouts[0], err
}

func (t *training) load() error {
	if _, err := t.arrange(); err != nil {
		return err
	}
	return t.read()
}

// ready goes from surveyed rows to a booster.
func (t *training) ready(surveys []protocol.Survey) error {
	if err := t.review(surveys); err != nil {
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
func (t *training) check(pools []pool, layouts []layout.Layout) error {
	t.rows = make([]int64, len(t.sets))
	for s, set := range t.sets[:len(layouts)] {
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
	if len(layouts) < len(t.sets) {
		t.rows[1] = int64(t.rule.Share() * float64(t.rows[0])) // That is a guess, until the rows are split.
	}
	for _, candidate := range t.candidates {
		task := t.task
		for name, value := range candidate {
			task.Params = task.Params.With(name, value)
		}
		request := modelspec.Request{Job: task.Job, Params: task.Params, InitModel: task.InitModel, Layouts: layouts, Workers: len(t.members)}
		r, err := modelspec.New(request, library.XGBoost{}, func(text string) { t.warn("%s", text) })
		if err != nil {
			return err
		}
		t.recipes = append(t.recipes, r)
	}
	t.recipe = t.recipes[0]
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

func (t *training) build(edges [][]float32, model []byte) (err error) {
	if t.ring != nil { // The workers have left it.
		t.ring.Close()
	}
	if len(t.working) > 1 {
		if t.ring, err = t.formRing(t.working); err != nil {
			return err
		}
	}
	build := protocol.Build{Edges: edges, Twins: t.twins, Model: model, Scores: t.areas != nil}
	// Among equal times, the gradient of Cox depends on the order of the rows.
	build.Reorder = !t.exposed && t.task.Job.CustomObjective == "" && t.recipe.Params.Objective() != "survival:cox"
	build.CustomObjective, build.CustomMetrics = t.task.Job.CustomObjective, t.task.Job.CustomMetrics
	build.Params, build.Metrics = t.recipe.LibraryParams()
	built, err := ask[protocol.Built](t.group, t.working, func(i int) any {
		if t.ring != nil {
			build.Ticket = &t.ring.tickets[i]
		}
		return build
	})
	for i, b := range built {
		t.working[i].Storage = b.Storage
	}
	return err
}
