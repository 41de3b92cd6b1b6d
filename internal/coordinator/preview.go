package coordinator

import (
	"cmp"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/roles"
	"github.com/xgbrun/xgbrun/job"
)

// preview plans a job and checks that its workers reach each other, but decodes no features.
func preview(g *group, task protocol.Preview) (done protocol.Done, err error) {
	done.Preview = &job.Preview{Library: g.members[0].Library}
	if task.Trains {
		err = newTraining(g, *task.Train).preview(done.Preview)
	} else if err = g.prepareShares(task.Train, make([]protocol.Invoke, len(g.members))); err == nil {
		for _, m := range g.members {
			done.Preview.Rows, done.Preview.Workers = done.Preview.Rows+m.Rows, append(done.Preview.Workers, job.PreviewWorker{Worker: m.Worker})
		}
	}
	return done, err
}

func (t *training) preview(p *job.Preview) error {
	columns, err := t.arrange()
	if err != nil {
		return err
	}
	r := t.recipe.Roles
	uses := map[string]string{r.Group: "group"}
	for _, feature := range r.Features {
		if uses[feature.Name] = "feature"; feature.Categorical {
			uses[feature.Name] = "categorical feature"
		}
	}
	for field, names := range r.Fields {
		for _, name := range names {
			uses[name] = roles.Describe(field)
		}
	}
	for _, c := range columns.Columns {
		p.Columns = append(p.Columns, job.PreviewColumn{Name: c.Name, Holds: r.Kinds[c.Name].String(), Role: cmp.Or(uses[c.Name], "unused")})
	}
	p.Objective, p.Rows, p.ValidRows = t.recipe.Params.Objective(), t.rows[0], map[string]int64{}
	for i, set := range t.sets[1:] {
		p.ValidRows[set.Name] = t.rows[i+1]
	}
	for _, m := range t.members {
		p.Workers = append(p.Workers, job.PreviewWorker{Worker: m.Worker})
	}
	for _, plan := range t.plans {
		w, f := &p.Workers[plan.Worker.Rank], plan.Footprint()
		if !f.Train.Sparse {
			f.Bins = f.Features * int(min(int64(f.MostBins), f.Train.Rows))
		}
		w.Allowance = plan.Allowance(t.Cluster)
		storage, fits := f.Choose(plan.Storages(), w.Allowance)
		if storage = cmp.Or(t.Cluster.Storage, storage); fits || t.Cluster.Storage != "" {
			w.Storage = storage
		}
		w.Memory = f.Need(storage)
	}
	if len(t.working) > 1 {
		_, err = t.formRing(t.working)
	}
	return err
}
