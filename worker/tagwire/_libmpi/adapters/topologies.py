"""The calls on topologies whose arrays have no length beside them."""

from typing import Any

from tagwire import _constants as c
from tagwire._libmpi import memory
from tagwire._libmpi.adapters.communicators import Method, inherit
from tagwire.mpi import _names as MPI


def for_each_axis(method: Method, comm: MPI.Cartcomm, address: int) -> Any:
    return method(comm, memory.integers(address, comm.Get_dim()))


def subgrid(method: Method, comm: MPI.Cartcomm, address: int) -> Any:
    return inherit(method, comm, memory.integers(address, comm.Get_dim()))


def create_graph(method: Method, comm: MPI.Comm, ends: list[int], edges: int, reorder: int) -> Any:
    return inherit(method, comm, *_graph(ends, edges), reorder)


def map_graph(method: Method, comm: MPI.Comm, ends: list[int], edges: int) -> Any:
    return method(comm, *_graph(ends, edges))


def _graph(ends: list[int], edges: int) -> tuple[list[int], list[int]]:
    """In the form that starts with 0, since a first node without edges would pass for that."""
    return ([0, *ends], memory.integers(edges, ends[-1])) if ends else ([], [])


def get_graph(method: Method, comm: MPI.Comm, most_nodes: int, most_edges: int) -> tuple[list[int], list[int]]:
    ends, edges = method(comm)
    return ends[:most_nodes], edges[:most_edges]


def distributed(
    method: Method, comm: MPI.Comm, sources: list[int], degrees: list[int], heads: int, weights: int, *rest: Any
) -> Any:
    edges = sum(degrees)
    return inherit(method, comm, sources, degrees, memory.integers(heads, edges), _weights(weights, edges), *rest)


def adjacent(
    method: Method, comm: MPI.Comm, sources: list[int], inward: int, destinations: list[int], outward: int, *rest: Any
) -> Any:
    weights = _weights(inward, len(sources)), _weights(outward, len(destinations))
    return inherit(method, comm, sources, destinations, *weights, *rest)


def _weights(address: int, edges: int) -> list[int] | int:
    return address if address in (c.UNWEIGHTED, c.WEIGHTS_EMPTY) else memory.integers(address, edges)


def neighbors(method: Method, comm: MPI.Comm, *arguments: int) -> None:
    """The arguments are a length, the ranks and their weights, for the sources and then for the destinations."""
    *ranks, weights = method(comm)
    for side, (most, ranks_at, weights_at) in enumerate((arguments[:3], arguments[3:])):
        memory.put_integers(ranks_at, ranks[side][:most])
        if weights is not None and weights_at not in (c.UNWEIGHTED, c.WEIGHTS_EMPTY):
            memory.put_integers(weights_at, weights[side][:most])
