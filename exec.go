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
	switch {
	case err != nil:
	case len(j.Command) == 0:
		err = fault.Input("there is no command to run")
	case r.Seat != nil:
		err = fault.Input("Exec cannot run as a Rank")
	default:
		dir, _ := os.Getwd() // Without it, each program starts where its worker does.
		r.Task = func() (any, int, error) { return protocol.Exec{Command: j.Command, Dir: dir}, 0, nil }
		done, err = r.drive(ctx, TextFormat{})
	}
	return r.finish(done.Summary, err)
}
