"""How soon is a death known, and how long a silence is forgiven? All with the default failure timeout.

    sudo python benchmarks/chaos_timings.py [kill] [worker] [partition] [gil]

It needs root, iproute2 and nftables, and touches only network namespaces of its own.
"""

import argparse
import contextlib
import io
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.scripts import submit_script
from support.traffic import submit_program
from system.network.network import LINKS, why_unavailable
from system.network.testbed import Testbed

KILLS = 5
GIL_SECONDS = 60
VICTIM = """
    import os, signal, sys, time, tagwire
    comm = tagwire.world()
    comm.barrier()
    if comm.rank == 3:
        time.sleep(0.2)
        print(time.monotonic(), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    try:
        {call}
    except tagwire.PeerFailed:
        print(time.monotonic())
"""


def kill(testbed: Testbed) -> Iterator[str]:
    for call in ("comm.recv(3)", "comm.send(bytes(1 << 22), 3)", "comm.allreduce(1)"):
        delays = []
        for _ in range(KILLS):
            job = submit_script(testbed.client, VICTIM.format(call=call), 4, on_failure="continue")
            times = sorted(map(float, b"".join(chunk.data for chunk in testbed.client.follow(job)).split()))
            assert len(times) == 4, testbed.client.job(job)
            delays.append(1000 * (times[-1] - times[0]))
        figures = f"median {statistics.median(delays):.0f} ms, most {max(delays):.0f} ms"
        yield f"from SIGKILL to the last PeerFailed in {call}: {figures}"


def worker(testbed: Testbed) -> Iterator[str]:
    def failure(job: str) -> str:
        began = time.monotonic()
        reason = testbed.client.wait(job, 60).reason
        return f"the job failed after {time.monotonic() - began:.1f} s: {reason}"

    for links in (LINKS[:1], LINKS):
        traffic = testbed.traffic(4, "--pause", 0.1)
        with testbed.network.partition(testbed.network.hosts[1], links):
            yield f"{' and '.join(links)} links cut: {failure(traffic.id)}"
    traffic = testbed.traffic(4, "--pause", 0.1)
    testbed.workers[1].kill()
    yield f"worker killed: {failure(traffic.id)}"


def partition(testbed: Testbed) -> Iterator[str]:
    for seconds in (8.0, 9.0, 9.9):
        traffic = testbed.traffic(4, "--pause", 0.1)
        with testbed.network.partition(testbed.network.hosts[1]):
            time.sleep(seconds)
        time.sleep(4)
        if (job := testbed.client.job(traffic.id)).state == "running":
            job = traffic.finish()
        yield f"a partition of {seconds:g} s: the job {job.state}"


def gil(testbed: Testbed) -> Iterator[str]:
    job = testbed.client.wait(submit_program(testbed.client, "hold_gil.py", 3, GIL_SECONDS, transport="zmq"))
    yield f"a rank held the GIL for {GIL_SECONDS} s while two others waited for it: the job {job.state}"


def main() -> None:
    parts = {part.__name__: part for part in (kill, worker, partition, gil)}
    parser = argparse.ArgumentParser(description="Times the detection of failures.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)} (default: all)")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if why := why_unavailable():
        parser.error(why)
    for name in args.parts or parts:
        daemons_logs = contextlib.redirect_stdout(io.StringIO())
        with tempfile.TemporaryDirectory() as folder, daemons_logs, Testbed(folder) as testbed:
            testbed.start_workers({0: 2, 1: 2})
            for line in parts[name](testbed):
                print(line, file=sys.__stdout__, flush=True)


if __name__ == "__main__":
    main()
