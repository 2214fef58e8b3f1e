#!/bin/bash
# Runs a program as one tagwire job, on a broker that lives only as long as the allocation:
#
#     sbatch --nodes 4 --ntasks-per-node 1 --cpus-per-task 16 own-broker.sbatch program.py ARG...
#
# Each task runs one rank for each of its CPUs. The submission folder must be shared between the nodes.
#SBATCH --job-name tagwire
#SBATCH --ntasks 2
set -euo pipefail

# The token, the broker's address and the job's logs go here. The tasks find the first two by themselves.
export TAGWIRE_HOME="$PWD/tagwire-$SLURM_JOB_ID"
unset TAGWIRE_BROKER TAGWIRE_TOKEN TAGWIRE_TOKEN_FILE

# Listen beyond loopback only if another node needs it. Port 0 keeps two allocations on one node apart.
host=127.0.0.1
if ((SLURM_JOB_NUM_NODES > 1)); then
    host=$(getent ahostsv4 "$(hostname)" | awk '$1 !~ /^127\./ { print $1; exit }')
    host=${host:-$(hostname -I | cut -d' ' -f1)}
fi
tagwire broker --host "$host" --port 0 &
broker=$!
trap 'kill $broker; wait $broker || true' EXIT

cpus=${SLURM_CPUS_PER_TASK:-1}
srun --cpus-per-task "$cpus" tagwire join --local-ranks "$cpus" "$@"
