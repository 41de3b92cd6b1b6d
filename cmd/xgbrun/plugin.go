package main

import (
	"github.com/spf13/cobra"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/plugin"
)

func pluginCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "plugin",
		Short:   "Serve a scheduler, as a go-plugin child process",
		Long:    "Serve the gRPC contract of plugin/runner.proto to the process that starts this one, until that is gone.",
		Example: `  plugin.Start(exec.Command("xgbrun", "plugin"))   // in Go`,
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			plugin.Serve(xgbrun.NewRunner())
			return nil
		},
	}
}
