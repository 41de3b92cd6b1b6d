#!/bin/sh
# Trains with one rank for each task. Submit it from a folder that all nodes see:
#
#   sbatch train.sbatch --data flights/train --label late --model model.ubj
#
# One task on each node, with all of its cores, is the fastest layout.
#SBATCH --job-name=xgbrun
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --requeue
#SBATCH --open-mode=append

# In some releases of Slurm, srun does not inherit --cpus-per-task. Without
# --wait, it would wait for a frozen task until the time limit.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --wait=30 xgbrun train --checkpoint "checkpoints-$SLURM_JOB_ID" "$@"
status=$?

# Slurm requeues by itself only after a node failure or preemption. Status 2 is
# bad input, which another try would not mend.
if [ "$status" -ne 0 ] && [ "$status" -ne 2 ] && [ "${SLURM_RESTART_COUNT:-0}" -lt 3 ]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
