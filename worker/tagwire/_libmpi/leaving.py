"""Lets C libraries finish while their rank is still in the job.

Under mpi4py they do so once Python has gone: petsc4py finalizes PETSc in a `Py_AtExit` handler, and HDF5 closes its
files when MPI_Finalize deletes its attribute of COMM_SELF. Both communicate, and tagwire's engine needs Python. So
those steps come earlier here, in the same order: the program's objects, the libraries' handlers, the attributes.
"""

import mmap
from functools import cache

from tagwire._libmpi import dispatch, linking, loading
from tagwire._libmpi.adapters.attributes import Callbacks
from tagwire._rank import process
from tagwire.mpi import _names as MPI

_NANOBIND = b"nanobind: leaked"
"""Marks an extension whose handler is nanobind's, which frees what Python still needs and never calls MPI."""


@cache
def prepare() -> None:
    process.attend_exit(_finish_libraries, dispatch.close)


def _finish_libraries() -> None:
    for place, file in linking.exit_handlers():
        if linking.mpi_of(file) == loading.PATH and not _contains(file, _NANOBIND):
            linking.run_exit_handler(place)
    for comm in MPI.COMM_SELF, MPI.COMM_WORLD:
        while MPI.Is_initialized() and not MPI.Is_finalized() and (keyvals := _keyvals_from_c(comm)):
            comm._discard_attribute_(keyvals[-1])


def _keyvals_from_c(comm: MPI.Comm) -> list[int]:
    """mpi4py runs no Python callback at this point."""
    attributes = comm._live_().attributes.items()
    return [keyval for keyval, (key, _) in attributes if isinstance(getattr(key.delete, "__self__", None), Callbacks)]


def _contains(path: str, text: bytes) -> bool:
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as contents:
            return contents.find(text) >= 0
    except OSError:  # It has been deleted, as a module that was compiled on the spot may be.
        return False
