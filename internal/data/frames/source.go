package frames

import (
	"context"
	"strconv"

	"github.com/xgbrun/xgbrun/job"
)

// Gather starts to get a job's sets ready, which takes time only for record
// readers. Those are read one after the other, while the workers start. release
// waits for a call of a reader that is in progress, and then frees the sets.
func Gather(ctx context.Context, data []job.Data, scratchDir string) (source Source, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	disk, sets, ready := &spill{dir: scratchDir}, make([]Input, len(data)), make(chan struct{})
	var failed error
	go func() {
		defer close(ready)
		for s, set := range data {
			sets[s] = Input{Paths: set.Paths, Frame: set.Frame}
			for i, reader := range set.Readers {
				p, err := disk.partition(ctx, "partition "+strconv.Itoa(i), reader)
				if failed = err; err != nil {
					return
				}
				sets[s].Frame = append(sets[s].Frame, p)
			}
		}
	}()
	source = func(ctx context.Context) ([]Input, error) {
		select {
		case <-ready:
		case <-ctx.Done():
		}
		select {
		case <-ready: // It wins if both are done.
			return sets, failed
		default:
			return nil, ctx.Err()
		}
	}
	return source, func() {
		cancel()
		<-ready
		disk.close()
	}
}
