package tasks

import (
	"cmp"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/footprint"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/roles"
	"github.com/xgbrun/xgbrun/job"
)

// preview plans a job and checks that its workers reach each other, but decodes no features.
func preview(g *group.Group, task protocol.Preview, services Services) (done protocol.Done, err error) {
	if task.Trains {
		done.Preview, err = previewTraining(g, *task.Train, services)
	} else {
		done.Preview, err = previewShares(g, task.Train)
	}
	if err != nil {
		return done, err
	}
	done.Preview.Library = g.Members()[0].Library
	return done, nil
}

// previewShares is for a job without a label. task is nil if it has no data either.
func previewShares(g *group.Group, task *protocol.Train) (*job.Preview, error) {
	if _, _, err := prepareShares(g, task); err != nil {
		return nil, err
	}
	result := &job.Preview{}
	for _, m := range g.Members() {
		result.Rows += m.Rows
		result.Workers = append(result.Workers, job.PreviewWorker{Worker: m.Worker})
	}
	return result, nil
}

// previewTraining is for a job with a label.
func previewTraining(g *group.Group, task protocol.Train, services Services) (*job.Preview, error) {
	inv, err := takeInventory(g, task)
	if err != nil {
		return nil, err
	}
	p, err := makePlan(g, inv, singleModel(task), services.Library)
	if err != nil {
		return nil, err
	}
	if _, err := g.Tickets(p.working); err != nil {
		return nil, err
	}

	spec := p.specs[0]
	result := &job.Preview{
		Columns: previewColumns(inv.layouts[0], spec.Roles), Objective: spec.Params.Objective(),
		Rows: p.rows[0], ValidRows: map[string]int64{},
	}
	for i, set := range task.Job.Valid {
		result.ValidRows[set.Name] = p.rows[i+1]
	}
	for _, m := range g.Members() {
		result.Workers = append(result.Workers, job.PreviewWorker{Worker: m.Worker})
	}
	for _, request := range p.scans {
		result.Workers[request.Worker.Rank] = previewMemory(request, g.Cluster())
	}
	return result, nil
}

// previewColumns tells what each column holds, and what the job uses it for.
func previewColumns(columns layout.Layout, r roles.Roles) []job.PreviewColumn {
	uses := map[string]string{r.Group: "group"}
	for _, feature := range r.Features {
		uses[feature.Name] = "feature"
		if feature.Categorical {
			uses[feature.Name] = "categorical feature"
		}
	}
	for field, names := range r.Fields {
		for _, name := range names {
			uses[name] = roles.Describe(field)
		}
	}
	wholes := columns.Wholes()
	var previews []job.PreviewColumn
	for _, c := range columns.Columns {
		if wholes.StandsForParts(c) {
			continue
		}
		previews = append(previews, job.PreviewColumn{Name: c.Name, Holds: r.Kinds[c.Name].String(), Role: cmp.Or(uses[c.Name], "unused")})
	}
	return previews
}

// previewMemory tells which storage a worker would choose, and how much memory it would need.
func previewMemory(request protocol.ScanRequest, cluster job.Cluster) job.PreviewWorker {
	need := footprintWithAllBins(request, request.Params)
	w := job.PreviewWorker{Worker: request.Worker, Allowance: request.Allowance(cluster)}
	storage, fits := need.Choose(request.Storages(), w.Allowance)
	storage = cmp.Or(cluster.Storage, storage)
	if fits || cluster.Storage != "" {
		w.Storage = storage
	}
	w.Memory = need.Need(storage)
	return w
}

// footprintWithAllBins describes what a worker would hold for a fit, if every feature used all its bins.
func footprintWithAllBins(request protocol.ScanRequest, fit params.Values) footprint.Job {
	need := request.Footprint(fit)
	if !need.Train.Sparse {
		need.Bins = need.Features * int(min(int64(need.MostBins), need.Train.Rows))
	}
	return need
}
