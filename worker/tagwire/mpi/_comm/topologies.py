"""The shapes that a communicator's ranks can be arranged in, as one rank sees them."""

from collections.abc import Iterator, Sequence
from math import isqrt, prod

from tagwire import _constants as c
from tagwire._collectives.schedules import Schedule
from tagwire._datatypes.arguments import integer, integers, is_integer
from tagwire._errors import error

__all__ = ["Compute_dims"]


class Topology:
    kind: int
    sources: list[int]
    destinations: list[int]
    schedule: Schedule | None = None
    """That of all its collectives on buffers, once one has been called."""

    def sends(self) -> list[tuple[int, int]]:
        """Each destination with the index of its block, in the order of sending."""
        return [(rank, index) for index, rank in enumerate(self.destinations)]


class Grid(Topology):
    kind = c.CART

    def __init__(self, dims: list[int], periods: list[int], rank: int) -> None:
        self.dims = dims
        self.periods = periods
        self.coords = self.coords_of(rank)
        self.sources = self.destinations = [self.step(axis, by) for axis in range(len(dims)) for by in (-1, 1)]

    def coords_of(self, rank: int) -> list[int]:
        return [rank // prod(self.dims[axis + 1 :]) % length for axis, length in enumerate(self.dims)]

    def rank_at(self, coords: Sequence[int]) -> int:
        """PROC_NULL beyond the edge."""
        rank = 0
        for coord, length, periodic in zip(coords, self.dims, self.periods, strict=True):
            if not periodic and not 0 <= coord < length:
                return c.PROC_NULL
            rank = rank * length + coord % length
        return rank

    def step(self, axis: int, by: int) -> int:
        return self.rank_at([coord + by * (each == axis) for each, coord in enumerate(self.coords)])

    def sends(self) -> list[tuple[int, int]]:
        """Upwards first: if both neighbours are one rank, that block must meet its first receive, from below."""
        sends = super().sends()
        return [sends[place ^ 1] for place in range(len(sends))]


class Graph(Topology):
    kind = c.GRAPH

    def __init__(self, index: list[int], edges: list[int], rank: int) -> None:
        self.index = index
        self.edges = edges
        self.sources = self.destinations = self.neighbors_of(rank)

    def neighbors_of(self, rank: int) -> list[int]:
        return self.edges[self.index[rank - 1] if rank else 0 : self.index[rank]]


class DistributedGraph(Topology):
    kind = c.DIST_GRAPH

    def __init__(
        self, sources: list[int], destinations: list[int], weights: tuple[list[int], list[int]] | None
    ) -> None:
        self.sources = sources
        self.destinations = destinations
        self.weights = weights


def Compute_dims(nnodes: int, dims: int | Sequence[int]) -> list[int]:
    """A grid of `nnodes` that is as near a cube as can be. `dims` is its rank, or its shape with 0 for any length."""
    nnodes = integer(nnodes)
    shape = [0] * dims if is_integer(dims) else integers(dims)  # type: ignore[operator, arg-type]
    fixed = prod(length for length in shape if length)
    fits = nnodes > 0 and fixed > 0 and not nnodes % fixed
    choices = _factorings(nnodes // fixed, shape.count(0), nnodes) if fits else ()
    best = min(choices, key=lambda factors: (max(factors, default=0) - min(factors, default=0), factors), default=None)
    if best is None or min(shape, default=0) < 0:
        raise error(c.ERR_DIMS, f"{nnodes} ranks cannot fill a grid of shape {shape}")
    chosen = iter(best)
    return [length or next(chosen) for length in shape]


def _factorings(number: int, parts: int, largest: int) -> Iterator[tuple[int, ...]]:
    """Every way to write `number` as a product of `parts` factors, from the largest down."""
    if number == 1:
        yield (1,) * parts
    elif parts:
        small = [factor for factor in range(1, isqrt(number) + 1) if number % factor == 0]
        for factor in {*small, *(number // factor for factor in small)}:
            if factor <= largest and factor**parts >= number:
                yield from ((factor, *rest) for rest in _factorings(number // factor, parts - 1, factor))
