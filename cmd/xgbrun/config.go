package main

import (
	"maps"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/xgbrun/xgbrun/internal/cli/jobfile"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/train/params"
)

// addConfigFlag adds --config, which fills j, the job that the command's flags write to, from a file. The flags are
// then parsed a second time, so that they override the file. Before that, dropOverridden removes from j whatever a flag
// overrides without writing to the same field. Its argument flagged is the job that the flags alone describe.
func addConfigFlag[J any](cmd *cobra.Command, j *J, dropOverridden func(flagged J, given func(flag string) bool)) {
	path := cmd.Flags().String("config", "", "take the job from the YAML in `FILE`; flags override it")
	run := cmd.RunE
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("config") {
			return run(cmd, args)
		}
		text, err := storage.Read(cmd.Context(), *path)
		if err != nil {
			return storage.Unreadable(*path, "the job", err)
		}
		flagged := *j
		*j = *new(J)
		if err := jobfile.Read(*path, text, j); err != nil {
			return err
		}
		// A repeatable flag appends, so empty its list before it is parsed again.
		cmd.Flags().Visit(func(flag *pflag.Flag) {
			if list, ok := flag.Value.(pflag.SliceValue); ok {
				_ = list.Replace(nil) // Only parsing an item can fail.
			}
		})
		dropOverridden(flagged, cmd.Flags().Changed)
		if err := cmd.Flags().Parse(os.Args[1:]); err != nil {
			return fault.Input("%v", err)
		}
		return run(cmd, args)
	}
}

// overrideParams removes from a job file's parameters those that are given as flags, under any of their names.
func overrideParams[V, W any](fromFile map[string]V, flagged map[string]W) {
	for name := range flagged {
		maps.DeleteFunc(fromFile, func(other string, _ V) bool { return params.Same(name, other) })
	}
}
