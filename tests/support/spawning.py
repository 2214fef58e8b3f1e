"""Programs that spawn themselves."""

import textwrap

_PREAMBLE = """
import os, signal, sys, time
from tagwire.mpi import MPI

world, alone, parent = MPI.COMM_WORLD, MPI.COMM_SELF, MPI.Comm.Get_parent()

def spawn(count=1, *args, comm=alone, **info):
    return comm.Spawn(sys.executable, [os.path.abspath(__file__), *args], count, MPI.Info.Create(info))

def refusal(call, *args, **kwargs):
    try:
        call(*args, **kwargs)
    except MPI.Exception as error:
        return str(error)
    raise AssertionError("it did not raise")

def ask_all(children, value=None):
    for rank in range(children.remote_size):
        children.send(value, rank)
    answers = sorted(children.recv() for _ in range(children.remote_size))
    children.Disconnect()
    return answers
"""


def family(parents, children="pass"):
    """The source of a program whose first world runs `parents`, and whose spawned ones run `children`."""
    first, spawned = (textwrap.indent(textwrap.dedent(each).strip(), "    ") for each in (parents, children))
    return f"{_PREAMBLE}\nif not parent:\n{first}\nelse:\n{spawned}\n"


ECHO = "parent.send((world.rank, parent.recv(source=0)), 0); parent.Disconnect()"
"""Children for `ask_all`."""
