"""Reductions of raw buffers. Buffers are flat byte views; None for `send` means that `recv` holds the input.

Operands are always combined in rank order, and each item of a result is computed on one rank only.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from tagwire import _tuning as tuning
from tagwire._collectives import patterns
from tagwire._collectives.bundles import joined
from tagwire._collectives.call import Call
from tagwire._collectives.patterns import LARGE_BLOCK
from tagwire._collectives.schedule import Remainder, Schedule, scratch
from tagwire._collectives.spans import CHUNK, allreduce_large, chunks_of, fold_own_span, reduce_large
from tagwire._collectives.steps import short_allreduce, tree_reduce
from tagwire._native.arithmetic import Kernel

if TYPE_CHECKING:
    from tagwire._progress.communicator import Communicator

LARGE = tuning.LARGE_REDUCTION


class Reduction(NamedTuple):
    """`combine(left, right, out)` works on whole items. `out` may be one of the operands."""

    itemsize: int
    combine: Callable[[memoryview, memoryview, memoryview], None]
    kernel: Kernel | None = None
    name: str = ""
    """Of a predefined operation and its type."""


@cache
def elementwise(ufunc: Any, dtype: Any) -> Reduction:
    """A NumPy function of two arrays. Overflow and NaN pass silently: one rank's warning must not stop the others."""
    import numpy as np

    dtype = np.dtype(dtype)
    view = np.frombuffer

    @np.errstate(all="ignore")
    def combine(left: memoryview, right: memoryview, out: memoryview) -> None:
        ufunc(view(left, dtype), view(right, dtype), out=view(out, dtype), casting="unsafe")

    return Reduction(dtype.itemsize, combine, Kernel.find(ufunc.__name__, dtype.str), f"{ufunc.__name__} {dtype}")


def accumulating(function: Callable[[memoryview, memoryview], object], itemsize: int) -> Reduction:
    """An MPI user function, which leaves its result in its right operand."""

    def combine(left: memoryview, right: memoryview, out: memoryview) -> None:
        result = right if out is right else joined(right)
        function(left, result)
        if result is not out:
            out[:] = result

    return Reduction(itemsize, combine)


def reduce(
    comm: Communicator, send: memoryview | None, recv: memoryview | None, how: Reduction, root: int
) -> Schedule[None]:
    own = recv if send is None else send
    assert own is not None
    call = Call(comm, "reduce", root, len(own))
    out = recv if call.rank == call.root else None
    if len(own) >= LARGE and call.size > 1:
        yield from reduce_large(call, own, out, how)
    else:
        yield from tree_reduce(call, own, out, how)


def allreduce(comm: Communicator, send: memoryview | None, recv: memoryview, how: Reduction) -> Remainder:
    own = recv if send is None else send
    if len(own) < LARGE or comm.size == 1:
        return short_allreduce(comm, own, recv, how)
    return _allreduce_in_spans(comm, own, recv, how)


def _allreduce_in_spans(comm: Communicator, own: memoryview, out: memoryview, how: Reduction) -> Schedule[None]:
    yield from allreduce_large(Call(comm, "allreduce", None, len(own)), own, out, how)


def reduce_scatter(
    comm: Communicator, send: memoryview | None, recv: memoryview, counts: Sequence[int], how: Reduction
) -> Schedule[None]:
    boundaries = [0, *accumulate(count * how.itemsize for count in counts)]
    call = Call(comm, "reduce_scatter", None, boundaries)
    spans = [slice(start, stop) for start, stop in pairwise(boundaries)]
    own = (recv if send is None else send)[: boundaries[-1]]
    out = recv[: counts[call.rank] * how.itemsize]
    if len(own) >= LARGE and call.size > 1:
        yield from fold_own_span(call, joined(own) if send is None else own, spans, out, how)
    elif call.rank == 0:
        total = scratch(len(own))
        yield from tree_reduce(call, own, total, how)
        yield from patterns.scatter_blocks(call, [total[span] for span in spans], None)
        out[:] = total[spans[0]]
    else:
        yield from tree_reduce(call, own, None, how)
        yield from patterns.scatter_blocks(call, None, out)


def scan(comm: Communicator, send: memoryview | None, recv: memoryview, how: Reduction) -> Schedule[None]:
    call = Call(comm, "scan", None, len(recv))
    if send is not None:
        recv[:] = send
    yield from scan_in_place(call, recv, how, 0)


def exscan(comm: Communicator, send: memoryview | None, recv: memoryview, how: Reduction) -> Schedule[None]:
    """Every operand moves up by one rank, and then ranks 1 and above scan."""
    call = Call(comm, "exscan", None, len(recv))
    shift = []
    if call.rank + 1 < call.size:
        shift.append(call.send(joined(recv) if send is None else send, call.rank + 1))
    if call.rank:
        shift.append(call.receive(recv, call.rank - 1))
    yield shift
    if call.rank:
        yield from scan_in_place(call, recv, how, 1)


def scan_in_place(call: Call, values: memoryview, how: Reduction, first: int) -> Schedule[None]:
    """A scan over the ranks from `first`: a pipeline for large buffers, recursive doubling for small ones."""
    rank, size = call.rank, call.size
    if len(values) >= max(LARGE, size * LARGE_BLOCK):
        chunks = chunks_of(values, how, min(CHUNK, len(values) // size))
        before, sends = scratch(len(chunks[0])), []
        for chunk in chunks:
            if rank > first:
                yield (call.receive(before[: len(chunk)], rank - 1),)
                how.combine(before[: len(chunk)], chunk, chunk)
            if rank + 1 < size:
                sends.append(call.send(chunk, rank + 1))
        yield sends
        return
    before = scratch(len(values))
    for bit in range((size - first - 1).bit_length()):
        source, dest = rank - (1 << bit), rank + (1 << bit)
        sends = [call.send(values, dest)] if dest < size else []
        yield [*sends, call.receive(before, source)] if source >= first else sends
        if source >= first and values:
            how.combine(before, values, values)
