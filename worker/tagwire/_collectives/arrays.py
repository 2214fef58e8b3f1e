"""Reduces large arrays as buffers, which is right only if every rank brings the same kind."""

from __future__ import annotations

import sys
from typing import Any

from tagwire import _tuning as tuning
from tagwire._collectives import execution, payloads, schedules
from tagwire._collectives.call import Call
from tagwire._collectives.ops import predefined_like
from tagwire._collectives.payloads import Steps
from tagwire._native.arithmetic import Reduction, kernel
from tagwire._native.buffers import Buffer, buffer_of
from tagwire._progress.teams import Team

_ON_BOOLEANS = {"SUM": "LOR", "MAX": "LOR", "BOR": "LOR", "PROD": "LAND", "MIN": "LAND", "BAND": "LAND", "BXOR": "LXOR"}


class ArrayOperand:
    """A large array under an elementwise operation. Ranks whose `signature` is equal can share the work."""

    def __init__(self, team: Team, array: Any, reduction: Reduction, dtype: Any) -> None:
        self._given = team.borrow(_flat(array.astype(array.dtype, order="C", copy=False)))
        self._given_dtype, self._shape = array.dtype, array.shape
        self._dtype = dtype
        self._reduction = reduction
        self.signature = f"{reduction.name} {array.dtype.str} {array.shape}".encode()

    @classmethod
    def of(cls, team: Team, value: Any, function: object) -> ArrayOperand | None:
        numpy = sys.modules.get("numpy")
        if type(value) is not getattr(numpy, "ndarray", None) or value.nbytes < tuning.LARGE_REDUCTION:
            return None
        op = predefined_like(function)
        if op is None or value.dtype.kind not in "biufc":
            return None
        try:
            dtype = getattr(numpy, op.ufunc).resolve_dtypes((value.dtype, value.dtype, None))[-1]
        except TypeError:
            return None
        name = _ON_BOOLEANS.get(op.name, op.name) if dtype.kind == "b" else op.name
        reduction = kernel(name, f"{dtype.kind}{dtype.itemsize}")
        return None if reduction is None else cls(team, value, reduction, dtype)

    def reduce(self, call: Call) -> Steps[Any]:
        return self._run(call, schedules.REDUCE, self._empty() if call.rank == call.root else None)

    def allreduce(self, call: Call) -> Steps[Any]:
        return self._run(call, schedules.ALLREDUCE, self._empty())

    def scan(self, call: Call) -> Steps[Any]:
        result = yield from self._run(call, schedules.SCAN, self._empty())
        return result if call.rank or self._dtype == self._given_dtype else self.copy()

    def copy(self, dtype: Any = None) -> Any:
        given = sys.modules["numpy"].frombuffer(self._given, self._given_dtype).reshape(self._shape)
        return given.astype(self._given_dtype if dtype is None else dtype)

    def _run(self, call: Call, form: int, result: Any) -> Steps[Any]:
        own = self._given if self._dtype == self._given_dtype else _flat(self.copy(self._dtype))
        out = None if result is None else _flat(result)
        prepared = execution.prepare(call.team, form, own, out, own.nbytes, call.root, False, self._reduction)
        yield from payloads.execute(call, prepared)
        return result

    def _empty(self) -> Any:
        return sys.modules["numpy"].empty(self._shape, self._dtype)


def _flat(array: Any) -> Buffer:
    return buffer_of(array.reshape(-1).view("u1"), False)
