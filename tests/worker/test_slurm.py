"""`tagwire join` under a real Slurm of one node, on loopback."""

import contextlib
import getpass
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from support.jobs import write_program
from support.processes import TAGWIRE, Process, free_port, wait_until

SEARCH = os.pathsep.join([str(Path(TAGWIRE).parent), os.environ["PATH"], "/usr/sbin"])
EXAMPLE = Path(__file__).parents[2] / "deploy/slurm/own-broker.sbatch"
PROGRAM = """
    import os, tagwire
    comm = tagwire.world()
    print("rank", comm.rank, "task", os.environ["SLURM_PROCID"], "sum", comm.allreduce(comm.rank))
"""
EXPECTED = [f"rank {rank} task {rank // 2} sum 6" for rank in range(4)]

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not all(shutil.which(name, path=SEARCH) for name in ("slurmd", "slurmctld", "srun", "munged")),
    reason="needs root, and Debian's slurmctld, slurmd, slurm-client and munge",
)


def configuration(folder):
    return f"""
        ClusterName=test
        SlurmctldHost={os.uname().nodename.partition(".")[0]}(127.0.0.1)
        SlurmctldPort={free_port()}
        SlurmdPort={free_port()}
        CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
        SlurmUser={getpass.getuser()}
        AuthInfo=socket={folder}/munge.socket
        StateSaveLocation={folder}/state
        SlurmdSpoolDir={folder}/spool
        SlurmctldPidFile={folder}/slurmctld.pid
        SlurmdPidFile={folder}/slurmd.pid
        ProctrackType=proctrack/linuxproc
        TaskPlugin=task/none
        MpiDefault=none
        MailProg=/bin/true
        SelectType=select/cons_tres
        SelectTypeParameters=CR_CPU
        SlurmdParameters=config_overrides
        SchedulerParameters=batch_sched_delay=0
        ReturnToService=2
        NodeName=node NodeAddr=127.0.0.1 NodeHostname=localhost CPUs=4 State=UNKNOWN
        PartitionName=all Nodes=node Default=YES State=UP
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
        start("slurmd", "-D", "-N", "node")
        wait_until(lambda: Process(["sinfo", "-h", "-o", "%t"], env=env).wait().lines == ["idle"], "an idle node", 30)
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
    argv = ["sbatch", "--wait", "--cpus-per-task", 2, "-o", "out", EXAMPLE, write_program(tmp_path, PROGRAM)]
    with Process(argv, env=slurm, cwd=tmp_path) as sbatch:
        status = sbatch.wait().status
    output = (tmp_path / "out").read_text()
    assert (status, sorted(line for line in output.splitlines() if line.startswith("rank "))) == (0, EXPECTED), output
