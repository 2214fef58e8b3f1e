"""Decoding datatypes, and reduction operations that are written in C."""

from array import array
from typing import Any

from tagwire import _constants as c
from tagwire._errors import error
from tagwire._libmpi import memory
from tagwire._libmpi.adapters.environment import destroy_with
from tagwire.mpi import _names as MPI
from tagwire.mpi._data.reducers import CountingFunction

_LARGEST_INT = 2**31 - 1

Numbers = tuple[list[int], list[int], list[int]]
"""The integers, the addresses and the large counts."""


def envelope(datatype: MPI.Datatype) -> tuple[int, ...]:
    integers, addresses, large, datatypes, combiner = large_envelope(datatype)
    if large:
        raise error(c.ERR_TYPE, "this datatype has large counts, which only MPI_Type_get_envelope_c can describe")
    return integers, addresses, datatypes, combiner


def large_envelope(datatype: MPI.Datatype) -> tuple[int, ...]:
    return *map(len, _numbers(datatype)), *datatype.Get_envelope()[-2:]


def contents(datatype: MPI.Datatype, integers: int, addresses: int, datatypes: int) -> tuple[Any, ...]:
    found = large_contents(datatype, integers, addresses, 0, datatypes)
    return found[0], found[1], found[3]


def large_contents(datatype: MPI.Datatype, *room: int) -> tuple[Any, ...]:
    if any(needed > most for needed, most in zip(large_envelope(datatype), room, strict=False)):
        raise error(c.ERR_ARG, "an array is shorter than MPI_Type_get_envelope_c says that it must be")
    return *_numbers(datatype), datatype.Get_contents()[-1]


def _numbers(datatype: MPI.Datatype) -> Numbers:
    """What a large-count constructor was given as MPI_Count is listed apart, as is what an `int` cannot hold."""
    state, (integers, addresses) = datatype._live_(), datatype._numbers_()
    if not state.is_large and max(map(abs, integers), default=0) <= _LARGEST_INT:
        return integers, addresses, []
    if state.combiner == "SUBARRAY":
        return [integers[0], integers[-1]], [], integers[1:-1]
    if state.combiner == "DARRAY":
        end = 3 + integers[2]
        return integers[:3] + integers[end:], [], integers[3:end]
    return [], [], integers + addresses


class Function(CountingFunction):
    def __init__(self, address: int, most_items: int) -> None:
        self._address, self._most_items = address, most_items

    def apply(self, incoming: MPI.buffer, accumulated: MPI.buffer, count: int, datatype: MPI.Datatype) -> None:
        number, left, right = array("i", [datatype.toint()]), incoming.address, accumulated.address
        for first in range(0, count, self._most_items):
            items, offset = array("q", [min(count - first, self._most_items)]), first and first * datatype.extent
            memory.call(self._address, left + offset, right + offset, items, number)


class FunctionWithState(CountingFunction):
    def __init__(self, address: int, state: int) -> None:
        self._address, self._state = address, state

    def apply(self, incoming: MPI.buffer, accumulated: MPI.buffer, count: int, datatype: MPI.Datatype) -> None:
        memory.call(self._address, incoming.address, accumulated.address, count, datatype.toint(), self._state)


def create_op(address: int, commutes: bool) -> MPI.Op:
    return MPI.Op.Create(Function(address, _LARGEST_INT), commutes)


def create_large_op(address: int, commutes: bool) -> MPI.Op:
    return MPI.Op.Create(Function(address, 2**63 - 1), commutes)


def create_op_with_state(address: int, destructor: int, commutes: bool, state: int) -> MPI.Op:
    function = FunctionWithState(address, state)
    destroy_with(function, destructor, state)
    return MPI.Op.Create(function, commutes)
