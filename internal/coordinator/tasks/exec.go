package tasks

import (
	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// execute runs a program on every worker. The first one to fail ends all.
func execute(g *group.Group, task protocol.Exec) (done protocol.Done, err error) {
	members := g.Members()
	ring, err := g.FormRingOfPrograms()
	if err != nil {
		return done, err
	}
	g.AllotThreads(members)
	g.EndPhase("join")

	request := func(i int) protocol.RunRequest {
		return protocol.RunRequest{Command: task.Command, Dir: task.Dir, Worker: members[i].Worker, Ticket: ring.Tickets[i]}
	}
	_, err = group.AskWatching(g, members, protocol.Run, request, func(exited []*group.Member) error {
		arrived := ring.Arrived()
		if len(exited) > 0 && 0 < arrived && arrived < len(members) {
			err := fault.Failed("the command ended without joining the group, so the ranks that did would wait for ever")
			return g.Blame(exited[0], err)
		}
		return nil
	})
	if err != nil {
		return done, err
	}
	if ring.Arrived() == 0 {
		g.Warn("no rank joined the tracker, so any XGBoost in the command ran alone on each worker; " +
			"to form a group, pass XGBRUN_RABIT_ARGS to CommunicatorContext")
	}
	g.EndPhase("run")
	return done, nil
}
