package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/job"
)

func execCommand(p *process) *cobra.Command {
	var j job.ExecJob
	s := session{process: p, programs: true}
	cmd := &cobra.Command{
		Use:   "exec [--workers N | --hosts FILE] -- COMMAND...",
		Short: "Run a program on every worker, with a tracker up",
		Long: `Run a program on every worker, with a tracker up, and prefix its output with the rank.

Its environment has XGBRUN_RABIT_ARGS (JSON for XGBoost's CommunicatorContext), DMLC_TRACKER_URI,
DMLC_TRACKER_PORT, DMLC_TASK_ID, DMLC_NUM_WORKER, XGBRUN_RANK, XGBRUN_LOCAL_RANK, XGBRUN_NODE_RANK,
XGBRUN_WORLD_SIZE and OMP_NUM_THREADS.`,
		Example: "  xgbrun exec --hosts node-a,node-b -- python train.py",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			j.Command = args
			return s.run(0, func(ctx context.Context, options ...xgbrun.Option) (any, error) {
				return nil, xgbrun.Exec(ctx, j, options...)
			})
		},
	}
	cmd.Flags().SetInterspersed(false)
	addPlacementFlags(cmd.Flags(), &j.Cluster)
	s.addFlags(cmd.Flags(), false)
	return cmd
}
