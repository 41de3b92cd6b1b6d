package xgbrun

import (
	"context"

	"github.com/xgbrun/xgbrun/internal/storage"
)

// saveModel stores a finished model.
func (r *run) saveModel(ctx context.Context, path string, model []byte) error {
	return storage.Write(ctx, path, model)
}
