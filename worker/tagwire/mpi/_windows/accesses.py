"""The calls that access a window."""

from collections.abc import Sequence
from operator import index
from typing import Any

from tagwire import _constants as c
from tagwire._datatypes import arguments, specs
from tagwire._datatypes.layouts import TypeState
from tagwire._datatypes.regions import Region
from tagwire._datatypes.specs import BufSpec
from tagwire._errors import error, reraise
from tagwire._native import handles, states
from tagwire._native import windows as actions
from tagwire._native.windows import Access
from tagwire._ops.windows import accesses
from tagwire._progress import calls
from tagwire.mpi._comm.common import OverComm
from tagwire.mpi._data import op as ops
from tagwire.mpi._data.op import NO_OP, REPLACE, SUM, Op
from tagwire.mpi._requests import request
from tagwire.mpi._requests.request import Request
from tagwire.mpi._windows import state
from tagwire.mpi._windows.state import FAILURES, WinState

TargetSpec = int | Sequence[Any] | None

REPLACING, FETCHING = ops.live(REPLACE), ops.live(NO_OP)
ABSENT: Any = object()


class Accesses(OverComm[WinState]):
    """`target` is a displacement, or `(displacement, count, datatype)`. What it leaves out is as in `origin`."""

    def Put(self, origin: BufSpec, target_rank: int, target: TargetSpec = None) -> None:
        """Copies `origin` into the window of `target_rank`."""
        _access(self, actions.PUT, origin, ABSENT, target_rank, target, None, "Put", False)

    def Get(self, origin: BufSpec, target_rank: int, target: TargetSpec = None) -> None:
        """Fills `origin` from the window of `target_rank`. It has the data once the access is complete."""
        _access(self, actions.GET, origin, ABSENT, target_rank, target, None, "Get", False)

    def Accumulate(self, origin: BufSpec, target_rank: int, target: TargetSpec = None, op: Op = SUM) -> None:
        """Combines `origin` into the window of `target_rank`, each value atomically."""
        _access(self, actions.COMBINE, origin, ABSENT, target_rank, target, op, "Accumulate", False)

    def Get_accumulate(
        self, origin: BufSpec, result: BufSpec, target_rank: int, target: TargetSpec = None, op: Op = SUM
    ) -> None:
        """Like `Accumulate`, and fetches the values that were there before into `result`."""
        _access(self, actions.COMBINE, origin, result, target_rank, target, op, "Get_accumulate", False)

    def Fetch_and_op(
        self, origin: BufSpec, result: BufSpec, target_rank: int, target_disp: int = 0, op: Op = SUM
    ) -> None:
        """A `Get_accumulate` of one value."""
        _on_one_value(self, origin, ABSENT, result, target_rank, target_disp, op, "Fetch_and_op")

    def Compare_and_swap(
        self, origin: BufSpec, compare: BufSpec, result: BufSpec, target_rank: int, target_disp: int = 0
    ) -> None:
        """Atomically fetches one value into `result`, and replaces it with `origin` if it equals `compare`."""
        _on_one_value(self, origin, compare, result, target_rank, target_disp, None, "Compare_and_swap")

    def Rput(self, origin: BufSpec, target_rank: int, target: TargetSpec = None) -> Request:
        """A `Put` with a request, which completes once `origin` may be changed."""
        return _access(self, actions.PUT, origin, ABSENT, target_rank, target, None, "Rput", True)  # type: ignore[no-any-return]

    def Rget(self, origin: BufSpec, target_rank: int, target: TargetSpec = None) -> Request:
        """A `Get` with a request, which completes once `origin` has the data."""
        return _access(self, actions.GET, origin, ABSENT, target_rank, target, None, "Rget", True)  # type: ignore[no-any-return]

    def Raccumulate(self, origin: BufSpec, target_rank: int, target: TargetSpec = None, op: Op = SUM) -> Request:
        """An `Accumulate` with a request, which completes once `origin` may be changed."""
        return _access(self, actions.COMBINE, origin, ABSENT, target_rank, target, op, "Raccumulate", True)  # type: ignore[no-any-return]

    def Rget_accumulate(
        self, origin: BufSpec, result: BufSpec, target_rank: int, target: TargetSpec = None, op: Op = SUM
    ) -> Request:
        """A `Get_accumulate` with a request, which completes once `result` has the data."""
        return _access(self, actions.COMBINE, origin, result, target_rank, target, op, "Rget_accumulate", True)  # type: ignore[no-any-return]


def _access(
    handle: object,
    action: int,
    origin: BufSpec,
    result: BufSpec,
    target_rank: int,
    target: Any,
    op: object,
    call: str,
    is_request: bool,
) -> Any:
    window = state.enter(handle, call)
    rank, operation = window.rank(target_rank), window.core.comm.finished
    disp, amount, typespec = target, ABSENT, ABSENT
    if type(target) is not int:
        disp, amount, typespec = _fields(target)
    try:
        if rank != states.PROC_NULL:
            own = specs.resolve(origin, action == actions.GET)
            count = own.count if amount is ABSENT else handles.saturated(index(amount))
            datatype = own.datatype if typespec is ABSENT else specs.datatype_of(typespec)
            if action == actions.COMBINE:
                access = _accumulation(own, None if result is ABSENT else specs.resolve(result, True), datatype, op)
            elif action == actions.GET:
                access = accesses.describe(action, None, None, own)
            else:
                access = accesses.describe(action, None, own, None)
            operation = accesses.start(
                window.core, access, rank, handles.saturated(disp), count, datatype, is_request, call
            )
    except FAILURES as cause:
        reraise(window.translate(cause), cause)
    if is_request:
        return request.started(window.comm, operation, None, None, call)
    return calls.leave_at_once(call)


def _fields(target: Any) -> tuple[Any, Any, Any]:
    if target is None:
        return 0, ABSENT, ABSENT
    if not isinstance(target, (list, tuple)):
        if not arguments.is_integer(target):
            raise ValueError(f"target: expecting integral or list/tuple, not {type(target).__name__}")
        return index(target), ABSENT, ABSENT
    length = len(target)
    if length > 3:
        raise ValueError(f"target: expecting 3 items at most, got {length}")
    return index(target[0]) if length else 0, target[1] if length > 1 else ABSENT, target[2] if length > 2 else ABSENT


def _accumulation(own: Region, result: Region | None, datatype: TypeState, op: object) -> Access:
    how = ops.live(op)
    if result is not None:
        _check_values(result.datatype, datatype, "result")
        if how is FETCHING:
            return accesses.describe(actions.NO_OP, None, None, result)
    _check_values(own.datatype, datatype, "origin")
    if how.user_function is not None or how is FETCHING:
        raise error(c.ERR_OP, "an accumulate takes a predefined operation, and NO_OP only if it fetches")
    if how is REPLACING or not datatype.layout.size:  # An empty datatype has no values to choose a kernel by.
        return accesses.describe(actions.REPLACE, None, own, result)
    kernel = how.reduction(datatype)
    if own.nbytes % kernel.itemsize:
        raise error(c.ERR_TYPE, f"the origin's {own.nbytes} bytes are not whole pairs of a value and an index")
    return accesses.describe(actions.COMBINE, kernel, own, result)


def _check_values(own: TypeState, target: TypeState, role: str) -> int:
    if own is not target and own.layout.values != target.layout.values and own.layout.size and target.layout.size:
        kinds = [{(value.kind, value.size) for value in each.layout.values} for each in (own, target)]
        if kinds[0] != kinds[1]:
            names = [each.name or "a derived type" for each in (own, target)]
            raise error(c.ERR_TYPE, f"the {role} and the target hold different values: {names[0]} and {names[1]}")
    return 0


def _on_one_value(
    handle: object,
    origin: BufSpec,
    compare: BufSpec,
    result: BufSpec,
    target_rank: int,
    disp: int,
    op: object,
    call: str,
) -> int:
    window = state.enter(handle, call)
    rank, offset = window.rank(target_rank), handles.saturated(disp if type(disp) is int else index(disp))
    try:
        if rank != states.PROC_NULL:
            own = _one_value(specs.resolve(origin, False), None, "origin")
            fetched = _one_value(specs.resolve(result, True), own, "result")
            if compare is ABSENT:
                access = _accumulation(own, fetched, own.datatype, op)
            else:
                operands = accesses.swap_operands(own, _one_value(specs.resolve(compare, False), own, "compare"))
                access = accesses.describe(actions.SWAP_IF_EQUAL, None, operands, fetched)
                if not own.datatype.predefined:
                    raise error(c.ERR_TYPE, "Compare_and_swap takes a predefined datatype")
            accesses.start(window.core, access, rank, offset, 1, own.datatype, False, call)
    except FAILURES as cause:
        reraise(window.translate(cause), cause)
    calls.leave_at_once(call)
    return 0


def _one_value(region: Region, origin: Region | None, role: str) -> Region:
    if region.count != 1:
        raise ValueError(f"{role}: expecting a single element, got {region.count}")
    if origin is not None and region.datatype is not origin.datatype:
        raise ValueError(f"mismatch in origin and {role} MPI datatypes")
    return region
