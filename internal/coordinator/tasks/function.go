package tasks

import (
	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// invoke runs a Go function on every worker, inside one ring.
func invoke(g *group.Group, task protocol.Function, services Services) (done protocol.Done, err error) {
	if err := g.RequireCode("function", task.Name); err != nil {
		return done, err
	}
	members := g.Members()
	var rows shares
	tickets := make([]*protocol.Ticket, len(members)) // Workers with matrices are in the ring already.
	if task.Matrices {
		rows, err = prepareMatrices(g, *task.Train, services)
	} else {
		rows, tickets, err = prepareShares(g, task.Train)
	}
	if err != nil {
		return done, err
	}

	var groupColumn string
	if task.Train != nil {
		groupColumn = task.Train.Job.Group
	}
	replies, err := group.Ask(g, members, protocol.Invoke, func(i int) protocol.InvokeRequest {
		return protocol.InvokeRequest{
			Function: task.Name, Argument: task.Argument,
			Worker: members[i].Worker, Ticket: tickets[i], Rows: rows[members[i]], Group: groupColumn,
		}
	})
	if err != nil {
		return done, err
	}
	for _, reply := range replies {
		done.Returns = append(done.Returns, reply.Value)
	}
	g.EndPhase("run")
	return done, nil
}

// prepareMatrices leads every worker up to the first round, and returns their training rows.
func prepareMatrices(g *group.Group, task protocol.Train, services Services) (shares, error) {
	j := singleModel(task)
	j.exposesMatrices = true
	data, err := load(g, j, services)
	if err != nil {
		return nil, err
	}
	working := data.plan.working
	if len(working) < len(g.Members()) {
		return nil, fault.Input("only %d of %d workers would have rows, and each needs some for its matrix; use fewer workers",
			len(working), len(g.Members()))
	}
	m, err := build(g, data, j.holdout, data.specs[0])
	if err != nil {
		return nil, err
	}
	rows := shares{}
	for i, member := range working {
		rows[member] = data.plan.scans[i].Sets[0]
	}
	return rows, startBoosters(g, m, data.specs[0], m.startModel)
}

// prepareShares divides the data of a job without a label, if task is not nil, and forms a ring of all workers.
func prepareShares(g *group.Group, task *protocol.Train) (rows shares, tickets []*protocol.Ticket, err error) {
	if task != nil {
		if rows, err = divideUnlabelled(g, *task); err != nil {
			return nil, nil, err
		}
	}
	for _, m := range g.Members() {
		m.Rows = rows[m].Rows()
	}
	g.AllotThreads(g.Members())
	tickets, err = g.Tickets(g.Members())
	g.EndPhase("join")
	return rows, tickets, err
}

// divideUnlabelled shares out the job's data among all workers.
func divideUnlabelled(g *group.Group, task protocol.Train) (shares, error) {
	groupColumn := task.Job.Group
	inv, err := takeInventory(g, task)
	if err != nil {
		return nil, err
	}
	if groupColumn != "" {
		find := inv.layouts[0].Finder()
		if _, err := find("group", groupColumn); err != nil {
			return nil, err
		}
	}
	return divide(g, inv, groupColumn)
}
