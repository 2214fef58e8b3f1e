"""`tagwire join` under a real Slurm of four nodes, all on this machine."""

import contextlib
import getpass
import os
import pty
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from support.cluster import Cluster
from support.jobs import write_program
from support.paths import ROOT
from support.processes import TAGWIRE, Process, free_port, process_state, wait_until

SEARCH = os.pathsep.join([str(Path(TAGWIRE).parent), os.environ["PATH"], "/usr/sbin"])
EXAMPLE = ROOT / "deploy/slurm/own-broker.sbatch"
PROGRAM = """
    import os, tagwire
    comm = tagwire.world()
    print("rank", comm.rank, "task", os.environ["SLURM_PROCID"], "sum", comm.allreduce(comm.rank))
"""
NODES = [f"node{number}" for number in range(4)]
EXPECTED = [f"rank {rank} task {rank // 2} sum 6" for rank in range(4)]

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not all(shutil.which(name, path=SEARCH) for name in ("slurmd", "slurmctld", "srun", "munged")),
    reason="needs root, and Debian's slurmctld, slurmd, slurm-client and munge",
)


def configuration(folder):
    node = "NodeName={} NodeAddr=127.0.0.1 NodeHostname=localhost Port={} CPUs=4 State=UNKNOWN"
    nodes = "\n".join(node.format(name, free_port()) for name in NODES)
    return f"""
        ClusterName=test
        SlurmctldHost={os.uname().nodename.partition(".")[0]}(127.0.0.1)
        SlurmctldPort={free_port()}
        CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
        SlurmUser={getpass.getuser()}
        AuthInfo=socket={folder}/munge.socket
        StateSaveLocation={folder}/state
        SlurmdSpoolDir={folder}/spool-%n
        SlurmctldPidFile={folder}/slurmctld.pid
        SlurmdPidFile={folder}/slurmd-%n.pid
        ProctrackType=proctrack/linuxproc
        TaskPlugin=task/none
        MpiDefault=none
        MailProg=/bin/true
        SelectType=select/cons_tres
        SelectTypeParameters=CR_CPU
        SlurmdParameters=config_overrides
        SchedulerParameters=batch_sched_delay=0
        ReturnToService=2
        LaunchParameters=use_interactive_step
        {nodes}
        PartitionName=all Nodes=ALL Default=YES State=UP
    """


@pytest.fixture(scope="module")
def slurm():
    """The environment in which Slurm's commands reach it."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))  # Socket paths must be short.
        folder.chmod(0o755)
        (folder / "slurm.conf").write_text(configuration(folder))
        (folder / "key").write_bytes(os.urandom(64))
        (folder / "key").chmod(0o600)
        env = {"SLURM_CONF": folder / "slurm.conf", "PATH": SEARCH}

        def start(*argv):
            daemon = stack.enter_context(Process(argv, env=env))
            stack.callback(lambda: (daemon.signal(signal.SIGTERM), print(daemon.wait())))

        files = [f"--{name}-file={folder}/{name}" for name in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists, "munged")
        start("slurmctld", "-D")
        for name in NODES:
            start("slurmd", "-D", "-N", name)
        wait_until(lambda: Process(["sinfo", "-h", "-o", "%t"], env=env).wait().lines == ["idle"], "idle nodes", 30)
        yield env


def test_srun(slurm, make_cluster):
    cluster = make_cluster(workers=0)
    argv = ["srun", "-n", 2, "tagwire", "join", "--local-ranks", 2, write_program(cluster.folder, PROGRAM)]
    with Process(argv, env=slurm | cluster.env) as srun:
        assert sorted(srun.wait().check().lines) == EXPECTED
    [job] = cluster.json("jobs")
    assert (job["state"], job["ranks"]) == ("succeeded", 4)


def test_plain_python_is_refused_as_a_task_but_not_in_the_batch_script(slurm, tmp_path):
    program = write_program(tmp_path, PROGRAM)
    script = f"{sys.executable} {program}; srun {sys.executable} {program}"
    with Process(["sbatch", "--wait", "-n", 2, "-o", "out", "--wrap", script], env=slurm, cwd=tmp_path) as sbatch:
        sbatch.wait().check(1)
    output = (tmp_path / "out").read_text()
    assert output.count("rank 0 task 0 sum 0") == 1
    assert output.count("Start it with `tagwire join") == 2


def test_the_sbatch_example(slurm, tmp_path):
    argv = ["sbatch", "--wait", "-n", 2, "-c", 2, "-o", "out", EXAMPLE, write_program(tmp_path, PROGRAM)]
    with Process(argv, env=slurm, cwd=tmp_path) as sbatch:
        status = sbatch.wait().status
    output = (tmp_path / "out").read_text()
    assert (status, sorted(line for line in output.splitlines() if line.startswith("rank "))) == (0, EXPECTED), output


def history(folder):
    """The jobs in the store that the example has left, and the first one's output."""
    [home] = folder.glob("tagwire-*")
    with Cluster(folder / "reader", 0, broker_args=["--store", home / "jobs.db"]) as reader:
        jobs = reader.json("jobs")
        return jobs, reader.cli("logs", jobs[0]["id"]).stdout


def test_the_documented_command_gets_four_nodes_and_keeps_its_history(slurm, tmp_path):
    program = write_program(tmp_path, "import os, tagwire; print(os.environ['SLURMD_NODENAME'], tagwire.world().size)")
    flags = ["--nodes", 4, "--ntasks-per-node", 1, "--cpus-per-task", 2]
    Process(["sbatch", "--wait", *flags, "-o", "out", EXAMPLE, program], env=slurm, cwd=tmp_path).wait().check()
    [job], output = history(tmp_path)
    assert job["state"] == "succeeded"
    assert sorted(output.splitlines()) == sorted(f"{name} 8" for name in NODES * 2)


HANDLES_SIGNALS = """
    import os, signal, sys, time, tagwire
    comm, seen = tagwire.world(), []
    for number in (signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, lambda number, _: (seen.append(number), print("got", signal.Signals(number).name)))
    print("ready", os.getpid())
    while not comm.allreduce(signal.SIGTERM in seen or os.path.exists("gate")):
        time.sleep(0.02)
    time.sleep(1.5)
    print("saved", comm.allreduce(1))
"""


class Batch:
    def __init__(self, env, folder, *arguments):
        self._env, self._output = env, folder / "out"
        self.id = self.slurm("sbatch", "--parsable", "-n", 2, "-o", "out", *arguments, cwd=folder).stdout.strip()

    @property
    def output(self):
        return self._output.read_text() if self._output.exists() else ""

    def slurm(self, *argv, **options):
        return Process(argv, env=self._env, **options).wait().check()

    def wait_for(self, text, count=2):
        wait_until(lambda: self.output.count(text) >= count, lambda: f"{text!r} in:\n{self.output}")

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure:
            self.slurm("scancel", "--signal", "KILL", "--full", self.id)
        wait_until(lambda: self.id not in self.slurm("squeue", "-h", "-o", "%i").lines, lambda: self.output)


def test_slurms_signals_reach_each_rank_once_and_scancel_leaves_the_grace(slurm, tmp_path):
    with Batch(slurm, tmp_path, EXAMPLE, write_program(tmp_path, HANDLES_SIGNALS)) as batch:
        batch.wait_for("ready")
        batch.slurm("scancel", "--signal", "USR1", batch.id)
        batch.wait_for("got SIGUSR1")
        batch.slurm("scancel", "--batch", "--signal", "USR1", batch.id)
        batch.wait_for("got SIGUSR1", 4)
        batch.slurm("scancel", batch.id)
    counts = [batch.output.count(text) for text in ("got SIGUSR1", "got SIGTERM", "saved 2")]
    assert counts == [4, 2, 2], batch.output
    assert history(tmp_path)[1].count("saved 2") == 2


def test_a_job_survives_suspension_for_longer_than_the_failure_timeout(slurm, make_cluster, tmp_path):
    cluster = make_cluster(0, broker_args=["--failure-timeout", 2])
    script = f"srun tagwire join {write_program(tmp_path, HANDLES_SIGNALS)}"
    with Batch(slurm | cluster.env, tmp_path, "--wrap", script) as batch:
        batch.wait_for("ready")
        pids = [int(line.split()[1]) for line in batch.output.splitlines() if line.startswith("ready")]
        batch.slurm("scontrol", "suspend", batch.id)
        wait_until(lambda: "suspended: 2" in cluster.json("jobs")[0]["reason"], "the broker to notice")
        cluster.start_worker().signal(signal.SIGSTOP)  # Its loss shows that the timeout has passed.
        wait_until(lambda: "lost" in [each["state"] for each in cluster.json("workers", "--all")], "that loss")
        assert [process_state(pid) for pid in pids] == ["T", "T"]
        (tmp_path / "gate").touch()
        batch.slurm("scontrol", "resume", batch.id)
    assert cluster.json("jobs")[0]["state"] == "succeeded", batch.output


@pytest.mark.parametrize("shell", [["salloc", "-n", 2], ["srun", "-n", 2, "--pty", "sh"]])
def test_in_an_interactive_shell_python_runs_alone_but_not_under_srun(slurm, tmp_path, shell):
    python = f"{sys.executable} {write_program(tmp_path, PROGRAM)}"
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    with Process(["setsid", "--ctty", *shell], env=slurm | {"SHELL": "/bin/sh"}, cwd=tmp_path, **streams) as session:
        os.write(keyboard, f"{python} > alone 2>&1; srun --overlap -n 2 {python} > tasks 2>&1; exit 0\n".encode())
        session.wait()
    os.close(keyboard)
    os.close(terminal)
    assert (tmp_path / "alone").read_text() == "rank 0 task 0 sum 0\n"
    assert (tmp_path / "tasks").read_text().count("Start it with `tagwire join") == 2


def test_unbound_tasks_get_the_threads_that_slurm_granted(slurm, make_cluster, tmp_path):
    cluster = make_cluster(0)
    argv = ["srun", "-n", 2, "-c", 1, "tagwire", "join", "sh", "-c", "echo $OMP_NUM_THREADS"]
    assert Process(argv, env=slurm | cluster.env | {"OMP_NUM_THREADS": None}).wait().check().lines == ["1", "1"]
