"""The shapes that a communicator's ranks can be arranged in, as one rank sees them."""

from collections.abc import Sequence

from tagwire import _constants as c
from tagwire._collectives.schedules import Schedule
from tagwire._datatypes import arguments
from tagwire._errors import error
from tagwire._native import states

__all__ = ["Compute_dims"]

MOST_RANKS = 2**31 - 1
"""MPI counts them in a C `int`."""


class Topology:
    kind: int
    sources: list[int]
    destinations: list[int]
    schedule: Schedule | None
    """That of all its collectives on buffers, once one has been called."""

    def sends(self) -> list[tuple[int, int]]:
        """Each destination with the index of its block, in the order of sending."""
        return [(rank, index) for index, rank in enumerate(self.destinations)]


class Grid(Topology):
    def __init__(self, dims: list[int], periods: list[int], rank: int) -> None:
        self.kind = c.CART
        self.dims = dims
        self.periods = periods
        self.coords = self.coords_of(rank)
        self.sources = self.destinations = [self.step(axis, by) for axis in range(len(dims)) for by in (-1, 1)]

    def coords_of(self, rank: int) -> list[int]:
        coords = self.dims[:]
        for axis in reversed(range(len(coords))):
            length = coords[axis]
            coords[axis], rank = rank % length, rank // length
        return coords

    def rank_at(self, coords: list[int]) -> int:
        """PROC_NULL beyond the edge."""
        rank = 0
        for axis, coord in enumerate(coords):
            length = self.dims[axis]
            if not self.periods[axis] and not 0 <= coord < length:
                return states.PROC_NULL
            rank = rank * length + coord % length
        return rank

    def step(self, axis: int, by: int) -> int:
        coords = self.coords[:]
        coords[axis] += by
        return self.rank_at(coords)

    def sends(self) -> list[tuple[int, int]]:
        """Upwards first: if both neighbours are one rank, that block must meet its first receive, from below."""
        sends = Topology.sends(self)
        return [sends[place ^ 1] for place in range(len(sends))]


class Graph(Topology):
    def __init__(self, index: list[int], edges: list[int], rank: int) -> None:
        self.kind = c.GRAPH
        self.index = index
        self.edges = edges
        self.sources = self.destinations = self.neighbors_of(rank)

    def neighbors_of(self, rank: int) -> list[int]:
        return self.edges[self.index[rank - 1] if rank else 0 : self.index[rank]]


class DistributedGraph(Topology):
    def __init__(
        self, sources: list[int], destinations: list[int], weights: tuple[list[int], list[int]] | None
    ) -> None:
        self.kind = c.DIST_GRAPH
        self.sources = sources
        self.destinations = destinations
        self.weights = weights


def Compute_dims(nnodes: int, dims: int | Sequence[int]) -> list[int]:
    """A grid of `nnodes` that is as near a cube as can be. `dims` is its rank, or its shape with 0 for any length."""
    nodes = arguments.small(nnodes)
    shape = [0] * dims if arguments.is_integer(dims) else arguments.integers(dims)  # type: ignore[operator, arg-type]
    fixed, free = 1, 0
    for length in shape:
        fixed, free = (fixed * length if length > 0 else 0, free) if length else (fixed, free + 1)
    best = [0] * free
    if not (0 < fixed <= nodes <= MOST_RANKS and nodes % fixed == 0 and _search(nodes // fixed, best[:], 0, best)):
        raise error(c.ERR_DIMS, f"{nnodes} ranks cannot fill a grid of shape {shape}")
    best.reverse()
    return [length or best.pop() for length in shape]


def _search(number: int, factors: list[int], place: int, best: list[int]) -> bool:
    """Fills `factors` from `place` on with those of `number`, largest first. `best` gets those that differ least."""
    left, found = len(factors) - place, False
    if left <= 1 or number == 1:
        if (not left and number > 1) or (left and place and number > factors[place - 1]):
            return False
        factors[place:] = [number] * left
        if best and (not best[0] or factors[0] - factors[-1] < best[0] - best[-1]):
            best[:] = factors
        return True
    for factor in _divisors(number):
        if place and factor > factors[place - 1]:
            break
        if factor > 1 and float(factor) ** left >= number:
            factors[place] = factor
            found |= _search(number // factor, factors, place + 1, best)
    return found


def _divisors(number: int) -> list[int]:
    small, large, divisor = [], [], 1
    while divisor * divisor <= number:
        if number % divisor == 0:
            small.append(divisor)
            if divisor * divisor < number:
                large.append(number // divisor)
        divisor += 1
    large.reverse()
    return small + large
