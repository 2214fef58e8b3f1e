"""Programs that use pools."""

import textwrap

_IMPORTS = """
import gc, os, signal, sys, threading, time
from concurrent.futures import BrokenExecutor
from tagwire.mpi import MPI
from tagwire.mpi.futures import MPIPoolExecutor, get_comm_workers
"""


def pool_program(main, definitions=""):
    """`main` goes under the main guard."""
    body = textwrap.indent(textwrap.dedent(main), "    ")
    return f"{_IMPORTS}{textwrap.dedent(definitions)}\nif __name__ == '__main__':\n{body}"
