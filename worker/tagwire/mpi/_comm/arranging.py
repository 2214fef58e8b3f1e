"""Arranging a communicator's ranks in a topology. Ranks are never reordered."""

from collections.abc import Sequence
from math import prod
from typing import Any

from tagwire import _constants as c
from tagwire._collectives import objects
from tagwire._datatypes import arguments
from tagwire._progress.communicator import Communicator
from tagwire.mpi._comm.creation import subset
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._comm.topologies import DistributedGraph, Graph, Grid, Topology

Arranged = tuple[Communicator | None, Topology | None]
"""Both are None on a rank that is left out."""
Weights = Sequence[int] | int | None


def grid_shape(comm: CommState, dims: Sequence[int], periods: Any) -> tuple[list[int], list[int]]:
    shape = arguments.integers(dims)
    if periods is None or isinstance(periods, bool):
        periods = [periods] * len(shape)
    if (shape and min(shape) < 1) or prod(shape) > comm.core.size:
        raise comm.error(c.ERR_ARG, f"a grid of shape {shape} does not fit a communicator of {comm.core.size}")
    return shape, [int(bool(periodic)) for periodic in arguments.exactly(len(shape), periods)]


def grid(comm: CommState, dims: Sequence[int], periods: Any) -> Arranged:
    shape, wraps = grid_shape(comm, dims, periods)
    core = subset(comm, comm.members[: prod(shape)], "Create_cart")
    return core, None if core is None else Grid(shape, wraps, core.rank)


def subgrid(comm: CommState, remain_dims: Sequence[Any]) -> Arranged:
    whole: Grid = comm.topology
    kept = [axis for axis, remains in enumerate(arguments.exactly(len(whole.dims), remain_dims)) if remains]
    dropped = [axis for axis in range(len(whole.dims)) if axis not in kept]
    members = [
        member
        for rank, member in enumerate(comm.members)
        if all(whole.coords_of(rank)[axis] == whole.coords[axis] for axis in dropped)
    ]
    rank = members.index(comm.members[comm.core.rank])
    return subset(comm, members, "Sub"), Grid([whole.dims[a] for a in kept], [whole.periods[a] for a in kept], rank)


def graph_shape(comm: CommState, index: Sequence[int], edges: Sequence[int]) -> tuple[list[int], list[int]]:
    ends, targets = arguments.integers(index), arguments.integers(edges)
    if len(ends) > 1 and ends[0] == 0 and ends[-1] == len(targets):
        del ends[0]  # mpi4py also takes the compressed-row form, which starts with 0
    if len(ends) > comm.core.size:
        raise comm.error(c.ERR_ARG, f"a graph of {len(ends)} nodes does not fit a communicator of {comm.core.size}")
    if ends and (ends != sorted(ends) or ends[0] < 0 or ends[-1] > len(targets)):
        raise comm.error(c.ERR_ARG, f"index must count up to at most the {len(targets)} edges: {ends}")
    if any(not 0 <= target < len(ends) for target in targets):
        raise comm.error(c.ERR_ARG, f"an edge leads outside the graph's {len(ends)} nodes")
    return ends, targets


def graph(comm: CommState, index: Sequence[int], edges: Sequence[int]) -> Arranged:
    ends, targets = graph_shape(comm, index, edges)
    core = subset(comm, comm.members[: len(ends)], "Create_graph")
    return core, None if core is None else Graph(ends, targets, core.rank)


def adjacent_graph(
    comm: CommState,
    sources: Sequence[int] | None,
    destinations: Sequence[int] | None,
    sourceweights: Weights,
    destweights: Weights,
) -> Arranged:
    inward, outward = _ranks(comm, sources), _ranks(comm, destinations)
    weights_in, weights_out = _weights(sourceweights, len(inward)), _weights(destweights, len(outward))
    weights = None
    if weights_in is not None or weights_out is not None:
        weights = arguments.exactly(len(inward), weights_in or ()), arguments.exactly(len(outward), weights_out or ())
    return subset(comm, comm.members, "Create_dist_graph_adjacent"), DistributedGraph(inward, outward, weights)


def distributed_graph(
    comm: CommState, sources: Sequence[int], degrees: Sequence[int], destinations: Sequence[int], weights: Weights
) -> Arranged:
    """Any rank may name any edge, so each edge is sent to both of its ends."""
    origins = _ranks(comm, sources)
    fanned = zip(origins, arguments.integers(degrees, len(origins)), strict=True)
    tails = [origin for origin, degree in fanned for _ in range(degree)]
    heads = arguments.exactly(len(tails), _ranks(comm, destinations))
    given = _weights(weights, len(tails))
    news: list[list[tuple[int, int, int]]] = [[] for _ in comm.members]
    for edge in zip(tails, heads, given or [1] * len(tails), strict=True):
        for end in set(edge[:2]):
            news[end].append(edge)
    heard = comm.run(objects.alltoall(comm.core, news), "Create_dist_graph")
    rank, edges = comm.core.rank, [edge for told in heard for edge in told]
    inward, outward = [edge for edge in edges if edge[1] == rank], [edge for edge in edges if edge[0] == rank]
    found = None if given is None else ([edge[2] for edge in inward], [edge[2] for edge in outward])
    topology = DistributedGraph([edge[0] for edge in inward], [edge[1] for edge in outward], found)
    return subset(comm, comm.members, "Create_dist_graph"), topology


def _ranks(comm: CommState, ranks: Sequence[int] | None) -> list[int]:
    checked = [] if ranks is None else arguments.integers(ranks)
    for rank in checked:
        if not 0 <= rank < comm.core.size and rank != c.PROC_NULL:
            raise comm.no_such_rank(rank, c.ERR_ARG)
    return checked


def _weights(weights: Any, edges: int) -> list[int] | None:
    if weights is None or (arguments.is_integer(weights) and weights == c.UNWEIGHTED):
        return None
    return arguments.integers(() if arguments.is_integer(weights) and weights == c.WEIGHTS_EMPTY else weights, edges)
