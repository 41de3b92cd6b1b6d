package main

import (
	"maps"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/xgbrun/xgbrun/internal/cli/jobfile"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/output"
	"github.com/xgbrun/xgbrun/internal/train/params"
)

// addConfigFlag lets a file fill the job that a command's flags write to. When the
// command runs, the flags are applied again on top. yield removes what they replace
// in the job, where that is not their own field. It gets the job of the flags alone.
func addConfigFlag[J any](cmd *cobra.Command, j *J, yield func(flagged J, given func(flag string) bool)) {
	path, run := cmd.Flags().String("config", "", "take the job from the YAML in `FILE`; flags override it"), cmd.RunE
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("config") {
			return run(cmd, args)
		}
		text, err := output.Read(cmd.Context(), *path)
		if err != nil {
			return fault.File(*path, "", "cannot read the job: %v", output.Reason(err))
		}
		flagged := *j
		*j = *new(J)
		if err := jobfile.Read(*path, text, j); err != nil {
			return err
		}
		cmd.Flags().Visit(func(flag *pflag.Flag) {
			if list, ok := flag.Value.(pflag.SliceValue); ok {
				_ = list.Replace(nil) // Only parsing an item can fail.
			}
		})
		yield(flagged, cmd.Flags().Changed)
		if err := cmd.Flags().Parse(os.Args[1:]); err != nil {
			return fault.Input("%v", err)
		}
		return run(cmd, args)
	}
}

// yieldParams removes the parameters that are flagged, under any of their names.
func yieldParams[V, W any](filed map[string]V, flagged map[string]W) {
	for name := range flagged {
		maps.DeleteFunc(filed, func(other string, _ V) bool { return params.Same(name, other) })
	}
}
