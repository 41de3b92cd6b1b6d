// Command xgbrun trains XGBoost models across worker processes and hosts.
package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition/files"
	_ "github.com/xgbrun/xgbrun/store/azure"
	_ "github.com/xgbrun/xgbrun/store/gcs"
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
	p := newProcess()
	defer p.close()
	root := &cobra.Command{
		Use:   "xgbrun",
		Short: "Distributed XGBoost whose answer does not depend on the split of the data, or on lost workers",
		Example: `  xgbrun train --data sales.csv --label churned --valid-fraction 0.2 --model model.ubj
  xgbrun predict --model model.ubj --data new.csv --out scores.csv`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(trainCommand(p), predictCommand(p), evalCommand(p), cvCommand(p), tuneCommand(p), inspectCommand(), doctorCommand(p),
		execCommand(p), workerCommand(p), trackerCommand(p), pluginCommand(), versionCommand())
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
		p.stderr.printf("xgbrun: %v\nSee %s --help.\n", err, command.CommandPath())
		return exitBadInput
	}
	p.stderr.printf("xgbrun: %v\n", err)
	if typed, ok := errors.AsType[*job.Error](err); ok && typed.Kind == job.ErrorInput {
		return exitBadInput
	}
	return exitFailure
}

func require(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
}
