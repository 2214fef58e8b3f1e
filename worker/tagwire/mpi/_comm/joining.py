"""Making communicators of ranks that need have no communicator in common."""

from collections.abc import Sequence
from itertools import count
from typing import TypeVar

from tagwire import _constants as c
from tagwire._datatypes import arguments
from tagwire._errors import error, reraise, text_of
from tagwire._native import buffers, headers, states
from tagwire._ops import intercomms, receives, sends
from tagwire._progress import calls
from tagwire._progress.communicator import Communicator
from tagwire._rank import process
from tagwire.mpi import _info
from tagwire.mpi._comm import state
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._comm.creation import child
from tagwire.mpi._comm.predefined import SELF
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._errhandler import Errhandler
from tagwire.mpi._group import Group, members_of
from tagwire.mpi._info import Info
from tagwire_common.errors import Error

C = TypeVar("C", bound=CommBase)

_serials = count()


def by_leaders(comm: CommState, local_leader: int, peer_comm: object, remote_leader: int, tag: int) -> Communicator:
    """As in MPI, only the leader's last three arguments count."""
    leader, bridge, other, number = arguments.integer(local_leader), None, 0, 0
    if not 0 <= leader < comm.size:
        raise comm.no_such_rank(leader)
    if leader == comm.rank:
        peer = state.live(peer_comm)
        bridge, other, number = peer.core, peer.destination(remote_leader), peer.tag(tag, 0)
        if other == c.PROC_NULL:
            raise peer.no_such_rank(remote_leader)
        if bridge.members[other] in comm.members and other != bridge.rank:
            raise comm.error(c.ERR_RANK, f"the remote leader, rank {remote_leader} of peer_comm, is in the local group")
    remote, key = comm.run(intercomms.meet(comm.core, leader, bridge, other, number), "Create_intercomm")
    if problem := _overlap(comm.members, remote):
        raise comm.error(c.ERR_ARG, problem)
    return intercomms.between(comm.core, remote, key)


def of_group(group: Group, stringtag: str) -> Communicator | None:
    """None for a process outside the group."""
    members, name = members_of(group), _checked(stringtag)
    return _founded(members, 0, name, "Create_from_group") if process.config().rank in members else None


def of_groups(
    local_group: Group, local_leader: int, remote_group: Group, remote_leader: int, stringtag: str
) -> Communicator | None:
    """None if either group is empty. The leaders have nothing to do, since every rank knows both groups."""
    local, remote, name = members_of(local_group), members_of(remote_group), _checked(stringtag)
    if not local or not remote:
        return None
    for leader, members in (local_leader, local), (remote_leader, remote):
        if not 0 <= arguments.integer(leader) < len(members):
            raise error(c.ERR_RANK, f"a group of {len(members)} has no rank {leader} to lead it")
    if process.config().rank not in local:
        raise error(c.ERR_GROUP, "the calling process is not in the local group")
    if problem := _overlap(local, remote):
        raise error(c.ERR_GROUP, problem)
    both, first_group = intercomms.in_order(local, remote)
    return _founded(both, first_group, name, "Create_from_groups")


def orphan(cls: type[C], core: Communicator | None, info: Info, errhandler: Errhandler | None) -> C:
    """The handle for a communicator that has no parent to inherit from."""
    made = child(cls, SELF, core)
    if made:
        comm = state.live(made)
        comm.hints, comm.has_job_attributes = _info.hints_of(info), True
        if errhandler is not None:
            made.Set_errhandler(errhandler)
    return made


def _checked(stringtag: str) -> str:
    name = text_of(stringtag)
    if len(name) > c.MAX_STRINGTAG_LEN:
        raise error(c.ERR_ARG, f"a stringtag has at most {c.MAX_STRINGTAG_LEN} characters, not {len(name)}")
    return name


def _overlap(local: Sequence[int], remote: Sequence[int]) -> str:
    shared = sorted(set(local).intersection(remote))
    return f"the two groups must have no process in common, but job rank {shared[0]} is in both" if shared else ""


def _founded(members: Sequence[int], first_group: int, stringtag: str, call: str) -> Communicator:
    """The first member tells the others a number that it has not used before.

    The ranks could count their calls instead, but would then have to remember every group and tag for ever.
    """
    calls.enter(call)
    meeting = process.world().unrelated(members, (call, stringtag, first_group))
    meeting.name = f"the group with the stringtag {stringtag!r}"
    try:
        if meeting.rank == 0:
            serial = next(_serials)
            for rank in range(1, meeting.size):
                sends.post(meeting, buffers.buffer_of(serial.to_bytes(8), False), rank, 0, states.STANDARD)
            calls.leave_at_once(call)
        else:
            receive = receives.post(meeting, None, 0, 0, headers.EVERY_BIT, True)
            receives.finish(meeting, receive, None, None, None, call, None, None)
            serial = int.from_bytes(receives.value_of(receive))
    except Error as cause:
        reraise(SELF.translate(cause), cause)
    return meeting.derive(members, serial, first_group)
