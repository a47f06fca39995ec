#!/usr/bin/env bash
# One build across a Slurm allocation. With the project's environment active, and a home that every node shares:
#   sbatch cluster/launch/slurm.sh --variant g2b --n 4000000 --out /shared/releases/g2b-seed0
# A job that is requeued or runs out of time resumes when it runs again.
#SBATCH --job-name=episode-factory
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=02:00:00
#SBATCH --requeue
set -euo pipefail

export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
ray get-auth-token --generate >/dev/null
head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)

# Ray would size itself to the host, not to the allocation.
srun --cpus-per-task="$SLURM_CPUS_ON_NODE" \
    ray symmetric-run --address "$head:6379" --min-nodes "$SLURM_JOB_NUM_NODES" --num-cpus="$SLURM_CPUS_ON_NODE" \
    -- factory build --ray "$head:6379" "$@"
