"""What Jedi, which many editors and notebooks use, offers for our objects."""

import jedi
import pytest

NATIVE = "import tagwire\n"
MPI = "from tagwire.mpi import MPI\n"


def completions(source):
    offered = jedi.Script(source, environment=jedi.InterpreterEnvironment()).complete()
    return {each.name: each for each in offered if not each.name.startswith("_")}


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        (NATIVE + "tagwire.world().", "send recv allreduce"),
        (NATIVE + "tagwire.world().split(1).", "send recv allreduce"),
        (NATIVE + "tagwire.world().isend(1, 0).", "wait test cancel"),
        (MPI + "MPI.COMM_WORLD.", "Send Recv Gatherv Iallreduce bcast"),
        (MPI + "MPI.COMM_WORLD.Dup().", "Send Gatherv Create_cart"),
        (MPI + "MPI.COMM_WORLD.Split().", "Send Gatherv Create_cart"),
        (MPI + "MPI.COMM_WORLD.Isend(b'', 0).", "Wait Test Waitall"),
        (MPI + "MPI.COMM_WORLD.Get_group().", "Incl Translate_ranks"),
        (MPI + "MPI.DOUBLE.Create_vector(1, 1, 1).", "Commit Get_size"),
        (MPI + "MPI.Status().", "Get_source Get_count"),
        ("from tagwire_broker import Client\nClient().", "submit wait why"),
    ],
    ids=lambda text: text.rpartition("\n")[2],
)
def test_methods_complete_and_each_has_documentation(source, wanted):
    offered = completions(source)
    assert set(wanted.split()) <= offered.keys()
    assert [name for name, each in offered.items() if each.type == "function" and not each.docstring(raw=True)] == []


def test_the_fields_of_job_options_complete():
    assert {"timeout", "on_failure"} <= completions("from tagwire_broker import JobOptions\nJobOptions().").keys()
