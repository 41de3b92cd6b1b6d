// Command scheduler is a small scheduler that places ranks itself, on three
// `xgbrun plugin` processes. It sends each its own rows, keeps the checkpoints,
// and tries again after a loss. It builds without cgo.
//
//	go run ./examples/scheduler -xgbrun bin/xgbrun -kill-at 20 -model model.ubj
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"
	"sync"

	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/plugin"
)

const (
	slots    = 3
	attempts = 3
)

var (
	binary = flag.String("xgbrun", "xgbrun", "the program to run as a plugin")
	out    = flag.String("model", "model.ubj", "where to save the model")
	killAt = flag.Int("kill-at", 0, "kill a plugin after this round, once, to show the retry")
)

type scheduler struct {
	checkpoint []byte
	killed     bool
}

func main() {
	flag.Parse()
	var s scheduler
	for range attempts {
		result, err := s.attempt(context.Background())
		if failure, ok := errors.AsType[*job.Error](err); ok && failure.Kind == job.ErrorLost {
			log.Printf("lost %v; trying again", err)
			continue
		}
		if err != nil {
			log.Fatal(err)
		}
		if err := os.WriteFile(*out, result.Model, 0o644); err != nil {
			log.Fatal(err)
		}
		log.Printf("saved %s after %d rounds", *out, result.Summary.Rounds)
		return
	}
	log.Fatal("giving up")
}

func (s *scheduler) attempt(ctx context.Context) (*job.Result, error) {
	var commands [slots]*exec.Cmd
	var plugins [slots]*plugin.Process
	for i := range plugins {
		commands[i] = exec.Command(*binary, "plugin")
		p, err := plugin.Start(commands[i])
		if err != nil {
			return nil, err
		}
		defer p.Close()
		plugins[i] = p
	}
	env, err := plugins[0].StartTracker(ctx, plugin.TrackerOptions{Listen: "127.0.0.1:0"})
	if err != nil {
		return nil, err
	}

	// The first error cancels all ranks. If one dies before it has joined, the others cannot notice by themselves.
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var results [slots]*job.Result
	var ranks sync.WaitGroup
	for i, p := range plugins {
		task := plugin.Task{Job: job.Job{
			Data:   job.Data{Frame: rowsOf(i)},
			Labels: []string{"y"},
			Params: job.Params{"subsample": 0.8},
			Rounds: 200,
		}}
		if i == 0 {
			task.Resume = s.checkpoint
			task.OnCheckpoint = func(_ int, data []byte) { s.checkpoint = data }
			task.OnEvent = func(e job.Event) { s.follow(e, commands[slots-1]) }
		}
		ranks.Go(func() {
			var err error
			rank := job.Rank{Index: i, WorldSize: slots, Tracker: env.Tracker, Secret: env.Secret, Cores: 1}
			if results[i], err = p.RunRank(ctx, rank, task); err != nil {
				stop(err)
			}
		})
	}
	ranks.Wait()
	return results[0], context.Cause(ctx)
}

func (s *scheduler) follow(e job.Event, victim *exec.Cmd) {
	switch {
	case e.Kind == job.EventResume:
		log.Printf("resuming after round %d", e.Round)
	case e.Kind == job.EventRound && e.Round == *killAt && !s.killed:
		s.killed = victim.Process.Kill() == nil
	}
}
