package xgbrun

import (
	"context"
	"os"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// Exec runs a program on every worker, with a tracker up and its address in the
// environment. The program's output arrives as events. The first to fail ends
// all, and nothing is restarted: only the program can know whether that is safe.
func Exec(ctx context.Context, j ExecJob, options ...Option) error {
	j.Cluster.MaxRestarts = new(0)
	r, err := start(j.Cluster, options)
	var done protocol.Done
	if err == nil {
		done, err = r.exec(ctx, j)
	}
	return r.finish(done.Summary, err)
}

func (r *run) exec(ctx context.Context, j ExecJob) (protocol.Done, error) {
	if len(j.Command) == 0 {
		return protocol.Done{}, fault.Input("there is no command to run")
	}
	if err := r.Mode.RequireAllWorkers("Exec"); err != nil {
		return protocol.Done{}, err
	}
	dir, _ := os.Getwd() // Without it, each program starts where its worker does.
	r.Task = func() (protocol.Task, int, error) { return protocol.Exec{Command: j.Command, Dir: dir}, 0, nil }
	return r.drive(ctx)
}
