package main

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/internal/cli/doctor"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

func doctorCommand(p *process) *cobra.Command {
	var j job.Job
	cmd := &cobra.Command{
		Use:   "doctor [--hosts FILE] [--data PATH]",
		Short: "Check the library, the hosts, the data paths and the network",
		Long:  "Check each host by itself and then all together, as a job would use them, and say how to mend each failure.",
		Example: `  xgbrun doctor
  xgbrun doctor --hosts node-a,node-b --data /shared/flights`,
		Args: noArguments,
		RunE: func(*cobra.Command, []string) error {
			ctx := p.interruptible()
			if j.Cluster.JoinTimeout == 0 {
				j.Cluster.JoinTimeout = 5 * time.Second
			}
			fmt.Println("xgbrun", xgbrun.Version())
			failed := doctor.Examine(os.Stdout, j, func(j job.Job, onEvent func(job.Event)) (*job.Preview, error) {
				return xgbrun.DryRun(ctx, j, xgbrun.WithEvents(onEvent))
			})
			if failed > 0 {
				return fault.Failed("%d of the checks failed", failed)
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&j.Data.Paths, "data", nil, "check that the workers can read `PATH`; repeatable")
	flags.BoolVar(&j.Cluster.LocalData, "local-data", false, "each host has its own files under that path")
	addSelectionFlags(flags, &j.Where, &j.AsOf, &j.AllowMissingColumns)
	addInputFlags(flags, &j.Text, &j.Missing, &j.PlainFiles)
	addPlacementFlags(flags, &j.Cluster)
	return cmd
}
