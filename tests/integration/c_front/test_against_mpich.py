"""The C interface, against real MPICH: its symbols, its prototypes, and the results of the same programs."""

import re
import subprocess
from pathlib import Path

import pytest

from support.processes import Process
from tagwire._libmpi import loading, table, targets
from tagwire._libmpi.parameters import Prototype

pytestmark = pytest.mark.timeout(600)  # They may have to install MPICH.

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.c"))
RUN = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).run()"
SUPPORTED = {name: kinds for name, (kinds, target) in table.entries().items() if target}


def symbols(library):
    listed = subprocess.run(["nm", "--dynamic", "--defined-only", library], capture_output=True, text=True, check=True)
    return {line.split()[-1] for line in listed.stdout.splitlines() if "MPI" in line}


def test_every_symbol_of_mpichs_is_there(mpich):
    theirs = symbols(mpich / "lib/libmpi.so.12")
    assert len(theirs) > 1400
    assert theirs - symbols(loading.PATH) == set()


def test_every_row_has_a_target_and_as_many_parameters_as_its_prototype(mpich):
    header = (mpich / "include/mpi_proto.h").read_text()
    declared = dict(re.findall(r"^\w+ (MPIX?_\w+)\((.*?)\)\s*(?:MPICH_|;)", header, re.MULTILINE | re.DOTALL))
    lengths = {name: 0 if given == "void" else given.count(",") + 1 for name, given in declared.items()}
    lengths["MPI_Pcontrol"] = 1  # The rest are for a profiling tool.
    ours = {name: Prototype(kinds, name.endswith("_c")).words for name, kinds in SUPPORTED.items() if name in lengths}
    assert len(ours) > 640
    assert ours == {name: lengths[name] for name in ours}
    assert max(ours.values()) == 13
    assert all(callable(targets.plan_for(name).function) for name in table.entries())


@pytest.mark.parametrize("flags", [[], ["-DLARGE"]], ids=["int", "large"])
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_results_are_those_of_mpich(run_job, compile_c, mpich, tmp_path, program, flags):
    library = compile_c(program, *flags)

    def results(name, run):
        (folder := tmp_path / name).mkdir()
        run(folder)
        return [(folder / f"rank{rank}.txt").read_text().splitlines() for rank in range(3)]

    def on_mpich(folder):
        with Process([mpich / "bin/mpiexec", "-n", 3, mpich / "bin/python", "-c", RUN, library], cwd=folder) as process:
            process.wait(300).check()

    theirs = results("mpich", on_mpich)
    assert len(theirs[0]) > 25
    for transport in "auto", "zmq":
        assert results(transport, lambda at: run_job(RUN, 3, args=[library], cwd=at, transport=transport)) == theirs  # noqa: B023
