"""`tagwire-mpiexec`."""

import os
import shlex
import sys

import pytest

from support.processes import Process
from tagwire_cli.mpiexec import UsageError, parse
from tagwire_worker.spec import JobOptions, Program

REPORT = """
import os
from mpi4py import MPI
world = MPI.COMM_WORLD
print(world.rank, world.allreduce(1), world.Get_attr(MPI.APPNUM), os.getenv("ALL"), os.getenv("ONE"), os.getcwd())
"""


def mpiexec(*args):
    return Process([sys.executable, "-m", "tagwire_cli.mpiexec", *args]).wait()


@pytest.mark.parametrize(
    "options",
    [
        "-n 3 -x A=b=c",
        "-np 3 -genv A b=c -x PATH",
        "--np=3 -genv A=b=c --",
        "--oversubscribe --allow-run-as-root --bind-to none --map-by=slot --mca btl self,tcp -c 3 -x A=b=c",
        "-launcher fork -hosts localhost:2,127.0.0.1 -ppn 3 -x A=b=c",
    ],
)
def test_dialects(options):
    spec = parse([*options.split(), "python", "-m", "tool", "-n", "9"])
    assert spec.programs == [Program(["python", "-m", "tool", "-n", "9"], 3)]
    assert spec.options == JobOptions(env={"A": "b=c"})


def test_a_host_file_may_name_this_machine(tmp_path):
    (tmp_path / "hosts").write_text("\ufeff# ours\r\n\r\nlocalhost slots=4\r\n")
    assert parse(["-hostfile", str(tmp_path / "hosts"), "a.py"]).size == len(os.sched_getaffinity(0))


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("", "no program"),
        ("-n 2 a.py :", "no program"),
        ("-n", "lacks its value"),
        ("-n 0 a.py", "from 1 to"),
        ("-n a.py", "from 1 to"),
        ("--timeout soon a.py", "seconds"),
        ("--frobnicate a.py", "unknown option --frobnicate"),
        ("-wdir /no/such/folder a.py", "not a folder"),
        ("-host localhost,elsewhere.invalid a.py", "elsewhere.invalid is not this machine"),
        ("-f /no/such/file a.py", "cannot read"),
    ],
)
def test_bad_usage(line, problem):
    with pytest.raises(UsageError, match=problem):
        parse(shlex.split(line))


def test_several_programs_share_one_world(tmp_path):
    program = [sys.executable, "-c", REPORT]
    result = mpiexec(
        "-n", 2, "-x", "ALL=x", "-wdir", "/", *program, ":", "-env", "ONE", "y", "-wdir", tmp_path, *program
    )
    assert sorted(result.check().lines) == ["0 3 0 x None /", "1 3 0 x None /", f"2 3 1 x y {tmp_path}"]


def test_exit_statuses():
    assert mpiexec("-n", 2, "sh", "-c", "exit 7").status == 7
    refused = mpiexec("-n", 0, "true")
    assert refused.status == 2 and len(refused.stderr.splitlines()) == 1


def test_install_puts_both_names_on_the_path(tmp_path):
    folder = tmp_path / "my bin"
    mpiexec("--install", folder).check()
    export = mpiexec("--install", folder).check().stdout
    result = Process(["sh", "-c", f"{export}mpiexec -n 2 echo one && mpirun -np 1 echo two"]).wait()
    assert result.lines == ["one", "one", "two"]


def test_install_leaves_another_mpi_alone(tmp_path):
    (tmp_path / "mpirun").write_text("theirs")
    assert mpiexec("--install", tmp_path).status == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]
