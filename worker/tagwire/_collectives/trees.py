"""The tree that rooted collectives follow.

Every subtree is a run of consecutive ranks, whichever rank is the root. So reductions keep rank order, and a
subtree's blocks are one slice of a gathered buffer. The tree branches at the `boundaries` between workers first, so
one message enters or leaves each worker.
"""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from tagwire import _tuning as tuning

# A message costs far less than waking a rank, so a wide, shallow tree beats a binary one.
RADIX = tuning.TREE_RADIX


class Subtree(NamedTuple):
    """Ranks `start` to `stop - 1`, reached through `head`."""

    head: int
    start: int
    stop: int


class Node(NamedTuple):
    """One rank's place in a tree. `children` are in rank order, and the first `before` of them precede the rank."""

    parent: int | None
    start: int
    stop: int
    children: tuple[Subtree, ...]
    heads: tuple[int, ...]
    before: int


@lru_cache(maxsize=1024)
def tree_position(rank: int, size: int, root: int, boundaries: tuple[int, ...] = ()) -> Node:
    parent, own = None, Subtree(root, 0, size)
    children: list[Subtree] = []
    current = own
    while current.stop - current.start > 1:
        parts = _divide(current, boundaries)
        inner = next(part for part in parts if part.start <= rank < part.stop)
        if current.head == rank:
            children += [part for part in parts if part is not inner]
        elif inner.head == rank:
            parent, own = current.head, inner
        current = inner
    children.sort()
    heads = tuple(child.head for child in children)
    return Node(parent, own.start, own.stop, tuple(children), heads, sum(head < rank for head in heads))


def _divide(tree: Subtree, boundaries: tuple[int, ...]) -> list[Subtree]:
    inner = [edge for edge in boundaries if tree.start < edge < tree.stop]
    starts = [tree.start, *inner] if inner else range(tree.start, tree.stop)
    width = 1
    while width * RADIX < len(starts):
        width *= RADIX
    cuts = [*starts[::width], tree.stop]
    return [Subtree(tree.head if start <= tree.head < stop else start, start, stop) for start, stop in pairwise(cuts)]
