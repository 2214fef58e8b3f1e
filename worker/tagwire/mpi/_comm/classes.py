"""Comm and its subclasses, and the predefined communicators."""

from collections.abc import Sequence
from functools import cache, partial
from math import prod
from typing import Any, Self

from tagwire import _constants as c
from tagwire._datatypes import arguments
from tagwire._ops import intercomms
from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi import _ports
from tagwire.mpi._comm import arranging, joining, spawning, state
from tagwire.mpi._comm.arranging import Weights
from tagwire.mpi._comm.blocking import BlockingCollectives
from tagwire.mpi._comm.buffered import Buffers
from tagwire.mpi._comm.creation import child, members_within, subset
from tagwire.mpi._comm.neighbors import NeighborCollectives
from tagwire.mpi._comm.nonblocking import NonblockingCollectives
from tagwire.mpi._comm.objects import ObjectCollectives
from tagwire.mpi._comm.partitioned import Partitions
from tagwire.mpi._comm.persistent import PersistentCollectives
from tagwire.mpi._comm.predefined import SELF, WORLD
from tagwire.mpi._comm.receives import Receives
from tagwire.mpi._comm.recovery import Recovery
from tagwire.mpi._comm.sends import Sends
from tagwire.mpi._comm.spawning import Arguments, Path
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._comm.topologies import DistributedGraph, Graph, Grid, Topology
from tagwire.mpi._errhandler import Errhandler
from tagwire.mpi._group import Group, group_of
from tagwire.mpi._info import INFO_NULL, Info

__all__ = [
    "COMM_NULL",
    "COMM_SELF",
    "COMM_WORLD",
    "Cartcomm",
    "Comm",
    "Distgraphcomm",
    "Graphcomm",
    "Intercomm",
    "Intracomm",
    "Topocomm",
]


class Comm(
    Sends,
    Receives,
    Buffers,
    Partitions,
    BlockingCollectives,
    NonblockingCollectives,
    PersistentCollectives,
    ObjectCollectives,
    Recovery,
    kind="Comm",
    invalid=c.ERR_COMM,
):
    """A communicator. `Comm(other)` is another handle on `other`, which is how a subclass wraps one."""

    def _share_(self, other: Self) -> None:
        if other._state_ is not None and not self._suits_(other._state_):
            raise TypeError(f"this communicator is no {type(self).__name__}")
        super()._share_(other)

    def _suits_(self, comm: CommState) -> bool:
        return True

    def _plain_class_(self) -> type[Any]:
        comm = self._state_
        if comm is None:
            return Comm
        return Intercomm if comm.is_inter else _BY_TOPOLOGY.get(type(comm.topology), Intracomm)

    @classmethod
    def Get_parent(cls) -> "Intercomm":
        """The communicator to the ranks that spawned this one. It is null if none did, and once it is disconnected."""
        parent = _parent()
        return parent if parent._state_ is None or parent._state_.usable else _NO_PARENT

    @classmethod
    def Join(cls, fd: int) -> "Intercomm":
        """Makes a communicator of the two processes, of one job, that a connected socket leads between."""
        return child(Intercomm, SELF, _ports.join(arguments.integer(fd)))


class Intercomm(Comm):
    """A communicator between two groups. The ranks in its calls are those of the remote group."""

    def _suits_(self, comm: CommState) -> bool:
        return comm.is_inter

    def _part_class_(self) -> type[Any]:
        return Intercomm

    @classmethod
    @uninterrupted
    def Create_from_groups(
        cls,
        local_group: Group,
        local_leader: int,
        remote_group: Group,
        remote_leader: int,
        stringtag: str = "org.mpi4py",
        info: Info = INFO_NULL,
        errhandler: Errhandler | None = None,
    ) -> Self:
        """Joins two groups that have no process in common. All their members call this, with the same `stringtag`."""
        core = joining.of_groups(local_group, local_leader, remote_group, remote_leader, stringtag)
        return joining.orphan(cls, core, info, errhandler)

    def Get_remote_group(self) -> Group:
        """Returns the group at the other end."""
        group: Group = group_of(Group, state.live(self).remote_members)
        return group

    def Get_remote_size(self) -> int:
        """Returns the number of ranks in the remote group."""
        return state.live(self).peer_count

    remote_group = property(Get_remote_group)
    remote_size = property(Get_remote_size)

    @uninterrupted
    def Merge(self, high: bool = False) -> "Intracomm":
        """Makes an intra-communicator of both groups, in which the one that says `high` comes last."""
        comm = state.live(self)
        merged = comm.run(intercomms.merge(comm.core, bool(high)), "Merge")
        if merged is None:
            raise comm.error(c.ERR_ARG, "the ranks of one group gave Merge different values of `high`")
        return child(Intracomm, comm, merged)


class Intracomm(Comm):
    """A communicator within one group of ranks."""

    def _suits_(self, comm: CommState) -> bool:
        return not comm.is_inter

    def _part_class_(self) -> type[Any]:
        return Intracomm

    @uninterrupted
    def Create_group(self, group: Group, tag: int = 0) -> "Intracomm":
        """Like `Create`, but only the group's members call it."""
        comm = state.live(self)
        if tag < 0:
            raise comm.error(c.ERR_TAG, f"{tag} is negative")
        tag, members = arguments.integer(tag), members_within(comm, group)
        if comm.core.is_revoked():
            raise comm.error(c.ERR_REVOKED, "Shrink gives a working one")
        if comm.members[comm.rank] not in members:
            return Intracomm._of_(None)
        earlier = comm.group_creations[tag, *members] = comm.group_creations.get((tag, *members), 0) + 1
        among = comm.core.derive(members, ("group", tag, earlier))
        among.name = f"a group of {comm.core.name}"
        return child(Intracomm, comm, subset(comm, members, "Create_group", among))

    @classmethod
    @uninterrupted
    def Create_from_group(
        cls, group: Group, stringtag: str = "org.mpi4py", info: Info = INFO_NULL, errhandler: Errhandler | None = None
    ) -> Self:
        """Makes a communicator of `group`. Only its members call this, all with the same `stringtag`."""
        return joining.orphan(cls, joining.of_group(group, stringtag), info, errhandler)

    @uninterrupted
    def Create_intercomm(
        self, local_leader: int, peer_comm: "Intracomm", remote_leader: int, tag: int = 0
    ) -> Intercomm:
        """Joins these ranks and another group. The two leaders meet by a message with `tag` on `peer_comm`."""
        comm = state.live(self)
        return child(Intercomm, comm, joining.by_leaders(comm, local_leader, peer_comm, remote_leader, tag))

    @uninterrupted
    def Spawn(
        self,
        command: Path,
        args: Arguments = None,
        maxprocs: int = 1,
        info: Info = INFO_NULL,
        root: int = 0,
        errcodes: list[int] | None = None,
    ) -> Intercomm:
        """Starts `maxprocs` processes, with a COMM_WORLD of their own, and returns once all have started MPI."""
        comm, codes = state.live(self), list[list[int]]()
        root = _ports.root_of(comm, root)
        commands = partial(spawning.one, command, args, maxprocs, info)
        try:
            return child(Intercomm, comm, spawning.spawn(comm, root, commands, codes, "Spawn"))
        finally:
            if errcodes is not None and codes:
                errcodes[:] = codes[0]

    @uninterrupted
    def Spawn_multiple(
        self,
        command: Sequence[Path],
        args: Sequence[Arguments] | None = None,
        maxprocs: Sequence[int] | int | None = None,
        info: Sequence[Info] | Info = INFO_NULL,
        root: int = 0,
        errcodes: list[list[int]] | None = None,
    ) -> Intercomm:
        """Like `Spawn`, for several programs that share one COMM_WORLD."""
        comm = state.live(self)
        root = _ports.root_of(comm, root)
        commands = partial(spawning.several, command, args, maxprocs, info)
        codes = [] if errcodes is None else errcodes
        return child(Intercomm, comm, spawning.spawn(comm, root, commands, codes, "Spawn_multiple"))

    @uninterrupted
    def Accept(self, port_name: str, info: Info = INFO_NULL, root: int = 0) -> Intercomm:
        """Waits until another group of the job's processes connects to the port."""
        comm = state.live(self)
        Info._expect_(info)
        return child(Intercomm, comm, _ports.meet(comm, port_name, _ports.root_of(comm, root), accepts=True))

    @uninterrupted
    def Connect(self, port_name: str, info: Info = INFO_NULL, root: int = 0) -> Intercomm:
        """Waits until another group of the job's processes accepts at the port."""
        comm = state.live(self)
        Info._expect_(info)
        return child(Intercomm, comm, _ports.meet(comm, port_name, _ports.root_of(comm, root), accepts=False))

    @uninterrupted
    def Create_cart(
        self, dims: Sequence[int], periods: Sequence[bool] | bool | None = None, reorder: bool = False
    ) -> "Cartcomm":
        """Ranks beyond the grid get a null communicator."""
        comm = state.live(self)
        return child(Cartcomm, comm, *arranging.grid(comm, dims, periods))

    @uninterrupted
    def Create_graph(self, index: Sequence[int], edges: Sequence[int], reorder: bool = False) -> "Graphcomm":
        """Makes a communicator with a graph topology, which every rank gives in full."""
        comm = state.live(self)
        return child(Graphcomm, comm, *arranging.graph(comm, index, edges))

    @uninterrupted
    def Create_dist_graph_adjacent(
        self,
        sources: Sequence[int],
        destinations: Sequence[int],
        sourceweights: Weights = None,
        destweights: Weights = None,
        info: Info = INFO_NULL,
        reorder: bool = False,
    ) -> "Distgraphcomm":
        """Makes a communicator with a graph topology, in which each rank names its own neighbours."""
        comm = state.live(self)
        arranged = arranging.adjacent_graph(comm, sources, destinations, sourceweights, destweights)
        return child(Distgraphcomm, comm, *arranged)

    @uninterrupted
    def Create_dist_graph(
        self,
        sources: Sequence[int],
        degrees: Sequence[int],
        destinations: Sequence[int],
        weights: Weights = None,
        info: Info = INFO_NULL,
        reorder: bool = False,
    ) -> "Distgraphcomm":
        """Makes a communicator with a graph topology, in which any rank may name any edge."""
        comm = state.live(self)
        return child(Distgraphcomm, comm, *arranging.distributed_graph(comm, sources, degrees, destinations, weights))

    def Cart_map(self, dims: Sequence[int], periods: Sequence[bool] | bool | None = None) -> int:
        """Returns the rank that this process would have in such a grid, or `UNDEFINED`."""
        return self._rank_among_(prod(arranging.grid_shape(state.live(self), dims, periods)[0]))

    def Graph_map(self, index: Sequence[int], edges: Sequence[int]) -> int:
        """Returns the rank that this process would have in such a graph, or `UNDEFINED`."""
        return self._rank_among_(len(arranging.graph_shape(state.live(self), index, edges)[0]))

    def _rank_among_(self, nodes: int) -> int:
        rank = state.live(self).core.rank
        return rank if rank < nodes else c.UNDEFINED


class Topocomm(Intracomm, NeighborCollectives):
    """A communicator whose ranks have neighbours."""

    _shape_: type[Topology] = Topology

    def _suits_(self, comm: CommState) -> bool:
        return isinstance(comm.topology, self._shape_)

    inedges = property(
        lambda self: list(state.live(self).topology.sources), doc="The ranks that this one receives from."
    )
    outedges = property(
        lambda self: list(state.live(self).topology.destinations), doc="The ranks that this one sends to."
    )
    inoutedges = property(lambda self: (self.inedges, self.outedges), doc="Both of those lists.")
    indegree = property(lambda self: len(self.inedges), doc="The number of incoming edges.")
    outdegree = property(lambda self: len(self.outedges), doc="The number of outgoing edges.")
    degrees = property(lambda self: (self.indegree, self.outdegree), doc="Both of those numbers.")


class Cartcomm(Topocomm):
    """Ranks on a grid, in row-major order."""

    _shape_ = Grid

    def Get_dim(self) -> int:
        """Returns the grid's number of dimensions."""
        return len(_grid(self).dims)

    def Get_topo(self) -> tuple[list[int], list[int], list[int]]:
        """The grid's shape, whether each dimension wraps around, and this rank's coordinates."""
        grid = _grid(self)
        return grid.dims[:], grid.periods[:], grid.coords[:]

    dim = ndim = property(Get_dim)
    topo = property(Get_topo)
    dims = property(lambda self: self.Get_topo()[0], doc="The grid's shape.")
    periods = property(lambda self: self.Get_topo()[1], doc="Whether each dimension wraps around.")
    coords = property(lambda self: self.Get_topo()[2], doc="This rank's coordinates.")

    def Get_cart_rank(self, coords: Sequence[int]) -> int:
        """Returns the rank at these coordinates."""
        rank = _grid(self).rank_at(arguments.integers(coords, len(_grid(self).dims)))
        if rank == c.PROC_NULL:
            raise state.live(self).error(c.ERR_ARG, f"{list(coords)} is outside a grid of shape {self.dims}")
        return rank

    def Get_coords(self, rank: int) -> list[int]:
        """Returns the coordinates of `rank`."""
        return _grid(self).coords_of(_checked_rank(state.live(self), rank))

    def Shift(self, direction: int, disp: int) -> tuple[int, int]:
        """The ranks to receive from and send to when data moves by `disp` along a dimension."""
        grid, axis, distance = _grid(self), arguments.small(direction), arguments.integer(disp)
        if not 0 <= axis < len(grid.dims):
            raise state.live(self).error(c.ERR_DIMS, f"a grid of shape {grid.dims} has no dimension {direction}")
        return grid.step(axis, -distance), grid.step(axis, distance)

    @uninterrupted
    def Sub(self, remain_dims: Sequence[bool]) -> "Cartcomm":
        """Splits the grid into smaller ones, which keep the dimensions that are true in `remain_dims`."""
        comm = state.live(self)
        return child(Cartcomm, comm, *arranging.subgrid(comm, remain_dims))


class Graphcomm(Topocomm):
    """Ranks in a graph that each of them knows whole."""

    _shape_ = Graph

    def Get_dims(self) -> tuple[int, int]:
        """The numbers of nodes and edges."""
        graph = _graph(self)
        return len(graph.index), len(graph.edges)

    def Get_topo(self) -> tuple[list[int], list[int]]:
        """Returns the graph's index and edges."""
        graph = _graph(self)
        return list(graph.index), list(graph.edges)

    def Get_neighbors(self, rank: int) -> list[int]:
        """Returns the neighbours of `rank`."""
        graph = _graph(self)
        return graph.neighbors_of(_checked_rank(state.live(self), rank))

    def Get_neighbors_count(self, rank: int) -> int:
        """Returns how many neighbours `rank` has."""
        return len(_graph(self).neighbors_of(_checked_rank(state.live(self), rank)))

    dims = property(Get_dims)
    nnodes = property(lambda self: self.Get_dims()[0], doc="The number of nodes.")
    nedges = property(lambda self: self.Get_dims()[1], doc="The number of edges.")
    topo = property(Get_topo)
    index = property(lambda self: self.Get_topo()[0], doc="Where each node's edges end.")
    edges = property(lambda self: self.Get_topo()[1], doc="Every node's neighbours, in one list.")
    neighbors = Topocomm.outedges
    nneighbors = Topocomm.outdegree


class Distgraphcomm(Topocomm):
    """Ranks in a directed graph, of which each knows its own edges."""

    _shape_ = DistributedGraph

    def Get_dist_neighbors_count(self) -> tuple[int, int, bool]:
        """The numbers of incoming and outgoing edges, and whether they have weights."""
        graph = state.live(self).topology
        return len(graph.sources), len(graph.destinations), graph.weights is not None

    def Get_dist_neighbors(self) -> tuple[list[int], list[int], tuple[list[int], list[int]] | None]:
        """Returns this rank's sources, its destinations and their weights."""
        graph = state.live(self).topology
        weights = graph.weights
        return list(graph.sources), list(graph.destinations), weights and (list(weights[0]), list(weights[1]))


@cache
def _parent() -> Intercomm:
    parent = child(Intercomm, WORLD, spawning.to_parents())
    if parent:
        state.live(parent).name = "MPI_COMM_PARENT"
    return parent


def _grid(comm: object) -> Grid:
    grid: Grid = state.live(comm).topology
    if grid is None:
        raise TypeError("this communicator has no grid")
    return grid


def _graph(comm: object) -> Graph:
    graph: Graph = state.live(comm).topology
    if graph is None:
        raise TypeError("this communicator has no graph")
    return graph


def _checked_rank(comm: CommState, rank: int) -> int:
    if not 0 <= rank < comm.core.size:
        raise comm.no_such_rank(rank)
    return arguments.integer(rank)


_BY_TOPOLOGY: dict[type, type[Comm]] = {Grid: Cartcomm, Graph: Graphcomm, DistributedGraph: Distgraphcomm}

COMM_WORLD: Intracomm = Intracomm._define_("COMM_WORLD", WORLD)
COMM_SELF: Intracomm = Intracomm._define_("COMM_SELF", SELF)
COMM_NULL: Comm = Comm._define_("COMM_NULL", None)
_NO_PARENT = Intercomm._of_(None)
