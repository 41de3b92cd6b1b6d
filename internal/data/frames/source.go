package frames

import (
	"context"
	"strconv"

	"github.com/xgbrun/xgbrun/job"
)

// Gather prepares a job's sets in the background, while the workers start. That takes time only for record readers,
// which are read to a scratch file one after the other. source waits for the sets. release waits for any call of a
// reader that is in progress, and then frees the sets.
func Gather(ctx context.Context, data []job.Data, scratchDir string) (source Source, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	disk := &spill{dir: scratchDir}
	sets := make([]Input, len(data))
	ready := make(chan struct{})
	var readErr error
	go func() {
		defer close(ready)
		for s, set := range data {
			sets[s] = Input{Paths: set.Paths, Frame: set.Frame}
			for i, reader := range set.Readers {
				p, err := disk.partition(ctx, "partition "+strconv.Itoa(i), reader)
				if err != nil {
					readErr = err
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
		case <-ready: // Sets that are ready are returned even if the context has ended too.
			return sets, readErr
		default:
			return nil, ctx.Err()
		}
	}
	release = func() {
		cancel()
		<-ready
		disk.close()
	}
	return source, release
}
