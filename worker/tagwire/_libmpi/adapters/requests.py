"""Matched probes, and partitioned and generalized requests."""

from array import array
from collections.abc import Callable
from typing import Any

from tagwire import _constants as c
from tagwire._datatypes.pointers import bytes_from, pointer_to
from tagwire._errors import error
from tagwire._libmpi import memory
from tagwire._libmpi.adapters.attributes import check
from tagwire.mpi import _names as MPI

_STATUS_BYTES = 4 * c.F_STATUS_SIZE


def claim_if_there(source: int, tag: int, comm: MPI.Comm, status: MPI.Status) -> tuple[bool, MPI.Message | None]:
    message = comm.Improbe(source, tag, status)
    return message is not None, message


def partitioned(
    create: Callable[..., Any], comm: MPI.Comm, address: int, partitions: int, count: int, datatype: Any, *rest: Any
) -> Any:
    return create(comm, pointer_to(address, count, datatype.toint()), partitions, *rest)


def free(request: MPI.Request) -> None:
    request.Free()


def copy_status(source: int, target: int) -> None:
    """A status is laid out alike in C and in both of Fortran's bindings."""
    bytes_from(target, _STATUS_BYTES)[:] = bytes_from(source, _STATUS_BYTES)


class Generalized:
    def __init__(self, query: int, free: int, cancel: int, state: int) -> None:
        self._state, self.is_fortran = state, False
        self.request = MPI.Grequest.Start(
            lambda status: self._call(query, "query", status.tomemory()),
            lambda: self._call(free, "free"),
            lambda done: self._call(cancel, "cancel", array("i", [done]) if self.is_fortran else int(done)),
        )

    def _call(self, function: int, name: str, *arguments: Any) -> None:
        if function:
            code = array("i", [c.SUCCESS])  # Fortran has no result but this last argument.
            returned = memory.call(function, self._state, *arguments, code)
            check(code[0] if self.is_fortran else returned, f"a generalized request's {name} function")


_incomplete: dict[int, Generalized] = {}
"""By their numbers, with which C may complete them even after it has freed them."""


def start_generalized(query: int, free: int, cancel: int, state: int) -> MPI.Grequest:
    started = Generalized(query, free, cancel, state)
    _incomplete[started.request.toint()] = started
    handle, started.request = started.request, MPI.Grequest(started.request)
    return handle


def complete_generalized(number: int) -> None:
    started = _incomplete.pop(number, None)
    request = MPI.Request.fromint(number) if started is None else started.request
    if not request:
        raise error(c.ERR_REQUEST, "this generalized request is null")
    MPI.Grequest(request).Complete()


def call_back_as_fortran(number: int) -> None:
    _incomplete[number].is_fortran = True
