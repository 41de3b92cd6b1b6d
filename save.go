package xgbrun

import (
	"context"

	"github.com/xgbrun/xgbrun/internal/cluster/shutdown"
	"github.com/xgbrun/xgbrun/internal/storage/rescue"
	"github.com/xgbrun/xgbrun/job"
)

// saveModel stores a finished model, even if ctx has ended. If it has to put it elsewhere than j.Model, the error says where.
func (r *run) saveModel(ctx context.Context, j Job, model []byte) error {
	defer shutdown.Postpone()()
	warn := func(message string) { r.Emit(Event{Kind: job.EventWarning, Message: message}) }
	r.unsaved = rescue.Model{Path: j.Model, Data: model, Checkpoints: j.Checkpoint, Warn: warn}.Save(ctx)
	return r.unsaved
}
