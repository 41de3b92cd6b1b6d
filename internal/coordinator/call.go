package coordinator

import (
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// call runs a Go function on every worker, inside one ring.
func call(g *group, task protocol.Call) (done protocol.Done, err error) {
	if err := g.require("function", task.Function); err != nil {
		return done, err
	}
	requests, prepare := make([]protocol.Invoke, len(g.members)), g.prepareShares
	if task.Matrices {
		prepare = g.prepareMatrices
	}
	if err := prepare(task.Train, requests); err != nil {
		return done, err
	}
	returns, err := ask[protocol.Returned](g, g.members, func(i int) any {
		request := requests[i]
		request.Function, request.Argument, request.Worker = task.Function, task.Argument, g.members[i].Worker
		if task.Train != nil {
			request.Group = task.Train.Job.Group
		}
		return request
	})
	for _, returned := range returns {
		done.Returns = append(done.Returns, returned.Value)
	}
	g.phase("run")
	return done, err
}

func (g *group) prepareMatrices(task *protocol.Train, requests []protocol.Invoke) error {
	t := newTraining(g, *task)
	t.exposed = true
	if err := t.prepare(); err != nil {
		return err
	}
	if len(t.working) < len(g.members) {
		return fault.Input("only %d of %d workers would have rows, and each needs some for its matrix; use fewer workers", len(t.working), len(g.members))
	}
	for i, plan := range t.plans {
		requests[i].Rows = plan.Sets[0]
	}
	return nil
}

// prepareShares divides the data, if task is not nil.
func (g *group) prepareShares(task *protocol.Train, requests []protocol.Invoke) error {
	if task != nil {
		pools, layouts, err := g.inventory()
		if err != nil {
			return err
		}
		if group := task.Job.Group; group != "" {
			if _, err := layouts[0].Finder()("group", group); err != nil {
				return err
			}
		}
		shares, err := g.divide(pools, 0, task.Job.Group)
		if err != nil {
			return err
		}
		for i, m := range g.members {
			m.Rows, requests[i].Rows = shares[m].rows, shares[m].Assignment
		}
	}
	g.allot(g.members)
	defer g.phase("join")
	if len(g.members) == 1 {
		return nil
	}
	r, err := g.formRing(g.members)
	for i := 0; err == nil && i < len(requests); i++ {
		requests[i].Ticket = &r.tickets[i]
	}
	return err
}
