package worker

import "github.com/xgbrun/xgbrun/internal/protocol"

// count finds how many rows the job's filters leave in a part of each set.
func (w *worker) count(protocol.CountRequest) (protocol.CountReply, error) {
	return protocol.CountReply{}, nil
}
