"""Submits a program's text through the typed client, which is much quicker than starting the command line."""

from textwrap import dedent

from support.processes import wait_until
from tagwire_broker import Bundle, JobOptions, JobSpec

FOREVER = "import time; print('started', flush=True); time.sleep(600)"
GATED = """
    import os, sys, time
    print("ready", os.getpid())
    while not os.path.exists(sys.argv[1]):
        time.sleep(0.01)
    print("through")
"""
STUBBORN = """
    import signal, time
    for number in (signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, lambda number, _: print("got", signal.Signals(number).name))
    print("ready")
    time.sleep(600)
"""


def submit_script(client, source, ranks=1, name="script", args=(), **options):
    spec = JobSpec(ranks=ranks, command=["script.py", *map(str, args)], name=name, options=JobOptions(**options))
    return client.submit(spec, Bundle.of_files({"script.py": dedent(source).encode()})).id


def output_of(client, job, rank=None):
    """Waits for the job's end."""
    return b"".join(chunk.data for chunk in client.follow(job, rank))


def await_output(client, job, text, count=1):
    output, after = bytearray(), 0

    def logged():
        nonlocal after
        page = client.logs(job, after=after)
        after = page.next
        output.extend(b"".join(chunk.data for chunk in page.chunks))
        return output.count(text.encode()) >= count

    wait_until(logged, lambda: f"{text!r} from {client.job(job)}")


def running_job(cluster):
    return cluster.json("jobs", "--state", "running")[0]["id"]
