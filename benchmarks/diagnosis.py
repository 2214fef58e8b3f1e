"""What do --profile and --check cost a job that does nothing but communicate?

    python benchmarks/diagnosis.py [--rounds 7] [--only NAME] [--baseline TAGWIRE] [-- FLAG...]

Each round runs every pattern once in each way, so that drift in the machine's speed cancels out. A figure is the
median of the rounds for a time over that of the plain job. --baseline adds the `tagwire` command of another install,
which shows what the checks that are always on cost. Further flags are for `tagwire run`.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = """
import json, sys, time
import numpy as np
from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, other = comm.rank, comm.rank ^ 1
one, sum_, page, room = np.ones(1), np.ones(1), np.ones((32, 32)), np.ones((32, 32))
long, long_room, rows, grid = np.ones(1 << 17), np.ones(1 << 17), np.ones((64, 8)), np.ones((128, 128))
column = MPI.DOUBLE.Create_vector(128, 1, 128).Commit()
edges = [[grid.reshape(-1)[start:], 1, column] for start in (0, 1, 126, 127)]

def ping_pong():
    if rank % 2:
        comm.Recv(one, other); comm.Send(one, other)
    else:
        comm.Send(one, other); comm.Recv(one, other)

def objects():
    comm.sendrecv({"step": 1}, other, source=other)

def stream():
    for row in rows:
        comm.Recv(row, other) if rank % 2 else comm.Send(row, other)

def window():
    MPI.Request.Waitall([(comm.Irecv if rank % 2 else comm.Isend)(row, other) for row in rows])

def exchange_8k():
    MPI.Request.Waitall([comm.Irecv(room, other), comm.Isend(page, other)])

def exchange_1m():
    MPI.Request.Waitall([comm.Irecv(long_room, other), comm.Isend(long, other)])

def halo_columns():
    receives = [comm.Irecv(edges[0], other, 0), comm.Irecv(edges[3], other, 1)]
    MPI.Request.Waitall([*receives, comm.Isend(edges[2], other, 0), comm.Isend(edges[1], other, 1)])

def allreduce():
    comm.Allreduce(one, sum_)

def bcast():
    comm.Bcast(one)

def barrier():
    comm.Barrier()

def iallreduce():
    comm.Iallreduce(one, sum_).Wait()

def seconds(pattern, turns):
    comm.Barrier()
    began = time.perf_counter()
    for _ in range(turns):
        pattern()
    return comm.allreduce(time.perf_counter() - began, MPI.MAX) / turns

times = {}
for name in sys.argv[1:]:
    turns = int(0.02 / seconds(globals()[name], 200)) + 1
    times[name] = seconds(globals()[name], int(0.3 / seconds(globals()[name], turns)) + 1)
if rank == 0:
    print(json.dumps(times))
"""
PATTERNS = [
    *("ping_pong", "objects", "stream", "window", "exchange_8k", "exchange_1m", "halo_columns"),
    *("allreduce", "bcast", "barrier", "iallreduce"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", action="append", choices=PATTERNS)
    parser.add_argument("--baseline", metavar="TAGWIRE")
    parser.add_argument("flags", nargs="*")
    options = parser.parse_args()
    run, patterns = [sys.executable, "-m", "tagwire_cli", "run"], options.only or PATTERNS
    ways = {"plain": run, "--profile": [*run, "--profile"], "--check": [*run, "--check"]}
    if options.baseline:
        ways["baseline"] = [options.baseline, "run"]

    times: dict[str, list[dict[str, float]]] = {way: [] for way in ways}
    with tempfile.TemporaryDirectory() as folder:
        (program := Path(folder, "patterns.py")).write_text(PROGRAM)
        for _ in range(options.rounds):
            for way, command in ways.items():
                job = subprocess.run([*command, "-n", "2", *options.flags, program, *patterns], capture_output=True)
                assert job.returncode == 0, job.stderr.decode()
                times[way].append(json.loads(job.stdout))

    print(f"{'':14}{'plain':>10}", *(f"{way:>10}" for way in list(ways)[1:]))
    for name in patterns:
        plain = [each[name] for each in times["plain"]]
        ratios = [
            statistics.median(each[name] / own for each, own in zip(times[way], plain, strict=True))
            for way in list(ways)[1:]
        ]
        print(f"{name:14}{statistics.median(plain) * 1e6:7.2f} us", *(f"{ratio:10.2f}" for ratio in ratios))


if __name__ == "__main__":
    main()
