package coordinator

import (
	"context"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/wire"
)

// execute runs a program on every worker. The first one to fail ends all.
func execute(g *group, task protocol.Exec) error {
	r, err := g.formRing(g.members)
	if err != nil {
		return err
	}
	g.allot(g.members)
	g.phase("join")
	tell(g.members, func(i int) any {
		return protocol.Run{Command: task.Command, Dir: task.Dir, Worker: g.members[i].Worker, Ticket: r.tickets[i]}
	})

	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	var exited []*member
	for len(exited) < len(g.members) {
		select {
		case a := <-g.arrivals:
			if _, err := wire.As[protocol.Exited](a.message); err != nil {
				return g.blame(a.from, err)
			}
			exited = append(exited, a.from)
		case <-ticker.C:
			if n := r.Arrived(); len(exited) > 0 && 0 < n && n < len(g.members) {
				return g.blame(exited[0], fault.Failed("the command ended without joining the group, so the ranks that did would wait for ever"))
			}
		case <-g.ctx.Done():
			return context.Cause(g.ctx)
		}
	}
	if r.Arrived() == 0 {
		g.warn("no rank joined the tracker, so any XGBoost in the command ran alone on each worker; to form a group, pass XGBRUN_RABIT_ARGS to CommunicatorContext")
	}
	g.phase("run")
	return nil
}
