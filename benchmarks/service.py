"""How quick and how frugal are the broker and its workers?

    python benchmarks/service.py [latency] [queue] [long_queue] [history] [output] [results] [sweep] [idle]

Each case starts a cluster of its own: a broker and two workers of two slots. With no argument, all of them
run. `output` and `results` need 7 GiB of room in the temporary folder.
"""

import argparse
import contextlib
import functools
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from tagwire_broker import Bundle, Client, JobSpec

TAGWIRE = str(Path(sys.executable).with_name("tagwire"))
PROGRAM = "import tagwire\ncomm = tagwire.world()\nprint(comm.rank, comm.allreduce(1))\n"
MIB = 1 << 20


@contextlib.contextmanager
def cluster(*broker_flags: str) -> Iterator[tuple[Client, dict[str, int]]]:
    """A client, and the daemons' process ids by name."""
    with contextlib.ExitStack() as stack:
        for name in [name for name in os.environ if name.startswith("TAGWIRE_")]:
            del os.environ[name]
        os.environ["TAGWIRE_HOME"] = stack.enter_context(tempfile.TemporaryDirectory())

        def start(*words: str) -> subprocess.Popen[bytes]:
            daemon = subprocess.Popen([TAGWIRE, *words], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            stack.enter_context(daemon)
            stack.callback(daemon.kill)
            return daemon

        broker = start("broker", "--port", "0", *broker_flags)
        assert broker.stdout is not None
        broker.stdout.readline()
        pids = {"broker": broker.pid} | {f"worker {n}": start("worker", "--slots", "2").pid for n in range(2)}
        client = stack.enter_context(Client(timeout=30))
        while len(client.workers()) < 2:
            time.sleep(0.05)
        yield client, pids


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / MIB


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def spread(seconds: list[float]) -> str:
    return f"median {statistics.median(seconds):.3f} s, {min(seconds):.3f} to {max(seconds):.3f} s, {len(seconds)} runs"


def seconds_to_first_line(*words: str) -> float:
    started = time.perf_counter()
    with subprocess.Popen([TAGWIRE, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as command:
        assert command.stdout is not None
        first = command.stdout.readline()
        elapsed = time.perf_counter() - started
        _, errors = command.communicate()
    assert first and command.returncode == 0, errors.decode()
    return elapsed


def latency() -> None:
    """From starting `tagwire submit` to its first line, which four ranks print after an allreduce."""
    with cluster(), tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program.py")
        program.write_text(PROGRAM)
        times = [seconds_to_first_line("submit", "-n", "4", str(program)) for _ in range(16)]
    print("submit to first output, 4 ranks:", spread(times[1:]))


def queue(count: int = 1000) -> None:
    """Jobs pile up behind one that holds every slot, and then drain."""
    bundle = Bundle.of_files({"job.py": b"import sys; print(sys.argv[1])"})
    with cluster() as (client, pids):
        blocker = client.submit(JobSpec(ranks=4, command=["sleep", "3600"])).id
        started = time.perf_counter()
        jobs = [client.submit(JobSpec(ranks=1, command=["job.py", str(n)]), bundle).id for n in range(count)]
        assert client.cluster().jobs["queued"] == count
        print(f"{count} jobs queued in {time.perf_counter() - started:.1f} s")
        memory = []
        started = time.perf_counter()
        client.cancel(blocker, force=True)
        for job in [*jobs[:: count // 5], jobs[-1]]:
            client.wait(job)
            memory.append(resident_mib(pids["broker"]))
        elapsed = time.perf_counter() - started
        right = sum(
            [chunk.data for chunk in client.follow(job)] == [b"%d\n" % n] and client.job(job).state == "succeeded"
            for n, job in enumerate(jobs)
        )
    print(f"drained in {elapsed:.1f} s; {right} of {count} succeeded with the right output")
    print("the broker's memory as they drain, MiB:", *(f"{each:.1f}" for each in memory))


def long_queue(count: int = 20_000) -> None:
    """The cost of a submission and of a page, as jobs pile up behind one that holds every slot."""
    with cluster() as (client, _):
        client.submit(JobSpec(ranks=4, command=["sleep", "3600"]))
        for queued in range(count // 4, count + 1, count // 4):
            started = time.perf_counter()
            for number in range(count // 4):
                client.submit(JobSpec(ranks=1 + number % 8, command=["true"]))
            submitted = time.perf_counter()
            subprocess.run([TAGWIRE, "jobs", "--all"], check=True, capture_output=True)
            each, listing = (submitted - started) / (count // 4), time.perf_counter() - submitted
            print(f"{queued} queued: {1e3 * each:.2f} ms a submission; `tagwire jobs --all` takes {listing:.2f} s")


@contextlib.contextmanager
def watching(client: Client, broker: int, what: str) -> Iterator[None]:
    """Asks the broker a question every 10 ms, and prints its slowest answer and its largest size."""
    waits, sizes, over = [], [], threading.Event()

    def ask() -> None:
        while not over.wait(0.01):
            asked = time.perf_counter()
            client.workers()
            waits.append(time.perf_counter() - asked)
            sizes.append(resident_mib(broker))

    started = time.perf_counter()
    asker = threading.Thread(target=ask)
    asker.start()
    try:
        yield
    finally:
        over.set()
        asker.join()
    elapsed = time.perf_counter() - started
    print(f"{what}: {elapsed:.1f} s; slowest answer {max(waits):.3f} s; the broker has {max(sizes):.1f} MiB at most")


def output(mebibytes: int = 4096) -> None:
    """A job prints as much as is kept by default. It is read whole, and then pruned to make way for another."""
    program = f"import os\nfor _ in range({mebibytes // 2}): os.write(1, (b'x' * 127 + b'\\n') * 8192)"
    with cluster("--keep-jobs", "1") as (client, pids):
        print(f"at first, the broker has {resident_mib(pids['broker']):.1f} MiB")
        with watching(client, pids["broker"], f"storing {mebibytes} MiB"):
            job = client.wait(client.submit(JobSpec(ranks=2, command=[sys.executable, "-c", program])).id)
        with watching(client, pids["broker"], "reading it"):
            counted = subprocess.check_output(["sh", "-c", '"$0" logs "$1" | wc -c', TAGWIRE, job.id])
        assert (job.state, job.dropped_bytes, int(counted)) == ("succeeded", 0, mebibytes * MIB)
        with watching(client, pids["broker"], "pruning it"):
            client.submit(JobSpec(ranks=1, command=["true"]))
            while Path(os.environ["TAGWIRE_HOME"], "jobs.db").stat().st_size > 32 * MIB:
                time.sleep(0.1)


def peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def results(mebibytes: int = 2048, small_files: int = 20_000) -> None:
    """A job writes one large file, and another writes many small ones. They are stored, fetched and deleted."""
    programs = {
        f"a file of {mebibytes} MiB": f"with open('f', 'wb') as f: f.writelines([os.urandom(1 << 20)] * {mebibytes})",
        f"{small_files} files": f"for n in range({small_files}): open(str(n), 'wb').write(os.urandom(1000))",
    }
    for what, program in programs.items():
        with cluster() as (client, pids), tempfile.TemporaryDirectory() as folder:
            before = {name: peak_mib(pid) for name, pid in pids.items()}
            bundle = Bundle.of_files({"job.py": f"import os\n{program}"})
            job = client.wait(client.submit(JobSpec(ranks=1, command=["job.py"]), bundle), results=False)
            with watching(client, pids["broker"], f"storing {what}"):
                job = client.wait(job)
            with watching(client, pids["broker"], "fetching"):
                subprocess.run([TAGWIRE, "fetch", job.id, "--to", folder], check=True, capture_output=True)
            assert sum(path.stat().st_size for path in Path(folder).iterdir()) == job.results.nbytes > 0
            with watching(client, pids["broker"], "deleting"):
                client.delete(job)
                while Path(os.environ["TAGWIRE_HOME"], "jobs.db").stat().st_size > 4 * MIB:
                    time.sleep(0.1)
            print("peak MiB:", *(f"{name} {before[name]:.0f} to {peak_mib(pid):.0f};" for name, pid in pids.items()))


def sweep(count: int = 100) -> None:
    """Submissions from a git repository to an idle cluster, which starts to run them meanwhile."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        subprocess.run(["git", "init", "--quiet"], check=True)
        Path("helper.py").write_text("")
        Path("job.py").write_text("import helper, sys; open('out', 'w').write(sys.argv[1])")
        ways = {"one bundle": functools.cache(Bundle.of_program), "a bundle each": Bundle.of_program}
        for way, bundle_of in ways.items():
            times = []
            for _ in range(5):
                with cluster() as (client, _):
                    started = time.perf_counter()
                    specs = (JobSpec(ranks=1, command=["job.py", str(n)]) for n in range(count))
                    jobs = [client.submit(spec, bundle_of("job.py")) for spec in specs]
                    times.append(time.perf_counter() - started)
                    assert all(client.wait(job).results.files == 1 for job in jobs)
            print(f"submitting {count} jobs, {way}:", spread(times))


def history(count: int = 10_000) -> None:
    """The history is of jobs that were cancelled in the queue, which is quicker to make."""
    with cluster() as (client, pids):
        memory = []
        for number in range(1, count + 1):
            client.cancel(client.submit(JobSpec(ranks=5, command=["program.py", str(number)])).id)
            if number % (count // 5) == 0:
                memory.append(resident_mib(pids["broker"]))
        assert client.cluster().jobs["cancelled"] == count
        for words in (["jobs"], ["jobs", "--search", "1234"], ["jobs", "--json"], ["jobs", "--all"]):
            times = []
            for _ in range(7):
                started = time.perf_counter()
                subprocess.run([TAGWIRE, *words], check=True, capture_output=True)
                times.append(time.perf_counter() - started)
            print(f"`tagwire {' '.join(words)}` with {count} in the history:", spread(times))
    print("the broker's memory as the history grows, MiB:", *(f"{each:.1f}" for each in memory))


def idle(seconds: float = 15.0) -> None:
    with cluster() as (client, pids):
        client.wait(client.submit(JobSpec(ranks=4, command=["true"])).id)
        time.sleep(2)
        before = {name: cpu_seconds(pid) for name, pid in pids.items()}
        time.sleep(seconds)
        for name, pid in pids.items():
            print(f"idle {name}: {100 * (cpu_seconds(pid) - before[name]) / seconds:.2f}% of a core")


def main() -> None:
    cases = {case.__name__: case for case in (latency, queue, long_queue, history, output, results, sweep, idle)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    chosen = parser.parse_args().cases or list(cases)
    if unknown := set(chosen) - cases.keys():
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    for name in chosen:
        cases[name]()


if __name__ == "__main__":
    main()
