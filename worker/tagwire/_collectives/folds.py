# cython: annotation_typing=True
"""Reductions of objects with any associative function, in rank order.

The function only ever sees copies, so it may change its operands. Values go up the tree. A rank with a large array
first sends only its signature: if all are equal the ranks share the work, and otherwise the values follow after all.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tagwire._collectives import call as calls
from tagwire._collectives import payloads
from tagwire._collectives.arrays import ArrayOperand
from tagwire._collectives.bundles import Payload
from tagwire._collectives.call import Call
from tagwire._collectives.failures import Failure
from tagwire._collectives.payloads import Steps
from tagwire._datatypes.pickles import DEFAULT, Codec
from tagwire._engine.operation import Operation
from tagwire._progress.teams import Team

Function = Callable[[Any, Any], Any]

_MIXED = b""
_Failure = Failure


def reduce(team: Team, value: Any, op: Function, root: Any, codec: Codec = DEFAULT) -> Steps[Any]:
    fold = _begin(team, "reduce", value, op, codec, root)
    if array := (yield from fold.climb(False)):
        return (yield from array.reduce(fold.call))
    return unwrap(fold.total(False)) if fold.parent is None else None


def allreduce(team: Team, value: Any, op: Function, codec: Codec = DEFAULT) -> Steps[Any]:
    fold = _begin(team, "allreduce", value, op, codec, None)
    if array := (yield from fold.climb(False)):
        return (yield from array.allreduce(fold.call))
    if fold.parent is not None:
        return unwrap(codec.unpack((yield from payloads.bcast(fold.call, None))))
    total, payload = fold.packed(fold.total(False))
    yield from payloads.bcast(fold.call, payload)
    return unwrap(total)


def scan(team: Team, value: Any, op: Function, codec: Codec = DEFAULT) -> Steps[Any]:
    fold = _begin(team, "scan", value, op, codec, None)
    if array := (yield from fold.climb(True)):
        return (yield from array.scan(fold.call))
    return unwrap((yield from fold.descend(True)))


def exscan(team: Team, value: Any, op: Function, codec: Codec = DEFAULT) -> Steps[Any]:
    """None on rank 0."""
    fold = _begin(team, "exscan", value, op, codec, None)
    yield from fold.climb(True)
    return unwrap((yield from fold.descend(False)))


def packed_total(call: Call, own: Payload, op: Function, codec: Codec) -> Steps[Payload | None]:
    """A part of some other collective. Its root gets the pickle of the total, or of a failure for `unwrap` to raise."""
    fold: _Fold = _Fold.__new__(_Fold)
    fold.op, fold.codec, fold.own, fold.call = op, codec, own, call
    fold.parent, _, _, _, fold.heads, fold.before = call.tree_position()
    yield from fold.climb(False)
    if fold.parent is not None:
        return None
    return fold.packed(fold.total(False))[1] if fold.heads else own


def check_function(op: Any, rank: Any) -> None:
    if not callable(op):
        raise TypeError(f"rank {rank}: op must be a function of two values such as tagwire.SUM, not {op!r}")


def unwrap(value: Any) -> Any:
    if type(value) is _Failure:
        raise value.error
    return value


def _begin(team: Team, name: str, value: Any, op: Function, codec: Codec, root: Any) -> _Fold:
    check_function(op, team.rank)
    fold = _Fold.__new__(_Fold)
    may_be_array = team.size > 1 and name != "exscan" and type(value).__name__ == "ndarray"
    fold.op, fold.codec, fold.array = op, codec, ArrayOperand.of(team, value, op) if may_be_array else None
    fold.own = None if fold.array else team.borrow(codec.pack(value))
    fold.call = calls.begin(team, name, root)
    fold.parent, _, _, _, fold.heads, fold.before = fold.call.tree_position()
    return fold


class _Fold:
    """One rank's part in a reduction."""

    call: Call
    codec: Codec
    op: Function
    array: ArrayOperand | None
    own: Payload
    # Its place in the tree.
    parent: int | None
    heads: tuple[int, ...]
    before: int
    operands: list[Payload]
    """The pickles of its value and its children's, in rank order."""

    def climb(self, keep: Any) -> Steps[ArrayOperand | None]:
        """Gathers `operands` and passes their total up, unless all ranks have equal arrays: then returns this one's."""
        arrival: Operation
        call = self.call
        arrivals, offers = [call.receive(head) for head in self.heads], {}
        if arrivals:
            yield arrivals
        for index, arrival in enumerate(arrivals):
            if not arrival.is_object:
                offers[index] = bytes(arrival.buffer or b"")
        if self.array or offers:
            if (yield from self._all_alike(offers)):
                return self.array
            for index in offers:
                arrivals[index] = call.receive(self.heads[index])
            yield arrivals
        self.operands = payloads.messages_of(arrivals)
        self.operands.insert(self.before, self.packed(self.array.copy())[1] if self.array else self.own)
        if self.parent is not None:
            payload = self.packed(self.total(keep))[1] if arrivals else self.operands[0]
            yield [call.send(payload, self.parent, True)]
        return None

    def _all_alike(self, offers: dict[int, bytes]) -> Steps[bool]:
        """Asks the root, and tells the children that asked."""
        call = self.call
        signature = self.array.signature if self.array else _MIXED
        if list(offers.values()) != [signature] * len(self.heads):
            signature = _MIXED
        if self.parent is not None:
            question, verdict = call.send(signature, self.parent), call.receive(self.parent)
            yield [question, verdict]
            signature = bytes(verdict.buffer or b"")
        yield [call.send(signature, self.heads[index]) for index in offers]
        return signature != _MIXED

    def total(self, keep: bool) -> Any:
        """With `keep`, the operands can be used again."""
        total = self._load(self.operands[0], keep or self.before == 0)
        for index in range(1, len(self.operands)):
            total = self._apply(total, self._load(self.operands[index], keep or self.before == index))
        return total

    def descend(self, inclusive: Any) -> Steps[Any]:
        """Gives each child the total of the ranks before it, and returns this rank's result."""
        call = self.call
        result, running = None, self._load(self.operands[0], True) if inclusive or self.heads else None
        if self.parent is not None:
            arrival = call.receive(self.parent)
            yield [arrival]
            if not inclusive:
                result = self._load(arrival.buffer, True)
                if not self.heads:
                    return result
            running = self._apply(self._load(arrival.buffer, False), running)
        if not self.heads:
            return running if inclusive else result
        for index, head in enumerate(self.heads):
            if index:
                running = self._apply(running, self._load(self.operands[index], False))
            running, payload = self.packed(running)
            # The pickle may refer to arrays that the next step changes.
            yield [call.send(payload, head, True)]
            if inclusive and not index:
                result = self._load(payload, True)
        return result

    def packed(self, value: Any) -> tuple[Any, Payload]:
        """The value and its pickle, or a failure and its pickle."""
        try:
            return value, self.codec.pack(value)
        except Exception as error:
            failure = Failure(error, self.call.rank)
            return failure, self.codec.pack(failure)

    def _load(self, payload: Payload, copy: bool) -> Any:
        try:
            return self.codec.copy(payload) if copy else self.codec.unpack(payload)
        except Exception as error:
            return Failure(error, self.call.rank)

    def _apply(self, left: Any, right: Any) -> Any:
        if type(left) is _Failure:
            return left
        if type(right) is _Failure:
            return right
        try:
            return self.op(left, right)
        except Exception as error:
            return Failure(error, self.call.rank)
