"""Cartesian, graph and distributed-graph topologies, and the collectives among neighbours."""

import numpy as np
from mpi4py import MPI
from recording import case, main, named, outcome, ranks

RANKS = (6,)

world = MPI.COMM_WORLD
rank, size = world.rank, world.size


def kind(comm):
    return named(comm.topology, "CART", "GRAPH", "DIST_GRAPH", "UNDEFINED")


def among_neighbors(comm):
    inward, outward = comm.degrees
    own, sent = np.array([rank, -rank], "i"), np.arange(2 * outward, dtype="i") + 100 * rank
    gaps = MPI.INT.Create_vector(2, 1, 2).Commit()
    spaced = [2] * inward, [3 * edge for edge in reversed(range(inward))]
    typed = [sent, [2] * outward, [8 * edge for edge in range(outward)], [MPI.INT] * outward]
    calls = [
        ("allgather", own, [2, MPI.INT]),
        ("allgather", own, [1, gaps]),
        ("allgatherv", own, [spaced]),
        ("alltoall", [sent, 2], [2]),
        ("alltoallv", [sent, 2], [*spaced, MPI.INT]),
        ("alltoallw", typed, [[1] * inward, [12 * edge for edge in range(inward)], [gaps] * inward]),
    ]
    results = [ranks(comm.inoutedges), comm.neighbor_allgather(rank)]
    results.append(comm.neighbor_alltoall([(rank, edge) for edge in range(outward)]))
    for name, sendbuf, rest in calls:
        into = np.full((3, 3 * inward), -1, "i")
        getattr(comm, f"Neighbor_{name}")(sendbuf, [into[0], *rest])
        getattr(comm, f"Ineighbor_{name}")(sendbuf=sendbuf, recvbuf=[into[1], *rest]).Wait()
        request = getattr(comm, f"Neighbor_{name}_init")(sendbuf, [into[2], *rest])
        request.Start()
        request.Wait()
        results.append(into)
    return results


@case
def dimensions():
    asked = [(12, 2), (12, [0, 3, 0]), (16, 3), (7, 2), (1, 3), (64, [0, 0, 0]), (6, (2, 3)), (7, [2, 0]), (6, [-1, 0])]
    return [outcome(MPI.Compute_dims, *each) for each in asked]


@case
def grids():
    results = []
    for dims, periods in [([2, 3], None), ([3, 2], [True, False]), ([2, 1, 2], True), ([5], [0])]:
        grid = world.Create_cart(dims, periods=periods, reorder=False)
        results.append((type(grid), bool(grid)))
        if grid:
            results.append((grid.topo, grid.dims, grid.periods, grid.coords, grid.dim, grid.ndim, kind(grid)))
            results.append([ranks(grid.Shift(axis, by)) for axis in range(grid.dim) for by in (-2, 0, 1, 5)])
            results.append([grid.Get_cart_rank(grid.Get_coords(each)) for each in range(grid.size)])
            results.append((type(grid.Dup()), grid.Dup().topo, type(grid.Split()), grid.Split().is_topo))
    return results


@case
def subgrids():
    grid = world.Create_cart([3, 1, 2], [True, False, False])
    parts = [grid.Sub(kept) for kept in ([True, False, False], [0, 1, 1], [1, 1, 1], [False] * 3)]
    return [(part.topo, part.allgather(rank)) for part in parts], grid.Get_cart_rank([-1, 0, 1])


@case
def grid_neighbors():
    return [among_neighbors(world.Create_cart(*shape)) for shape in [([2, 3],), ([6], [True]), ([3, 2], [True, False])]]


@case
def both_neighbors_are_one_rank():
    grid, into = world.Create_cart([2, 1, 3], True), np.zeros(6, "i")
    grid.Neighbor_alltoall(np.arange(6, dtype="i") + 10 * rank, into)
    return into


@case
def graphs():
    index, edges = [2, 3, 4, 6, 6], [1, 3, 0, 3, 0, 2]
    graph, twin = world.Create_graph(index, edges), world.Create_graph([0, *index], edges)
    if not graph:
        return type(graph), bool(twin)
    facts = graph.dims, graph.nnodes, graph.nedges, graph.topo, graph.index, graph.edges, twin.Get_topo()
    around = graph.neighbors, graph.nneighbors, graph.Get_neighbors(3), graph.Get_neighbors_count(4)
    return facts, around, kind(graph), among_neighbors(graph)


@case
def adjacent_graphs():
    sources, destinations = list(range(rank)), list(range(rank + 1, size))
    bare = world.Create_dist_graph_adjacent(sources, destinations)
    weighted = world.Create_dist_graph_adjacent([(rank - 1) % size], [(rank + 1) % size], [rank], destweights=[7])
    facts = [(each.Get_dist_neighbors_count(), each.Get_dist_neighbors(), kind(each)) for each in (bare, weighted)]
    return facts, type(bare.Dup()), among_neighbors(bare)


@case
def distributed_graphs():
    node = (rank + 2) % size
    graph = world.Create_dist_graph([node], [2], [(node + 1) % size, (node + 3) % size], [node, 10 + node])
    sources, destinations, (inward, outward) = graph.Get_dist_neighbors()
    from_root = ([0, 1], [1, 1], [1, 2]) if rank == 0 else ([], [], [])
    return (
        sorted(zip(sources, inward, strict=True)),
        sorted(zip(destinations, outward, strict=True)),
        graph.neighbor_allgather(rank) == sources,
        world.Create_dist_graph(*from_root).Get_dist_neighbors(),
    )


@case
def maps():
    # Open MPI gives a rank even to a process that the shape leaves out, so these shapes take all.
    return world.Cart_map([2, 3]), world.Cart_map([6], [True]), world.Graph_map(range(1, 7), [1, 2, 3, 4, 5, 0])


@case
def bad_arguments():
    grid = world.Create_cart([2, 3])
    return [
        outcome(world.Create_cart, [7]),
        outcome(world.Create_cart, [2, 3], [True]),
        outcome(world.Create_graph, [1] * 7, [0]),
        outcome(grid.Get_cart_rank, [2, 0]),
        outcome(grid.Get_cart_rank, [0]),
        outcome(grid.Get_coords, -1),
        outcome(grid.Sub, [True]),
        outcome(grid.neighbor_alltoall, [1]),
        outcome(world.Create_dist_graph_adjacent, [9], [0]),
    ]


main()
