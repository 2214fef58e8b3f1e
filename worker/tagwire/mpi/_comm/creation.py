"""Making communicators from a communicator."""

from typing import TYPE_CHECKING, TypeVar

from tagwire import _constants as c
from tagwire._datatypes import arguments
from tagwire._errors import reraise
from tagwire._ops import blocking, communicators
from tagwire._progress import calls, waiting
from tagwire._progress.communicator import Communicator
from tagwire._progress.interrupts import uninterrupted
from tagwire._rank import process
from tagwire.mpi import _group, _handles, _hardware, _info
from tagwire.mpi._comm import state
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._errhandler import Reaction
from tagwire.mpi._group import Group
from tagwire.mpi._info import INFO_NULL, Info
from tagwire.mpi._requests.request import Request, of_collective
from tagwire_common.errors import Error

if TYPE_CHECKING:
    from tagwire.mpi._comm.classes import Intracomm

MOST_CPUS = 1 << 13
"""That Linux supports."""

C = TypeVar("C", bound=CommBase)

# Jedi takes `Self` for the class that a method is written in, and would offer only that one's methods.
_Self = TypeVar("_Self", bound="Creation")


class Policy:
    first_reaction: Reaction | None = None
    """The error handler of every new communicator. If None, each inherits its parent's."""


def child(cls: type[C], parent: CommState, core: Communicator | None, topology: object = None) -> C:
    """A new communicator with the error handler that `rc.errors` asks for. Without a communicator, a null one."""
    made: C
    if core is None:
        made = _handles.handle_on(cls, None)
        return made
    comm = CommState()
    comm.open(core)
    comm.topology, comm.reaction = topology, Policy.first_reaction or parent.reaction
    made = _handles.handle_on(cls, comm)
    if parent.plain_handle is not None and Policy.first_reaction is None:
        comm.plain_handle = _handles.plain_copy(made)
    return made


def subset(comm: CommState, members: list[int], call: str, among: Communicator | None = None) -> Communicator | None:
    """All of `comm` call this, or else all of `among`."""
    callers = comm.core if among is None else among
    try:
        blocking.run(callers, communicators.meeting(callers, "split"), call)
    except Error as cause:
        reraise(comm.translate(cause), cause)
    return communicators.subset(callers, members)


def _duplicate(handle: C, comm: CommState, hints: dict[str, str]) -> C:
    duplicate = child(type(handle), comm, communicators.copy_of(comm.core), comm.topology)
    copy = state.live(duplicate)
    copy.hints, copy.has_job_attributes, copy.members = hints, comm.has_job_attributes, comm.members
    return handle._copy_attributes_(duplicate)


def _hints(comm: CommState, info: Info | None) -> dict[str, str]:
    return dict(comm.hints) if info is None else _info.hints_of(info)


def members_within(comm: CommState, group: Group) -> list[int]:
    members = _group.members_of(group)
    if not set(members) <= set(comm.members):
        raise comm.error(
            c.ERR_GROUP, "the group has processes that are not in the communicator" + "'s local group" * comm.is_inter
        )
    return members


class Creation(CommBase):
    def _part_class_(self) -> "type[Intracomm]":
        """The class of a communicator that is made from some of this one's ranks."""
        return self._family_.root  # type: ignore[return-value]

    @uninterrupted
    def Dup(self: _Self, info: Info | None = None) -> _Self:
        """The same ranks and topology, and the attributes that have a copy function, with messages of its own."""
        comm = state.live(self)
        hints = _hints(comm, info)
        comm.run(communicators.meeting(comm.core, "dup"), "Dup")
        return _duplicate(self, comm, hints)

    def Clone(self: _Self) -> _Self:
        """The same as `Dup`."""
        return Creation.Dup(self)

    def Dup_with_info(self: _Self, info: Info) -> _Self:
        """Like `Dup`, with new hints."""
        return Creation.Dup(self, Info._expect_(info))

    @uninterrupted
    def Idup(self: _Self, info: Info | None = None) -> tuple[_Self, Request]:
        """Starts a `Dup`. Returns the new communicator, and the request to wait for before using it."""
        comm = state.live(self)
        hints = _hints(comm, info)
        request = of_collective(comm, communicators.meeting(comm.core, "dup"), "Idup")
        return _duplicate(self, comm, hints), request

    def Idup_with_info(self: _Self, info: Info) -> tuple[_Self, Request]:
        """Like `Idup`, with new hints."""
        return Creation.Idup(self, Info._expect_(info))

    @uninterrupted
    def Create(self, group: Group) -> "Intracomm":
        """A communicator of `group`, or a null one outside it. Each side of an inter-communicator gives its own."""
        comm = state.live(self)
        members = members_within(comm, group)
        if not comm.is_inter:
            return child(self._part_class_(), comm, subset(comm, members, "Create"))
        me = comm.members[comm.rank]
        color, key = (0, members.index(me)) if me in members else (None, 0)
        return child(self._part_class_(), comm, comm.run(communicators.split(comm.core, color, key), "Create"))

    @uninterrupted
    def Split(self, color: int = 0, key: int = 0) -> "Intracomm":
        """The ranks of equal `color`, in the order of `key`. A color of UNDEFINED gives a null communicator."""
        comm, color = state.live(self), arguments.integer(color)
        if color < 0 and color != c.UNDEFINED:
            raise comm.error(c.ERR_ARG, f"a color is UNDEFINED or not negative, and this one is {color}")
        splitting = communicators.split(comm.core, None if color == c.UNDEFINED else color, arguments.integer(key))
        return child(self._part_class_(), comm, comm.run(splitting, "Split"))

    def Split_type(self, split_type: int, key: int = 0, info: Info = INFO_NULL) -> "Intracomm":
        """COMM_TYPE_SHARED groups the ranks of each worker. A guided split takes a key of `Get_hw_resource_info`."""
        guided = (c.COMM_TYPE_HW_GUIDED, c.COMM_TYPE_RESOURCE_GUIDED)
        if split_type not in (c.COMM_TYPE_SHARED, c.COMM_TYPE_HW_UNGUIDED, c.UNDEFINED, *guided):
            raise state.live(self).error(c.ERR_ARG, f"{split_type} is not a way to split")
        resource = _info.hints_of(info).get("mpi_hw_resource_type")
        if split_type not in guided:
            resource = _hardware.SHARED_MEMORY if split_type == c.COMM_TYPE_SHARED else None
        cpu = _hardware.instance_of(resource)
        return Creation.Split(self, c.UNDEFINED if cpu is None else process.worker() * MOST_CPUS + cpu, key)

    @uninterrupted
    def Disconnect(self) -> None:
        """Waits for this rank's sends on the communicator, and frees it. All its ranks call this."""
        calls.record_entry("Disconnect")
        waiting.wait_all(state.live(self).core.unfinished_sends(), "Disconnect")
        CommBase.Free(self)
