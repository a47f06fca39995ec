#!/usr/bin/env bash
# One build across a Slurm allocation. With the project's environment active, at a path that every node shares:
#   sbatch cluster/launch/slurm.sh --variant g2b --n 4000000 --out /shared/releases/g2b-seed0
# The job ends with the build's exit status. If it is requeued or runs out of time, it resumes when it runs again.
# Ray has START_SECONDS (900) to start on every node, and its head listens on HEAD_PORT (6379).
#SBATCH --job-name=episode-factory
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=02:00:00
#SBATCH --requeue
set -euo pipefail

RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
host_names=$(scontrol show hostnames "$SLURM_JOB_NODELIST")
read -ra nodes <<<"${host_names//$'\n'/ }"
head=${nodes[0]} port=${HEAD_PORT:-6379} deadline=$((SECONDS + ${START_SECONDS:-900}))

# Ending the job's steps ends Ray. `ray stop` would also end the Ray of this user's other jobs on the node.
steps=()
trap 'kill "${steps[@]}" 2>/dev/null || true' EXIT

# Usage: start_ray NODE RAY_OPTION...
start_ray() {
    # Ray would size itself to the host, not to the allocation. Each node expands its own count.
    srun --nodelist="$1" --nodes=1 --ntasks=1 --whole --cpu-bind=none \
        bash -c 'exec ray start --block --num-cpus="$SLURM_CPUS_ON_NODE" "$@"' ray "${@:2}" &
    steps+=($!)
}

# Usage: wait_until CHECK DESCRIPTION
wait_until() {
    until "$1"; do
        for step in "${steps[@]}"; do
            kill -0 "$step" 2>/dev/null || fail "Ray stopped before $2"
        done
        ((SECONDS < deadline)) || fail "${START_SECONDS:-900} seconds passed before $2"
        sleep 0.5
    done
}

fail() {
    echo "Error: $1" >&2
    exit 1
}

head_listens() {
    (: <>"/dev/tcp/$head/$port") 2>/dev/null
}

all_joined() {
    timeout 60 python -c '
import sys, ray
try:
    ray.init(sys.argv[1], logging_level="ERROR")
except ConnectionError:
    sys.exit(1)
sys.exit(sum(node["Alive"] for node in ray.nodes()) < int(sys.argv[2]))' "$head:$port" "${#nodes[@]}"
}

start_ray "$head" --head --port="$port" --include-dashboard=false
wait_until head_listens "its head started on $head"
for node in "${nodes[@]:1}"; do
    start_ray "$node" --address="$head:$port"
done
wait_until all_joined "all ${#nodes[@]} nodes joined"

factory build --ray "$head:$port" "$@"
