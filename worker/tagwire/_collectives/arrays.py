"""The shortcut for reducing large arrays, which holds only if every rank brings the same kind."""

from __future__ import annotations

import sys
from typing import Any

from tagwire._collectives import reductions, spans
from tagwire._collectives.call import Call
from tagwire._collectives.ops import ufunc_of
from tagwire._collectives.schedule import Schedule
from tagwire._progress.communicator import Communicator


class ArrayOperand:
    """A large array under an elementwise operation. Ranks whose `signature` is equal can share the work."""

    def __init__(self, comm: Communicator, array: Any, ufunc: Any, dtype: Any) -> None:
        self._given = comm.borrow(_flat(array.astype(array.dtype, order="C", copy=False)))
        self._given_dtype, self._shape = array.dtype, array.shape
        self._dtype = dtype
        self._how = reductions.elementwise(ufunc, dtype)
        self.signature = f"{ufunc.__name__} {array.dtype.str} {array.shape}".encode()

    @classmethod
    def of(cls, comm: Communicator, value: Any, op: object) -> ArrayOperand | None:
        if type(value) is not getattr(sys.modules.get("numpy"), "ndarray", None) or value.nbytes < reductions.LARGE:
            return None
        ufunc = ufunc_of(op)
        if ufunc is None or value.dtype.kind not in "biufc":
            return None
        try:
            dtype = ufunc.resolve_dtypes((value.dtype, value.dtype, None))[-1]
        except TypeError:
            return None
        return cls(comm, value, ufunc, dtype)

    def reduce(self, call: Call) -> Schedule[Any]:
        result = self._empty() if call.rank == call.root else None
        yield from spans.reduce_large(call, self._bytes(), None if result is None else _flat(result), self._how)
        return result

    def allreduce(self, call: Call) -> Schedule[Any]:
        result = self._empty()
        yield from spans.allreduce_large(call, self._bytes(), _flat(result), self._how)
        return result

    def scan(self, call: Call) -> Schedule[Any]:
        result = self.copy(self._dtype)
        yield from reductions.scan_in_place(call, _flat(result), self._how, 0)
        return result if call.rank else self.copy()

    def copy(self, dtype: Any = None) -> Any:
        given = sys.modules["numpy"].frombuffer(self._given, self._given_dtype).reshape(self._shape)
        return given.astype(self._given_dtype if dtype is None else dtype)

    def _empty(self) -> Any:
        return sys.modules["numpy"].empty(self._shape, self._dtype)

    def _bytes(self) -> memoryview:
        given: memoryview = self._given
        return given if self._dtype == self._given_dtype else _flat(self.copy(self._dtype))


def _flat(array: Any) -> memoryview:
    return memoryview(array.reshape(-1).view("u1"))
