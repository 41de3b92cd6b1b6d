package main

import (
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/cluster/shutdown"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/transport/secure"
)

func workerCommand(p *process) *cobra.Command {
	config := launch.AgentConfig{Slot: launch.Slot{Confined: true}, Log: slog.New(slog.NewTextHandler(p.stderr, nil))}
	var address string
	var allowExec bool
	cmd := &cobra.Command{
		Use:   "worker --listen ADDR --data-root DIR",
		Short: "Run an agent, which starts workers for drivers",
		Long: `Run an agent: a daemon that starts a fresh process for each rank, for one job at a time.
It prints its address, and serves the gRPC health check there.

Beyond loopback it needs ` + secure.Variable + `, and drivers need the same value.
SIGTERM lets the job in progress finish first. Ctrl-C or a second signal does not.`,
		Example: "  " + secure.Variable + "=$(cat secret) xgbrun worker --listen :7070 --data-root /data",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			config.Secret = os.Getenv(secure.Variable)
			config.Slot.NoExec = !allowExec
			shutdown.SurviveBrokenPipes()
			return serveAgent(p, address, config)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&address, "listen", "", "listen on `HOST:PORT`")
	flags.Var(rootsFlag(&config.Slot.Roots), "data-root", "let jobs read under `DIR` or a bucket's prefix, and nowhere else; repeatable")
	flags.Var(rootsFlag(&config.Slot.OutputRoots), "output-root",
		"let jobs write folders of predictions under `DIR` or a bucket's prefix, and nowhere else; repeatable")
	flags.BoolVar(&allowExec, "allow-exec", false, "let xgbrun exec run any command here, as this user")
	flags.StringVar(&config.Slot.Node, "node", "", "go by `NAME` (default: the host name)")
	require(cmd, "listen")
	return cmd
}

// rootsFlag adds each value to roots.
func rootsFlag(roots *[]string) funcFlag {
	return funcFlag{set: func(dir string) error {
		root, err := storage.For(dir).Root(dir)
		if err != nil {
			return err
		}
		*roots = append(*roots, root)
		return nil
	}}
}

func serveAgent(p *process, address string, config launch.AgentConfig) error {
	listener, err := launch.ListenAgent(address, config.Secret)
	if err != nil {
		return err
	}
	agent, err := launch.NewAgent(config)
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		if <-signals == syscall.SIGTERM {
			config.Log.Info("draining")
			go agent.Drain()
			<-signals
		}
		agent.Stop()
	}()
	if len(config.Slot.Roots) == 0 {
		config.Log.Warn("without --data-root, jobs can read no data here")
	}
	p.stdout.printf("listening on %v\n", listener.Addr())
	return agent.Serve(listener)
}
