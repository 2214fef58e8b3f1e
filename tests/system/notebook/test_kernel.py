"""Spawning from a real Jupyter kernel."""

import pytest
from jupyter_client.manager import start_new_kernel

from support.jobs import write_program
from support.spawning import family


@pytest.fixture
def cell():
    """Runs code, and gives what it has printed and the text of what it has raised."""
    manager, client = start_new_kernel()

    def run(code):
        shown = []
        reply = client.execute_interactive(code, timeout=60, output_hook=lambda each: shown.append(each["content"]))
        return "".join(each.get("text", "") for each in shown), reply["content"].get("evalue", "")

    yield run
    client.stop_channels()
    manager.shutdown_kernel()


def test_a_notebook_goes_on_after_a_deadlock_and_a_failure(cell, tmp_path):
    child = write_program(tmp_path, family("pass", "parent.send(1 / parent.recv(), 0)"))
    spawn = f"child = MPI.COMM_SELF.Spawn(sys.executable, [{str(child)!r}])"
    cell("import sys; from tagwire.mpi import MPI")
    assert "ERR_PROC_FAILED" in cell(f"{spawn}; child.recv()")[1]
    assert "ERR_PROC_FAILED" in cell(f"{spawn}; child.sendrecv(0, 0)")[1]
    assert "0.25" in cell(f"{spawn}; print(child.sendrecv(4, 0))")[0]


def test_a_pool_outlives_the_cell_that_made_it(cell):
    assert not cell("from tagwire.mpi.futures import MPIPoolExecutor; pool = MPIPoolExecutor(2).bootup()")[1]
    assert "[1, 2]" in cell("print(list(pool.map(abs, [-1, -2])))")[0]
