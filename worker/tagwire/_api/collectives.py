"""The collective methods of `tagwire.Comm`."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from tagwire._collectives import folds, objects
from tagwire._collectives.ops import SUM
from tagwire._ops import blocking, collectives, communicators
from tagwire._progress.interrupts import uninterrupted

if TYPE_CHECKING:
    from tagwire._progress.communicator import Communicator

# Jedi takes `Self` for the class that a method is written in, and would offer only that one's methods.
_Self = TypeVar("_Self", bound="Collectives")


class Collectives:
    """Every rank of a communicator makes the same collective calls in the same order.

    A call with a bad argument, or an object that cannot be pickled, raises before it sends anything.
    """

    __slots__ = ()

    _core: Communicator

    if TYPE_CHECKING:

        def __init__(self, comm: Communicator) -> None: ...

    def barrier(self) -> None:
        """Returns once every rank has called it."""
        blocking.run(self._core, collectives.barrier(self._core), "barrier")

    def bcast(self, obj: Any = None, root: int = 0) -> Any:
        """Returns the root's `obj` on every rank."""
        return blocking.run(self._core, objects.bcast(self._core, obj, root, copy_at_root=False), "bcast")

    def gather(self, obj: Any, root: int = 0) -> Any:
        """Returns every rank's `obj` in a list on the root, and None elsewhere."""
        return blocking.run(self._core, objects.gather(self._core, obj, root), "gather")

    def scatter(self, objs: Iterable[Any] | None = None, root: int = 0) -> Any:
        """Returns the root's `objs[i]` on rank i."""
        return blocking.run(self._core, objects.scatter(self._core, objs, root), "scatter")

    def allgather(self, obj: Any) -> list[Any]:
        """Returns every rank's `obj`, in rank order."""
        gathered: list[Any] = blocking.run(self._core, objects.allgather(self._core, obj), "allgather")
        return gathered

    def alltoall(self, objs: Iterable[Any]) -> list[Any]:
        """Sends `objs[i]` to rank i, and returns what each rank sent to this one."""
        gathered: list[Any] = blocking.run(self._core, objects.alltoall(self._core, objs), "alltoall")
        return gathered

    def reduce(self, value: Any, op: Callable[[Any, Any], Any] = SUM, root: int = 0) -> Any:
        """Combines every rank's `value` in rank order. Returns the result on the root, and None elsewhere.

        `op` is any associative function of two values. It is given copies. If it raises, so does every rank whose
        result depends on that step, and the communicator stays usable.
        """
        return blocking.run(self._core, folds.reduce(self._core, value, op, root), "reduce", op)

    def allreduce(self, value: Any, op: Callable[[Any, Any], Any] = SUM) -> Any:
        """Like `reduce`, but every rank gets the result, the same to the last bit."""
        return blocking.run(self._core, folds.allreduce(self._core, value, op), "allreduce", op)

    def scan(self, value: Any, op: Callable[[Any, Any], Any] = SUM) -> Any:
        """Like `reduce`, but each rank gets the result for the ranks up to and including itself."""
        return blocking.run(self._core, folds.scan(self._core, value, op), "scan", op)

    @uninterrupted
    def dup(self: _Self) -> _Self:
        """A communicator of the same ranks, whose messages never match this one's."""
        return type(self)(communicators.dup(self._core))

    @uninterrupted
    def split(self: _Self, color: Hashable | None, key: float = 0) -> _Self | None:
        """A communicator of the ranks that pass an equal `color`, ordered by `key` and then by their rank here.

        A color is a number, a string or a tuple of them. A rank that passes None joins no group and gets None.
        """
        if not isinstance(color, Hashable):
            raise TypeError(f"rank {self._core.rank}: a color is a number, a string, a tuple or None, not {color!r}")
        if not isinstance(key, numbers.Real):
            raise TypeError(f"rank {self._core.rank}: split's key must be a number, not {key!r}")
        comm = blocking.run(self._core, communicators.split(self._core, color, key), "split")
        return None if comm is None else type(self)(comm)
