package main

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/xgbrun/xgbrun/internal/cluster/shutdown"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/transport/secure"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/tracker"
)

func trackerCommand(p *process) *cobra.Command {
	config := tracker.Config{
		Log: func(line string) { p.stderr.printf("%s\n", line) },
		Placed: func(member tracker.Member, place job.Placement) {
			p.stderr.printf("task %q: rank %d, local rank %d, node rank %d\n", member.ID, place.Rank, place.LocalRank, place.NodeRank)
		},
	}
	var address string
	var watchStdin bool
	cmd := &cobra.Command{
		Use:   "tracker --workers N --listen ADDR",
		Short: "Run a tracker for stock XGBoost workers",
		Long: `Run a tracker for workers that you start yourself. The first line of output is JSON for
XGBoost's CommunicatorContext. The tracker exits when all workers have finalized.

A worker's dmlc_task_id is ID or ID@NODE: numbers are ranked as numbers, and the ranks of a
node are adjacent. If ` + secure.Variable + ` is set, each task id must start with it and a colon.`,
		Example: "  xgbrun tracker --workers 4 --listen :9091",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			config.Secret = os.Getenv(secure.Variable)
			shutdown.SurviveBrokenPipes()
			return serveTracker(p.interruptible(), address, config, watchStdin)
		},
	}
	flags := cmd.Flags()
	flags.Var(countFlag(&config.Workers, ""), "workers", "serve a group of `N`")
	flags.StringVar(&address, "listen", "127.0.0.1:0", "listen on `HOST:PORT`")
	flags.StringVar(&config.Advertise, "advertise", "", "tell workers to connect to `HOST` (default: from --listen, or the host name)")
	flags.DurationVar(&config.Timeout, "join-timeout", 5*time.Minute, "wait this long for all workers; 0 waits for ever")
	flags.BoolVar(&watchStdin, "watch-stdin", false, "stop when standard input ends, as a pipe does when its parent is gone")
	require(cmd, "workers")
	return cmd
}

func serveTracker(ctx context.Context, address string, config tracker.Config, watchStdin bool) error {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return fault.Input("--listen takes HOST:PORT: %v", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if watchStdin {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			cancel()
		}()
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	t, err := tracker.Serve(listener, config)
	if err != nil {
		return err
	}
	defer t.Close()
	if err := json.NewEncoder(os.Stdout).Encode(t.Env()); err != nil {
		return err
	}
	return t.Wait(ctx)
}
