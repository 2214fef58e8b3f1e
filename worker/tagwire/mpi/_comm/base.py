"""A communicator's identity: rank and size, group, name, hints, attributes and error handler."""

import os
from collections.abc import Callable
from typing import Any, NoReturn

from tagwire import _constants as c
from tagwire._datatypes.arguments import integer
from tagwire._errors import error, last_used_code
from tagwire._native import handles, states
from tagwire._native.states import LARGEST_TAG
from tagwire._rank import process
from tagwire.mpi import _group
from tagwire.mpi._attributes import Labelled
from tagwire.mpi._comm import state
from tagwire.mpi._comm.common import Shared, UserReaction
from tagwire.mpi._comm.predefined import NOT_RUNNING, SELF, WORLD
from tagwire.mpi._comm.state import CommState

_JOB_ATTRIBUTES: dict[int, Callable[[], int]] = {
    c.TAG_UB: lambda: LARGEST_TAG,
    c.IO: lambda: c.ANY_SOURCE,
    c.WTIME_IS_GLOBAL: lambda: 0,
    c.APPNUM: lambda: int(os.environ.get("TAGWIRE_APPNUM", "0")),
    c.UNIVERSE_SIZE: lambda: process.universe_size(),
    c.LASTUSEDCODE: last_used_code,
}


class CommBase(Labelled[CommState], Shared[CommState]):
    def _live_(self) -> CommState:
        own = handles.state_of(self)
        if isinstance(own, CommState) and own.usable:
            return own
        if own is WORLD or own is SELF:
            raise error(c.ERR_OTHER, NOT_RUNNING)
        raise error(c.ERR_COMM, "this communicator is null, or has been freed")

    def Get_size(self) -> int:
        """Returns the number of ranks in the communicator, or in an inter-communicator's local group."""
        return _called(self).size

    def Get_rank(self) -> int:
        """Returns this process's rank in the communicator, from 0."""
        return _called(self).rank

    @property
    def size(self) -> int:
        """The number of ranks in the communicator."""
        return self.Get_size()

    @property
    def rank(self) -> int:
        """This process's rank in the communicator, from 0."""
        return self.Get_rank()

    def Compare(self, comm: "CommBase") -> int:
        """Returns `IDENT`, `CONGRUENT`, `SIMILAR` or `UNEQUAL`."""
        mine, theirs = state.live(self), state.live(comm)
        if mine is theirs:
            return c.IDENT
        results = (
            _group.compare(mine.members, theirs.members),
            _group.compare(mine.remote_members, theirs.remote_members),
        )
        return c.UNEQUAL if c.UNEQUAL in results else c.SIMILAR if c.SIMILAR in results else c.CONGRUENT

    def Is_inter(self) -> bool:
        """Whether this is an inter-communicator."""
        return state.live(self).is_inter

    def Is_intra(self) -> bool:
        """Whether this is an intra-communicator."""
        return not state.live(self).is_inter

    def Get_topology(self) -> int:
        """CART, GRAPH, DIST_GRAPH or UNDEFINED."""
        topology = state.live(self).topology
        return states.UNDEFINED if topology is None else int(topology.kind)

    def Set_name(self, name: str) -> None:
        """Diagnosis and the dashboard show the name too."""
        own = state.live(self)
        Labelled.Set_name(self, name)
        own.core.name = own.name or own.core.name

    is_inter = property(Is_inter)
    is_intra = property(Is_intra)
    topology = property(Get_topology)
    is_topo = property(lambda self: self.Get_topology() != c.UNDEFINED, doc="Whether it has a topology.")

    def Get_attr(self, keyval: int) -> Any:
        """Returns the attribute under `keyval`, such as `TAG_UB`, or None."""
        if keyval in _JOB_ATTRIBUTES:
            return _JOB_ATTRIBUTES[keyval]() if state.live(self).has_job_attributes else None
        return Labelled.Get_attr(self, keyval)

    def Abort(self, errorcode: int = 1) -> NoReturn:
        """Ends the whole job, with `errorcode` as its exit status."""
        process.abort(integer(errorcode), f"MPI Abort was called with error code {errorcode}")

    def Free(self) -> None:
        """Operations that are under way carry on."""
        own = state.live(self)
        Labelled.Free(self)
        own.usable = False
        if type(own.reaction) is not UserReaction:  # Nothing else reads it, and it would keep the state in a cycle.
            own.plain_handle = None


def _called(handle: object) -> CommState:
    comm = state.live(handle)
    comm.core.loop.note_caller()
    return comm
