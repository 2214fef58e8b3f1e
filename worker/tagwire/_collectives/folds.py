"""Reductions of objects with any associative function, in rank order.

The function only ever sees copies, so it may change its operands. Values go up the tree. A rank with a large array
first sends only its signature: if all are equal the ranks share the work, and otherwise the values follow after all.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tagwire._collectives.arrays import ArrayOperand
from tagwire._collectives.bundles import Payload
from tagwire._collectives.call import Call
from tagwire._collectives.failures import Failure
from tagwire._collectives.objects import bcast_pickle
from tagwire._collectives.schedule import Schedule, received
from tagwire._datatypes.pickles import DEFAULT, Codec

if TYPE_CHECKING:
    from tagwire._progress.communicator import Communicator

Function = Callable[[Any, Any], Any]

_MIXED = b""


def reduce(comm: Communicator, value: Any, op: Function, root: int, codec: Codec = DEFAULT) -> Schedule[Any]:
    fold = _Fold(comm, "reduce", value, op, codec, root)
    if array := (yield from fold.climb()):
        return (yield from array.reduce(fold.call))
    return _unwrap(fold.total()) if fold.node.parent is None else None


def allreduce(comm: Communicator, value: Any, op: Function, codec: Codec = DEFAULT) -> Schedule[Any]:
    fold = _Fold(comm, "allreduce", value, op, codec)
    if array := (yield from fold.climb()):
        return (yield from array.allreduce(fold.call))
    if fold.node.parent is not None:
        return _unwrap(codec.unpack((yield from bcast_pickle(fold.call, None))))
    total, payload = fold.packed(fold.total())
    yield from bcast_pickle(fold.call, payload)
    return _unwrap(total)


def scan(comm: Communicator, value: Any, op: Function, codec: Codec = DEFAULT) -> Schedule[Any]:
    fold = _Fold(comm, "scan", value, op, codec)
    if array := (yield from fold.climb(keep=True)):
        return (yield from array.scan(fold.call))
    return _unwrap((yield from fold.descend(inclusive=True)))


def exscan(comm: Communicator, value: Any, op: Function, codec: Codec = DEFAULT) -> Schedule[Any]:
    """None on rank 0."""
    fold = _Fold(comm, "exscan", value, op, codec)
    yield from fold.climb(keep=True)
    return _unwrap((yield from fold.descend(inclusive=False)))


def _unwrap(value: Any) -> Any:
    if type(value) is Failure:
        raise value.error
    return value


class _Fold:
    """One rank's part in a reduction. `operands` are the pickles of its value and its children's, in rank order."""

    def __init__(
        self, comm: Communicator, name: str, value: Any, op: Function, codec: Codec, root: int | None = None
    ) -> None:
        if not callable(op):
            raise TypeError(f"rank {comm.rank}: op must be a function of two values such as tagwire.SUM, not {op!r}")
        self.op = op
        self.codec = codec
        self.array = ArrayOperand.of(comm, value, op) if comm.size > 1 and name != "exscan" else None
        self.own = None if self.array else comm.borrow(codec.pack(value))
        self.call = Call(comm, name, root)
        self.node = self.call.tree_position()
        self.operands: list[Payload] = []

    def climb(self, keep: bool = False) -> Schedule[ArrayOperand | None]:
        """Gathers `operands` and passes their total up, unless all ranks have equal arrays: then returns this one's."""
        call, node = self.call, self.node
        arrivals = {child.head: call.receive(None, child.head) for child in node.children}
        if arrivals:
            yield list(arrivals.values())
        offers = {rank: bytes(received(arrival)) for rank, arrival in arrivals.items() if not arrival.is_object}
        if self.array or offers:
            if (yield from self._all_alike(offers)):
                return self.array
            arrivals |= {rank: call.receive(None, rank) for rank in offers}
            yield list(arrivals.values())
        self.operands = [received(arrival) for arrival in arrivals.values()]
        self.operands.insert(node.before, self.packed(self.array.copy())[1] if self.array else self.own)
        if node.parent is not None:
            payload = self.packed(self.total(keep))[1] if arrivals else self.operands[0]
            yield (call.send(payload, node.parent, True),)
        return None

    def _all_alike(self, offers: dict[int, bytes]) -> Schedule[bool]:
        """Asks the root, and tells the children that asked."""
        call, node = self.call, self.node
        signature = self.array.signature if self.array else _MIXED
        if list(offers.values()) != [signature] * len(node.children):
            signature = _MIXED
        if node.parent is not None:
            question, verdict = call.send(signature, node.parent), call.receive(None, node.parent)
            yield question, verdict
            signature = bytes(received(verdict))
        yield [call.send(signature, rank) for rank in offers]
        return signature != _MIXED

    def total(self, keep: bool = False) -> Any:
        """With `keep`, the operands can be used again."""
        total = self._load(self.operands[0], keep or self.node.before == 0)
        for index in range(1, len(self.operands)):
            total = self._apply(total, self._load(self.operands[index], keep or self.node.before == index))
        return total

    def descend(self, inclusive: bool) -> Schedule[Any]:
        """Gives each child the total of the ranks before it, and returns this rank's result."""
        call, node = self.call, self.node
        result, running = None, self._load(self.operands[0], True)
        if node.parent is not None:
            arrival = call.receive(None, node.parent)
            yield (arrival,)
            if not inclusive:
                result = self._load(received(arrival), True)
                if not node.children:
                    return result
            running = self._apply(self._load(received(arrival), False), running)
        if not node.children:
            return running if inclusive else result
        for index, child in enumerate(node.children):
            if index:
                running = self._apply(running, self._load(self.operands[index], False))
            running, payload = self.packed(running)
            if inclusive and not index:
                result = self._load(payload, True)
            # The pickle may refer to arrays that the next step changes.
            yield (call.send(payload, child.head, True),)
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
        if type(left) is Failure:
            return left
        if type(right) is Failure:
            return right
        try:
            return self.op(left, right)
        except Exception as error:
            return Failure(error, self.call.rank)
