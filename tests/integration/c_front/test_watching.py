"""Diagnosis, checks, profiles and metrics cover calls from C, and cite the Python line above them."""

import pytest

from support.scraping import scrape_cluster

pytestmark = pytest.mark.timeout(600)  # They may have to install MPICH.

LIBRARY = """
    #include <mpi.h>
    static double data[10];
    void synchronize(void) { MPI_Barrier(MPI_COMM_WORLD); }
    void send_to(int rank) { MPI_Send(data, 10, MPI_DOUBLE, rank, 0, MPI_COMM_WORLD); }
    void receive(void) { MPI_Recv(data, 10, MPI_DOUBLE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }
    void receive_floats(void) { MPI_Recv(data, 20, MPI_FLOAT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }
    void change_while_sending(void) {
        MPI_Request request;
        MPI_Issend(data, 10, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
        data[0]++;
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
"""


@pytest.fixture
def program(compile_c):
    """The body begins at line 4."""
    load = (
        f"import ctypes\nfrom mpi4py import MPI\nc, rank = ctypes.CDLL('{compile_c(LIBRARY)}'), MPI.COMM_WORLD.rank\n"
    )
    return lambda *lines: load + "\n".join(lines)


def test_a_deadlock_in_c_is_proven_and_cites_python(run_job, program, transport):
    source = program("if rank == 1: c.receive()", "c.synchronize()")
    stderr = run_job(source, 3, transport=transport, check=False).check(123).stderr
    assert "Deadlock" in stderr
    assert all(text in stderr for text in ("program.py:4  if rank == 1: c.receive()", "program.py:5", "Barrier"))


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("c.send_to(0) if rank else c.receive_floats()", "float32"),
        ("c.change_while_sending() if rank else c.receive()", "chang"),
    ],
)
def test_a_check_finds_mistakes_in_c(run_job, program, line, says):
    stderr = run_job(program(line), 2, "--check", check=False).check(122).stderr
    assert says in stderr
    assert "program.py:4" in stderr


def test_profiles_and_metrics_count_calls_from_c(cluster, program):
    job = cluster.submit(
        program("for _ in range(7):", "    if rank: c.send_to(0)", "    else: c.receive()"), 2, "--profile"
    )
    assert "program.py:5" in cluster.cli("wait", job).stderr
    lines = [line for line in cluster.json("profile", job)["lines"] if line["calls"]]
    assert {line["call"]: (line["calls"], line["sent_bytes"]) for line in lines} == {"Send": (7, 560), "Recv": (7, 0)}
    assert scrape_cluster(cluster).total("tagwire_bytes_total", direction="sent") == 560


def test_a_wait_inside_an_installed_package_cites_the_programs_line(run_job, program, tmp_path):
    (packages := tmp_path / "lib/python3.11/site-packages").mkdir(parents=True)
    (packages / "package.py").write_text("def call(function): function()")
    source = program("import package", "package.call(c.receive)")
    stderr = run_job(source, env={"PYTHONPATH": packages}, check=False).check(123).stderr
    assert "program.py:5  package.call(c.receive)" in stderr
