// Command xgbrun trains XGBoost models across worker processes and hosts.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition/files"
	"github.com/xgbrun/xgbrun/worker"
)

const (
	exitFailure  = 1
	exitBadInput = 2
)

func main() {
	worker.Main(worker.Config{Store: files.Store{}})
	os.Exit(execute())
}

// execute runs the command in os.Args, and returns its exit code.
func execute() int {
	root := &cobra.Command{
		Use:   "xgbrun",
		Short: "Distributed XGBoost whose answer does not depend on the split of the data, or on lost workers",
		Example: `  xgbrun train --data sales.csv --label churned --valid-fraction 0.2 --model model.ubj
  xgbrun predict --model model.ubj --data new.csv --out scores.csv`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(trainCommand(), predictCommand(), cvCommand(), inspectCommand(), doctorCommand(),
		execCommand(), workerCommand(), trackerCommand(), pluginCommand(), versionCommand())
	// An error that comes before any command runs is a mistake in the command line.
	running := false
	for _, command := range root.Commands() {
		run := command.RunE
		command.Flags().SortFlags = false
		command.RunE = func(cmd *cobra.Command, args []string) error {
			running = true
			return run(cmd, args)
		}
	}

	addCompletion(root)

	command, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if !running {
		fmt.Fprintf(os.Stderr, "xgbrun: %v\nSee %s --help.\n", err, command.CommandPath())
		return exitBadInput
	}
	fmt.Fprintf(os.Stderr, "xgbrun: %v\n", err)
	if typed, ok := errors.AsType[*job.Error](err); ok && typed.Kind == job.ErrorInput {
		return exitBadInput
	}
	return exitFailure
}

// interruptible returns a context that Ctrl-C and SIGTERM end.
func interruptible() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
}

func require(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
}
