package simulation

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/storage/storagetest"
	"github.com/xgbrun/xgbrun/job"
)

const contestedFolder = "memory://bucket/checkpoints"

// rivalJobs are drivers that want one checkpoint folder in a bucket.
type rivalJobs struct {
	server storagetest.Server

	mu sync.Mutex
	// holders has the jobs in the order in which they got the folder. trespasses has what one changed after the next got it.
	holders    []int
	trespasses []string
	// overtaken counts the jobs that learned that they had lost the folder.
	overtaken int
}

// link returns a job's way to the bucket. Requests take up to 300 ms, some answers are lost, and all is cut off for a while.
func (r *rivalJobs) link(id int, random *rand.Rand) storagetest.Link {
	cutAt := time.Now().Add(randomTime(random, 40*time.Second))
	mendedAt := cutAt.Add(randomTime(random, 90*time.Second))
	return func(ctx context.Context, request storagetest.Request) error {
		r.mu.Lock()
		delay, answerLost := randomTime(random, 300*time.Millisecond), random.IntN(20) == 0
		r.mu.Unlock()
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return ctx.Err()
		}
		if now := time.Now(); now.After(cutAt) && now.Before(mendedAt) {
			return errors.New("cut off")
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		changes := request.Method == "Put" || request.Method == "Remove"
		if changes && slices.Contains(r.holders, id) && r.holders[len(r.holders)-1] != id {
			r.trespasses = append(r.trespasses, fmt.Sprintf("job %d: %s %s", id, request.Method, request.Path))
		}
		if answerLost && request.Method == "PutIf" { // The client then sends it again.
			_ = request.Serve()
		}
		return request.Serve()
	}
}

func randomTime(random *rand.Rand, longest time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(longest)))
}

// run is a job that writes and prunes checkpoints for two minutes, if it gets the folder.
func (r *rivalJobs) run(ctx context.Context, id int) error {
	folder, unlock, err := storage.For(contestedFolder).Lock(ctx, contestedFolder, func(job.Event) {})
	if err != nil {
		return err
	}
	defer unlock()
	r.mu.Lock()
	r.holders = append(r.holders, id)
	r.mu.Unlock()
	for round := range 40 {
		path := fmt.Sprintf("%s/round-%d", contestedFolder, round)
		if errors.Is(errors.Join(folder.Write(ctx, path, nil), folder.Remove(ctx, path)), storage.ErrLockLost) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.overtaken++
			return nil
		}
		time.Sleep(3 * time.Second)
	}
	return nil
}

func TestJobsOnOneBucketPrefixNeverOverlap(t *testing.T) {
	overtaken := 0
	for seed := range count(200, 20_000) {
		synctest.Test(t, func(t *testing.T) {
			var rivals rivalJobs
			var running sync.WaitGroup
			for id := range 4 {
				random := rand.New(rand.NewPCG(uint64(seed), uint64(id)))
				running.Go(func() {
					time.Sleep(time.Duration(random.IntN(3)) * 30 * time.Second) // Many start at the same moment.
					_ = rivals.run(rivals.server.Connect(t.Context(), rivals.link(id, random)), id)
				})
			}
			running.Wait()
			if err := rivals.run(rivals.server.Connect(t.Context(), storagetest.Direct), 4); err != nil {
				t.Errorf("seed %d: a job after all the others got %v", seed, err)
			}
			if len(rivals.trespasses) > 0 {
				t.Errorf("seed %d: the folder went to %v, and yet: %q", seed, rivals.holders, rivals.trespasses)
			}
			overtaken += rivals.overtaken
		})
	}
	if overtaken == 0 {
		t.Error("no job ever lost the folder")
	}
}
