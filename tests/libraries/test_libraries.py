"""conda-forge's MPICH builds of real libraries, against the same programs on that MPICH.

These run in an environment that has them, which `.ci/pythons libraries` makes.
"""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from support.processes import Process

PROGRAMS = Path(__file__).with_name("programs")
MPIEXEC = Path(sys.executable).with_name("mpiexec.hydra")
ENVIRONMENT = {"OMP_NUM_THREADS": 1, "PYTHONDONTWRITEBYTECODE": 1}

pytestmark = pytest.mark.timeout(900)


def flattened(value):
    return [leaf for item in value for leaf in flattened(item)] if isinstance(value, list) else [value]


def results_in(folder):
    return [[json.loads(line) for line in (folder / f"rank{rank}.jsonl").read_text().splitlines()] for rank in range(3)]


@pytest.fixture(
    scope="module", params=sorted({*PROGRAMS.glob("*.py")} - {PROGRAMS / "results.py"}), ids=lambda each: each.stem
)
def on_mpich(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mpich")
    with Process([MPIEXEC, "-n", 3, sys.executable, request.param], cwd=folder, env=ENVIRONMENT) as process:
        process.wait(600).check()
    return request.param, results_in(folder)


@pytest.mark.parametrize("transport", ["auto", "zmq"])
def test_results_are_those_on_mpich(run_job, on_mpich, tmp_path, transport):
    """Sums may be taken in another order, so real numbers need agree only to nine digits."""
    program, theirs = on_mpich
    assert run_job(program, 3, cwd=tmp_path, env=ENVIRONMENT, transport=transport, timeout=600).stderr == ""
    ours, theirs = flattened(results_in(tmp_path)), flattened(theirs)
    assert len(ours) > 10
    assert ours == [pytest.approx(each, rel=1e-9, abs=1e-12) if isinstance(each, float) else each for each in theirs]


def test_a_rank_that_skips_a_collective_call_of_h5py_is_named_with_its_line(run_job, tmp_path):
    program = """\
        import h5py
        from mpi4py import MPI
        with h5py.File("data.h5", "w", driver="mpio", comm=MPI.COMM_WORLD) as file:
            data = file.create_dataset("data", (3,), "f8")
            if MPI.COMM_WORLD.rank != 1:
                with data.collective:
                    data[MPI.COMM_WORLD.rank] = 1.0
            MPI.COMM_WORLD.Barrier()
    """
    summary = run_job(program, 3, cwd=tmp_path, check=False).check(123).stderr.partition("\n\n")[0]
    assert "rank 1 skipped it" in summary
    assert re.search(r"rank 1 is in Barrier .* at program.py:8\n", summary)
    assert re.search(r"ranks 0 and 2 are in .* at program.py:7\n", summary)


def test_a_deadlock_in_petsc_is_proven_although_it_handles_signals(run_job):
    program = """\
        from petsc4py import PETSc
        vector = PETSc.Vec().createMPI(9)
        vector.dot(vector) if vector.comm.rank else vector.comm.barrier()
    """
    assert "program.py:3" in run_job(program, 3, check=False).check(123).stderr


def test_what_a_program_leaves_open_is_closed_as_it_exits(run_job, tmp_path):
    program = """
        import sys, petsc4py
        petsc4py.init(["program", "-log_view"])
        import h5py
        from mpi4py import MPI
        from petsc4py import PETSc
        sys.kept = file = h5py.File("data.h5", "w", driver="mpio", comm=MPI.COMM_WORLD)
        file.create_dataset("ranks", (3,), "i8")[MPI.COMM_WORLD.rank] = MPI.COMM_WORLD.rank + 1
        (vector := PETSc.Vec().createMPI(9)).dot(vector)
    """
    result = run_job(program, 3, cwd=tmp_path)
    assert ("with 3 process" in result.stdout, "VecDot" in result.stdout, result.stderr) == (True, True, "")
    assert run_job("import h5py; print(h5py.File('data.h5')['ranks'][:])", 1, cwd=tmp_path).lines == [
        str(np.arange(1, 4))
    ]


def test_a_rank_that_fails_among_petscs_objects_reports_only_its_own_error(run_job):
    program = """
        from petsc4py import PETSc
        vector = PETSc.Vec().createMPI(9)
        1 / (vector.comm.rank - 1)
        vector.dot(vector)
    """
    stderr = run_job(program, 3, check=False).check(1).stderr
    assert "rank 1 failed" in stderr
    assert stderr.rstrip().endswith("ZeroDivisionError: division by zero")


def test_an_open_file_is_closed_although_hdf5_started_before_mpi(run_job, tmp_path):
    program = """
        import h5py
        from mpi4py import MPI
        file = h5py.File("data.h5", "w", driver="mpio", comm=MPI.COMM_WORLD)
        ranks = file.create_dataset("ranks", (3,), "i8")
        ranks[MPI.COMM_WORLD.rank] = MPI.COMM_WORLD.rank + 1
    """
    run_job(program, 3, cwd=tmp_path)
    assert run_job("import h5py; print(h5py.File('data.h5')['ranks'][:])", 1, cwd=tmp_path).lines == ["[1 2 3]"]


@pytest.mark.parametrize(
    "keep",
    [
        "logging.root.addHandler(handler := logging.NullHandler()); handler.writer = writer",
        "signal.signal(signal.SIGUSR1, functools.partial(print, writer))",
        "sys.excepthook = (lambda kept: lambda *_: kept)(writer)",
        "sys.kept = [writer]",
    ],
    ids=["logger", "signal", "hook", "sys"],
)
def test_an_object_that_python_itself_holds_is_freed_in_time(run_job, tmp_path, keep):
    program = f"""
        import functools, logging, signal, sys
        from mpi4py import MPI
        from dolfinx import io, mesh
        writer = io.VTXWriter(MPI.COMM_WORLD, "mesh.bp", mesh.create_unit_square(MPI.COMM_WORLD, 4, 4))
        writer.write(0.0)
        {keep}
    """
    assert run_job(program, 3, cwd=tmp_path).stderr == ""
