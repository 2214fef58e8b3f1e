#!/usr/bin/env bash
# Builds the image and puts a compose cluster through its paces. It needs only Docker with compose.
# It has a project, an image and ports of its own, so a cluster that is already up is left alone.
set -euo pipefail
cd "$(dirname "$0")/.."

export COMPOSE_PROJECT_NAME=tagwire-smoke TAGWIRE_IMAGE=tagwire:smoke TAGWIRE_SLOTS=2
export TAGWIRE_BROKER_PORT=17700 TAGWIRE_DASHBOARD_PORT=17780 TAGWIRE_PROMETHEUS_PORT=19090
unset TAGWIRE_WORKER_IMAGE

compose() { docker compose -f docker/compose.yaml "$@"; }
inside() { compose exec -T broker "$@"; }
step() { printf '\n== %s\n' "$*"; }
fail() { echo "FAILED: $*" >&2; exit 1; }

# expect PATTERN COMMAND...: the command succeeds, and prints something that matches.
expect() {
  local output
  output=$("${@:2}") || fail "${*:2} exited with $?: $output"
  grep -E -- "$1" <<< "$output" || fail "${*:2} did not print /$1/, but: $output"
}

# eventually PATTERN COMMAND...: the same, within two minutes.
eventually() {
  local deadline=$((SECONDS + 120))
  until (expect "$@") 2> /dev/null; do
    ((SECONDS < deadline)) || { expect "$@"; return; }
    sleep 1
  done
}

query() { compose exec -T prometheus promtool query instant http://127.0.0.1:9090 "$1"; }
workers_up() { inside tagwire workers --json | grep -c '"state": "up"'; }
http_status() {
  exec 3<> "/dev/tcp/127.0.0.1/$1"
  printf 'GET %s HTTP/1.0\r\nHost: 127.0.0.1:%s\r\n\r\n' "$2" "$1" >&3
  timeout 10 cat <&3
}

# submit PROGRAM OPTION...: prints the job's id.
submit() {
  inside sh -c 'cd "$(mktemp -d)" && cat > job.py && tagwire submit --detach "$@" job.py' - "${@:2}" <<< "$1"
}

# parts JOB: fetches its files, and prints their contents.
parts() { inside sh -c 'cd "$(mktemp -d)" && tagwire fetch "$1" >&2 && cat part-*.txt' - "$1"; }

finish() {
  local status=$?
  ((status == 0)) || compose logs --tail 40
  compose down --volumes --timeout 5 > /dev/null 2>&1
  exit "$status"
}
trap finish EXIT

step "Build, and start"
compose down --volumes
compose build
compose up --detach --wait
eventually '^2$' workers_up

step "The image: not root, an init process, no compiler, a compiled standard library"
expect '^10001$' inside id -u
expect 'init\.py' inside sh -c 'tr "\0" " " < /proc/1/cmdline'
expect '^none$' inside sh -c 'command -v gcc cc || echo none'
expect '^not compiled: \[\]$' inside python -c '
import asyncio, os, sys, tagwire_cli.launchers.local_job
cached = [getattr(module.__spec__, "cached", None) for module in list(sys.modules.values()) if hasattr(module, "__spec__")]
print("not compiled:", [path for path in cached if path and not os.path.exists(path)])'

step "The published ports, and the login link"
expect "^127\.0\.0\.1:$TAGWIRE_BROKER_PORT$" compose port broker 7700
link=$(inside tagwire link)
expect '^HTTP/1.. 401' http_status "$TAGWIRE_DASHBOARD_PORT" /api/v1/jobs
expect '^set-cookie: tagwire' http_status "$TAGWIRE_DASHBOARD_PORT" "${link#"http://127.0.0.1:$TAGWIRE_DASHBOARD_PORT"}" > /dev/null
expect '^HTTP/1.. 200' http_status "$TAGWIRE_PROMETHEUS_PORT" /-/ready

step "Four ranks across two containers, with more data than /dev/shm holds"
first=$(submit '
import socket, numpy, tagwire
comm = tagwire.world()
block = numpy.full(100 << 20, comm.rank, numpy.uint8)
for shift in (1, 2):
    source = (comm.rank - shift) % comm.size
    assert (comm.sendrecv(block, (comm.rank + shift) % comm.size, source).data == source).all()
open(f"part-{comm.rank}.txt", "w").write(str(comm.rank))
print(len(set(comm.allgather(socket.gethostname()))), "hosts")' -n 4 --timeout 120)
inside tagwire wait "$first"
expect '^2 hosts$' inside tagwire logs "$first"

step "Prometheus finds both workers, and counted that job's 8 large messages"
eventually '=> 2 @' query 'sum(up{job="tagwire-workers"})'
eventually '=> 8 @' query 'sum(tagwire_messages_total{direction="received", protocol="rendezvous"})'
eventually '=> 1 @' query 'sum(tagwire_jobs{state="succeeded"})'

step "An example from the image"
inside tagwire submit -n 4 --timeout 120 examples/sample_sort.py

step "A job with requirements"
expect '^/var/lib/tagwire/work/environments/' inside sh -c 'cd "$(mktemp -d)" && echo mpi4py > needs.txt &&
  tagwire submit -n 4 --requirements needs.txt python -c "import sys, mpi4py.MPI; print(sys.prefix)"'

if command -v tagwire > /dev/null; then
  step "An example from the host"
  TAGWIRE_BROKER=127.0.0.1:$TAGWIRE_BROKER_PORT TAGWIRE_TOKEN=$(inside tagwire token) \
    tagwire submit -n 4 --timeout 120 examples/task_farm.py
fi

step "Scale to three workers"
compose up --detach --wait --no-recreate --scale worker=3
eventually '^3$' workers_up
eventually '=> 3 @' query 'sum(up{job="tagwire-workers"})'

step "Kill a worker in the middle of a job"
doomed=$(submit '
import time, tagwire
comm = tagwire.world()
open(f"part-{comm.rank}.txt", "w").write(str(comm.rank))
comm.barrier()
print("under way", flush=True)
while True:
    comm.barrier()
    time.sleep(0.1)' -n 6 --timeout 120)
eventually 'under way' inside tagwire logs "$doomed"
victim=$(compose ps --quiet worker | sed -n 1p)
docker kill "$victim"
eventually '"cause": "worker_lost"' inside tagwire status --json "$doomed"
expect "\"reason\": .*${victim:0:12}" inside tagwire status --json "$doomed"
eventually 'TagwireWorkerDown' query 'ALERTS{alertstate="firing"}'

step "A file over the limit stays on the workers' volume"
large=$(submit 'open("large", "w").truncate(9 << 30)' -n 1)
inside tagwire wait "$large"
expect 'left on worker .*, in /var/lib/tagwire/work/job-.*: large' inside tagwire status "$large"

step "Down and up again, with the token, the history and the results intact"
token=$(inside tagwire token)
compose down
compose up --detach --wait
[[ $(inside tagwire token) == "$token" ]] || fail "the token changed"
expect '"state": "succeeded"' inside tagwire status --json "$first"
expect '^2 hosts$' inside tagwire logs "$first"
expect "$doomed" inside tagwire jobs
expect '^0123$' parts "$first"
expect '^012345$' parts "$doomed"
expect '/large$' compose exec -T worker sh -c "ls /var/lib/tagwire/work/job-$large-*/large"
inside tagwire submit -n 4 --timeout 120 examples/task_farm.py

step "Passed"
