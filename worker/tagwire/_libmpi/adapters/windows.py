"""Making windows, and the accesses whose buffers share a datatype or may be left out."""

from typing import Any

from tagwire._datatypes.pointers import bytes_from, pointer_to
from tagwire._libmpi.adapters.communicators import Method
from tagwire.mpi import _names as MPI


def create(method: Method, *arguments: Any) -> MPI.Win:
    """In C a new window's errors are fatal, whatever `mpi4py.rc.errors` says."""
    window: MPI.Win = method(*arguments)
    window.Set_errhandler(MPI.ERRORS_ARE_FATAL)
    return window


def allocate(method: Method, *arguments: Any) -> tuple[int, MPI.Win]:
    window = create(method, *arguments)
    return window.attrs[0], window


def query(window: MPI.Win, rank: int) -> tuple[int, int, int]:
    part, unit = window.Shared_query(rank)
    return len(part), unit, part.address


def detach(window: MPI.Win, address: int) -> None:
    window.Detach(bytes_from(address, 1 if address in window._live_().core.attached else 0))


def fetch(method: Method, window: MPI.Win, origin: Any, result: Any, rank: int, target: Any, op: MPI.Op) -> Any:
    return method(window, result if op is MPI.NO_OP else origin, result, rank, target, op)


def fetch_one(origin: int, result: int, datatype: int, rank: int, target: int, op: MPI.Op, window: MPI.Win) -> None:
    fetch(
        MPI.Win.Fetch_and_op, window, pointer_to(origin, 1, datatype), pointer_to(result, 1, datatype), rank, target, op
    )


def swap_one(origin: int, compare: int, result: int, datatype: int, rank: int, target: int, window: MPI.Win) -> None:
    operands = pointer_to(origin, 1, datatype), pointer_to(compare, 1, datatype), pointer_to(result, 1, datatype)
    window.Compare_and_swap(*operands, rank, target)
