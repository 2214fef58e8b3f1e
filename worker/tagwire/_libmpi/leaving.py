"""Lets C libraries finish while their rank is still in the job.

Under mpi4py they do so once Python has gone: petsc4py finalizes PETSc in a `Py_AtExit` handler, and HDF5 closes its
files when MPI_Finalize deletes its attribute of COMM_SELF. Both communicate, and tagwire's engine needs Python. So
those steps come earlier here, in the same order: the program's objects, the libraries' handlers, the attributes.
"""

import mmap
import sys
from functools import cache
from types import ModuleType

from tagwire._libmpi import dispatch, linking, loading, memory
from tagwire._libmpi.adapters import environment
from tagwire._libmpi.adapters.attributes import Callbacks
from tagwire._native import heap
from tagwire._rank import destructors, process
from tagwire.mpi import _names as MPI

_NANOBIND = b"nanobind: leaked"
"""Marks an extension whose handler is nanobind's, which frees what Python still needs and never calls MPI."""


@cache
def prepare() -> None:
    process.attend_exit(_finish_libraries, _close)


def _close(status: int) -> None:
    """mpi4py finalizes MPI if it has started it. Otherwise that is left to a library's own exit handler."""
    dispatch.close(status, MPI.Is_finalized() or (MPI.Is_initialized() and not environment.has_initialized))


def _finish_libraries() -> None:
    if not MPI.Is_initialized():
        return
    modules = list(sys.modules.items())
    destructors.free_objects_of([name for name, each in modules if _file_of(each) in loading.users])
    for place, file in linking.exit_handlers():
        if linking.mpi_of(file) == loading.PATH and not _contains(file, _NANOBIND):
            linking.run_exit_handler(place)
    for comm in MPI.COMM_SELF, MPI.COMM_WORLD:
        while not MPI.Is_finalized() and (keyvals := _keyvals_from_c(comm)):
            comm._discard_attribute_(keyvals[-1])
    # HDF5 has no such attribute if it started before MPI, and would then lose the files that are still open.
    for close in {linking.function_in(path, b"H5close") for path in loading.users} - {0}:
        memory.call(close)


def _file_of(module: object) -> object:
    return heap.namespace_of(module).get("__file__") if type(module) is ModuleType else None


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
