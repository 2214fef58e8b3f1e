"""Opening files, and data representations that are written in C."""

from array import array
from collections.abc import Callable
from typing import Any

from tagwire._libmpi import memory
from tagwire._libmpi.adapters.attributes import check
from tagwire.mpi import _names as MPI


def open_file(comm: MPI.Intracomm, name: str, amode: int, info: MPI.Info) -> MPI.File:
    """In C a new file has the error handler of FILE_NULL, whatever `mpi4py.rc.errors` says."""
    file, errhandler = MPI.File.Open(comm, name, amode, info), MPI.FILE_NULL.Get_errhandler()
    file.Set_errhandler(errhandler)
    errhandler.Free()
    return file


def register_representation(name: str, read: int, write: int, extent: int, state: int) -> None:
    def converter(function: int) -> Callable[..., None] | None:
        def convert(own: MPI.buffer, datatype: MPI.Datatype, count: int, stored: MPI.buffer, position: int) -> None:
            code = memory.call(function, own.address, datatype.toint(), count, stored.address, position, state)
            check(code, "a conversion function")

        return convert if function else None

    def extent_of(datatype: Any) -> int:
        found = array("q", [0])
        check(memory.call(extent, datatype.toint(), found, state), "the extent function")
        return found[0]

    MPI.Register_datarep(name, converter(read), converter(write), extent_of)
