"""Two MPIs never mix in silence, and a job that loads no library pays for none."""

import sys

import pytest

from conformance import oracle
from support.processes import Process, tagwire
from tagwire._libmpi import loading

pytestmark = pytest.mark.timeout(600)  # They may have to install MPICH and Open MPI.

LIBRARY = "int MPI_Initialized(int *); int ask(void) { int flag; return MPI_Initialized(&flag), flag; }"
PROGRAM = "int MPI_Init(int *, char ***); int main(void) { return MPI_Init(0, 0); }"
ASK = """
    import ctypes, sys
    from mpi4py import MPI
    try:
        print(ctypes.CDLL(sys.argv[1]).ask())
    except (ImportError, OSError):
        print("running alone")
"""


@pytest.fixture
def for_open_mpi(compile_c):
    folder = oracle.home() / "lib"
    return compile_c(LIBRARY, link=["-shared", "-fPIC", folder / "libmpi.so.40", f"-Wl,-rpath,{folder}"])


def test_a_library_for_open_mpi_is_refused_with_the_way_out(run_job, for_open_mpi):
    result = run_job(ASK, args=[for_open_mpi], check=False).check(1)
    assert not result.stdout
    assert all(text in result.stderr for text in (str(for_open_mpi), "libmpi.so.40", "Open MPI", "MPICH build"))


def test_it_may_be_allowed_to_work_within_its_process(run_job, for_open_mpi):
    assert run_job(ASK, args=[for_open_mpi], env={"TAGWIRE_ALLOW_OTHER_MPI": 1}).lines == ["0", "0"]


def test_an_mpich_that_was_loaded_first_is_refused(run_job, compile_c, mpich):
    result = run_job(ASK, args=[compile_c(LIBRARY)], env={"LD_PRELOAD": mpich / "lib/libmpi.so.12"}, check=False)
    assert "loaded before tagwire's" in result.check(1).stderr


def test_a_library_with_stand_ins_for_mpi_keeps_them(run_job, compile_c):
    source = f"{LIBRARY} int MPI_Initialized(int *flag) {{ return *flag = 5, 0; }}"
    assert run_job(ASK, 1, args=[compile_c(source, link=["-shared", "-fPIC"])]).lines == ["5"]


@pytest.mark.parametrize("wrapper", [[], ["env", "A=1"]])
def test_a_compiled_program_is_refused_before_it_starts(compile_c, wrapper):
    result = tagwire("run", "-n", 2, *wrapper, compile_c(PROGRAM, name="solver", link=["-lmpi"]))
    assert result.status != 0
    assert result.stderr.count("solver is a compiled program that uses libmpi.so.12") == 1


def test_our_library_says_so_in_a_program_without_python(compile_c):
    with Process([compile_c(PROGRAM, name="solver", link=["-lmpi"])], env={"LD_PRELOAD": loading.PATH}) as process:
        assert "MPI_Init was called in a process that is not a Python rank" in process.wait().check(1).stderr


def test_outside_a_job_the_alias_brings_the_library_too(compile_c):
    program = "from tagwire.mpi import _alias; _alias.install()\n" + ASK.replace("\n    ", "\n")
    with Process([sys.executable, "-c", program, compile_c(LIBRARY)]) as process:
        assert process.wait().check().lines == ["1"]


def test_a_job_without_such_a_library_loads_nothing_of_the_front(run_job):
    program = """
        import ctypes, sys, numpy.linalg, numpy.random
        from mpi4py import MPI
        MPI.COMM_WORLD.Barrier()
        print([name for name in sys.modules if "_libmpi" in name], "libmpi" in open("/proc/self/maps").read())
    """
    assert run_job(program).lines == ["[] False"] * 2


def test_a_library_that_cannot_load_fails_as_it_would_anywhere(run_job, tmp_path):
    (tmp_path / "broken.so").write_text("This is no library.")
    for program in "import broken", "import ctypes; ctypes.CDLL('./broken.so')":
        stderr = run_job(program, 1, cwd=tmp_path, env={"PYTHONPATH": tmp_path}, check=False).check(1).stderr
        assert "broken.so" in stderr
        assert "_tagwire" not in stderr
