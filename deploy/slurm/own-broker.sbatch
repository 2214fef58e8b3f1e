#!/bin/bash
# Runs a program as one tagwire job, on a broker that lives only as long as the allocation:
#
#     sbatch --nodes 4 --ntasks-per-node 1 --cpus-per-task 16 own-broker.sbatch program.py ARG...
#
# Each task runs one rank for each of its CPUs. The submission folder must be shared between the nodes.
#SBATCH --job-name tagwire
set -euo pipefail

# The token and the broker's address go here, where the tasks find them. So does the job's history, at the end.
export TAGWIRE_HOME="$PWD/tagwire-$SLURM_JOB_ID"
unset TAGWIRE_BROKER TAGWIRE_TOKEN TAGWIRE_TOKEN_FILE

# Until then the store is on this node's own disk. A job that Slurm has requeued carries on with its earlier history.
local_disk=$(mktemp -d -p "${SLURM_TMPDIR:-${TMPDIR:-/tmp}}" tagwire-XXXXXX)
if [[ -f $TAGWIRE_HOME/jobs.db ]]; then cp "$TAGWIRE_HOME"/jobs.db* "$local_disk"; fi

keep_history() {
    trap '' TERM
    kill -INT "$broker" 2> /dev/null || true
    while kill -0 "$broker" 2> /dev/null; do wait "$broker" || true; done
    rm -f "$local_disk"/*{.lock,.reserve,-shm} "$TAGWIRE_HOME"/jobs.db-wal "$TAGWIRE_HOME"/address
    cp -p "$local_disk"/jobs.db* "$TAGWIRE_HOME" && rm -r "$local_disk"
}

# Listen beyond loopback only if another node needs it. Port 0 keeps two allocations on one node apart.
host=127.0.0.1
if ((SLURM_JOB_NUM_NODES > 1)); then
    host=$(getent ahostsv4 "$(hostname)" | awk '$1 !~ /^127\./ { print $1; exit }')
    host=${host:-$(hostname -I | cut -d' ' -f1)}
fi

# Slurm's signals reach the broker too. It ignores them, so as to record what the ranks say in their grace.
# Without job control, bash would have it ignore SIGINT as well, which is how we stop it.
set -m
(trap '' TERM USR1 USR2; exec tagwire broker --host "$host" --port 0 --store "$local_disk/jobs.db" < /dev/null) &
broker=$!
set +m
trap keep_history EXIT

cpus=${SLURM_CPUS_PER_TASK:-1}
srun --cpus-per-task "$cpus" tagwire join --local-ranks "$cpus" "$@" <&0 &
step=$!

# `sbatch --signal B:USR1` signals only this script. At the time limit and on scancel, the tasks get SIGTERM themselves.
trap 'kill -USR1 $step' USR1
trap 'kill -USR2 $step' USR2
trap : TERM
while kill -0 $step 2> /dev/null; do wait $step || true; done
wait $step
