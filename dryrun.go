package xgbrun

import (
	"context"

	"github.com/xgbrun/xgbrun/internal/protocol"
)

// DryRun starts a job's workers, checks all that can be checked without decoding its
// features, and returns what Train would do. It writes nothing. A job that names
// no label only has its workers, their connections and its Data checked, if it has any.
func DryRun(ctx context.Context, j Job, options ...Option) (*Preview, error) {
	r, err := start(j.Cluster, options)
	var done protocol.Done
	if err == nil {
		done, err = r.dryRun(ctx, j)
	}
	return done.Preview, r.finish(done.Summary, err)
}

func (r *run) dryRun(ctx context.Context, j Job) (protocol.Done, error) {
	if err := r.Mode.RequireAllWorkers("DryRun"); err != nil {
		return protocol.Done{}, err
	}
	train, sets, err := r.optionalData(ctx, j)
	if err != nil {
		return protocol.Done{}, err
	}
	if err := checkOutput(ctx, j.Model); err != nil {
		return protocol.Done{}, err
	}
	task := protocol.Preview{Train: train, Trains: namesLabel(j)}
	r.Task = func() (protocol.Task, int, error) { return task, 0, nil }
	return r.drive(ctx, sets...)
}
