"""`tagwire-mpiexec`."""

import shlex
import sys

import pytest

from support.processes import Process
from tagwire_cli.mpiexec import UsageError, parse
from tagwire_common.spec import Program, RunOptions
from tagwire_common.system.cpus import usable_cores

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
    assert spec.options == RunOptions(env={"A": "b=c"})


@pytest.mark.parametrize(
    ("line", "contents", "ranks"),
    [
        ("", "", usable_cores()),
        ("-host localhost", "", 1),
        ("-H localhost:5", "", 5),
        ("--host localhost,localhost,127.0.0.1:3", "", 5),
        ("-host localhost:5 -n 3", "", 3),
        ("-hostfile FILE", "\ufeff# ours\r\n\r\nlocalhost slots=5 max-slots=9 # all\r\n", 5),
        ("-f FILE", "localhost:3\nlocalhost:2", 5),
        ("-machinefile FILE", "localhost\n" * 5, 5),
        ("-machinefile FILE", "localhost\n", usable_cores()),
        ("-hostfile FILE --map-by slot:PE=2", "localhost slots = 10", 5),
        ("--npernode 5", "", 5),
        ("-ppn 5 -n 7", "", 7),
        ("--pernode", "", 1),
        ("--map-by ppr:5:node:PE=2", "", 5),
        ("--ppr 5:node", "", 5),
        ("--mca rmaps_ppr_n_pernode 5", "", 5),
        ("--mca rmaps_base_mapping_policy ppr:5:node", "", 5),
        ("--map-by ppr:3:hwthread", "", 3 * usable_cores()),
        ("--rankfile FILE", "rank 0=localhost slot=0\nrank 1=+n0 slot=0\nrank 2=localhost slot=0", 3),
        ("--app FILE", "-n 2 b.py 'x y'\r\n# and\r\n-np 3\r\n", 5),
    ],
)
def test_flags_that_set_the_number_of_ranks(tmp_path, line, contents, ranks):
    (tmp_path / "file").write_bytes(contents.encode())
    assert parse([*line.replace("FILE", str(tmp_path / "file")).split(), "a.py"]).size == ranks


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("--with-ft ulfm", {"on_failure": "continue"}),
        ("--with-ft no", {}),
        ("-disable-auto-cleanup", {"on_failure": "continue"}),
        ("--runtime-options recoverable,timeout=9", {"on_failure": "continue", "timeout": 9}),
        ("--mca orte_abort_on_non_zero_status 0", {"on_failure": "continue"}),
        ("--mca mca_base_env_list A=1;B=2", {"env": {"A": "1", "B": "2"}}),
        ("--stdin none", {"stdin": None}),
        ("-s 1", {"stdin": 1}),
        ("--bind-to core:overload-allowed", {"bind_to": "core"}),
        ("--bind-to socket", {}),
        ("--map-by node:PE=4", {"cpus_per_rank": 4}),
        ("--output TAG", {"tag_output": True}),
        ("--timeout 5m --grace 0", {"timeout": 300, "grace": 0}),
    ],
)
def test_flags_that_map_to_job_options(line, options):
    assert parse([*line.split(), "-n", "2", "a.py"]).options == RunOptions(**options)


def test_output_patterns(tmp_path):
    script = "echo out $TAGWIRE_RANK; echo err >&2"
    result = mpiexec("-n", 2, "-outfile-pattern", tmp_path / "%r.log", "-prepend-pattern", "<%r> ", "sh", "-c", script)
    assert (result.check().stdout, sorted(result.stderr.splitlines())) == ("", ["<0> err", "<1> err"])
    assert [(tmp_path / f"{rank}.log").read_text() for rank in range(2)] == ["<0> out 0\n", "<1> out 1\n"]
    merged = mpiexec("-n", 1, "--merge-stderr-to-stdout", "--output-filename", tmp_path / "all", "sh", "-c", script)
    assert sorted(merged.check().lines) == ["err", "out 0"]
    assert sorted((tmp_path / "all/rank-0.stdout").read_text().splitlines()) == ["err", "out 0"]


def test_each_program_keeps_its_own_value_of_a_variable():
    show = ["sh", "-c", "echo $TAGWIRE_RANK $A $B"]
    result = mpiexec("-n", 1, "-x", "A=0", "-x", "B=b", *show, ":", "-n", 1, "-x", "A=1", *show)
    assert sorted(result.check().lines) == ["0 0 b", "1 1 b"]


@pytest.mark.parametrize("variable", ["HYDRA_HOST_FILE", "OMPI_MCA_orte_default_hostfile"])
def test_a_host_file_that_a_variable_names(tmp_path, monkeypatch, variable):
    (tmp_path / "hosts").write_text("localhost:5")
    monkeypatch.setenv(variable, str(tmp_path / "hosts"))
    assert [parse([*flags, "a.py"]).size for flags in ([], ["-n", "3"])] == [5, 3]


@pytest.mark.parametrize(
    ("flags", "seen"), [("-genvnone -x B", "None b"), ("-envlist A", "a None"), ("--unset-env A", "None b")]
)
def test_the_environment_can_be_narrowed(flags, seen):
    program = "import os; from mpi4py import MPI; print(os.getenv('A'), os.getenv('B'), MPI.COMM_WORLD.size)"
    command = [sys.executable, "-m", "tagwire_cli.mpiexec", "-n", 2, *flags.split(), sys.executable, "-c", program]
    assert Process(command, env={"A": "a", "B": "b"}).wait().check().lines == [f"{seen} 2"] * 2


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
        ("-host localhost:many a.py", "slots of localhost"),
        ("--map-by ppr:2 a.py", "ppr:N:node"),
        ("--map-by ppr:2:rack a.py", "'rack' is not"),
        ("--stdin all a.py", "one rank at most"),
        ("-n 2 --stdin 2 a.py", "no rank 2"),
        ("--xterm 0 a.py", "no equal"),
        ("--cpu-set 9999 a.py", "takes CPUs from 0"),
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
