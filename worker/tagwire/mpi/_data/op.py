"""Op: the predefined and user-defined reduction operations."""

import operator
from collections.abc import Callable
from typing import Any, Self

from tagwire import _constants as c
from tagwire._collectives import ops
from tagwire._datatypes import specs
from tagwire._datatypes.layouts import TypeState
from tagwire._datatypes.regions import Region
from tagwire._datatypes.specs import BufSpec
from tagwire._native import handles
from tagwire._native.arithmetic import Reduction
from tagwire.mpi._data import reducers
from tagwire.mpi._handles import Handle

__all__ = [
    "BAND",
    "BOR",
    "BXOR",
    "LAND",
    "LOR",
    "LXOR",
    "MAX",
    "MAXLOC",
    "MIN",
    "MINLOC",
    "NO_OP",
    "OP_NULL",
    "PROD",
    "REPLACE",
    "SUM",
    "Op",
]

REMEMBERED_TYPES = 64


class OpState:
    def __init__(self, on_objects: Callable[[Any, Any], Any], name: str = "") -> None:
        self.on_objects = on_objects
        self.name = name
        self.commute = True
        self.user_function: reducers.UserFunction | None = None
        self.by_type: dict[TypeState, Reduction] = {}
        """The reductions made so far, of the datatypes used last."""

    def reduction(self, datatype: TypeState) -> Reduction:
        how = self.by_type.get(datatype)
        if how is None:
            if len(self.by_type) >= REMEMBERED_TYPES:
                self.by_type.clear()
            if self.user_function:
                how = self.by_type[datatype] = reducers.UserReduction(self.user_function, datatype)
            else:
                how = self.by_type[datatype] = reducers.predefined(self.name, datatype)
        return how


def live(op: object) -> OpState:
    state = handles.state_of(op)
    return state if isinstance(state, OpState) else Op._state_of_(op)


class Op(Handle[OpState], kind="Op", invalid=c.ERR_OP):
    """A reduction operation. Calling it combines two objects."""

    @classmethod
    def Create(cls, function: reducers.UserFunction, commute: bool = False) -> Self:
        """`function(invec, inoutvec, datatype)` combines into `inoutvec`; for objects, `function(x, y, None)`."""
        if not callable(function):
            raise TypeError(f"an operation needs a function, not {type(function).__name__}")
        state = OpState(lambda x, y: function(x, y, None))
        state.user_function, state.commute = function, bool(commute)
        return cls._of_(state)

    def Free(self) -> None:
        """Frees an operation that `Create` made."""
        self._refuse_builtin_()
        handles.release(self)

    def Is_commutative(self) -> bool:
        """Whether the order of its operands does not matter."""
        return live(self).commute

    is_commutative = property(Is_commutative)
    is_predefined = property(lambda self: self._is_builtin_(), doc="Whether MPI itself defines it.")

    def __call__(self, x: Any, y: Any) -> Any:
        if self._state_ is None:
            raise ValueError("cannot call a null operation")
        return self._state_.on_objects(x, y)

    def Reduce_local(self, inbuf: BufSpec, inoutbuf: BufSpec) -> None:
        """Sets `inoutbuf` to `inbuf` combined with `inoutbuf`."""
        left, right = specs.resolve(inbuf, False), specs.resolve(inoutbuf, True)
        check_alike(left, right, right.count)
        how = live(self).reduction(right.datatype)
        if right.nbytes:
            how.combine(left, right, right)

    def _recipe_(self) -> tuple[Any, tuple[Any, ...]]:
        return type(self).Create, (self._live_().user_function, self.Is_commutative())


def check_alike(send: Region, recv: Region, count: int) -> None:
    """A reduction's operand must be `count` items of the result's datatype."""
    if send.datatype is not recv.datatype:
        names = [items.datatype.name or "a derived type" for items in (send, recv)]
        raise ValueError(f"mismatch in send and receive MPI datatypes: {names[0]} and {names[1]}")
    if send.count != count:
        raise ValueError(f"mismatch in send count {send.count} and receive count {count}")


def _native(op: ops.Op) -> Op:
    return Op._define_(op.name, OpState(op, op.name))


def _on_objects(name: str, function: Callable[[Any, Any], Any]) -> Op:
    return Op._define_(name, OpState(function, name))


def _locating(better: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def combine(x: Any, y: Any) -> tuple[Any, Any]:
        (u, i), (v, j) = x, y
        return (v, j) if not better(u, v) and (better(v, u) or j < i) else (u, i)

    return combine


OP_NULL: Op = Op._define_("OP_NULL", None)
MAX, MIN, SUM, PROD = map(_native, (ops.MAX, ops.MIN, ops.SUM, ops.PROD))
LAND, BAND, LOR, BOR, LXOR, BXOR = map(_native, (ops.LAND, ops.BAND, ops.LOR, ops.BOR, ops.LXOR, ops.BXOR))
MAXLOC = _on_objects("MAXLOC", _locating(operator.gt))
MINLOC = _on_objects("MINLOC", _locating(operator.lt))
REPLACE = _on_objects("REPLACE", lambda x, y: y)
NO_OP = _on_objects("NO_OP", lambda x, y: x)
