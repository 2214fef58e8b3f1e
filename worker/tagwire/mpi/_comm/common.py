"""What communicators, windows and files have in common: a group, hints and an error handler.

A window or a file keeps these in a communicator of its own, the `comm` of its state, which carries its messages too.
A session keeps its error handler in the same way.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from tagwire import _constants as c
from tagwire._errors import MPIError
from tagwire._native import handles
from tagwire.mpi import _group, _handles, _info
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._errhandler import ERRORS_RETURN, Errhandler
from tagwire.mpi._group import Group
from tagwire.mpi._handles import Family, Handle
from tagwire.mpi._info import Info

State = TypeVar("State")
IGNORING = _handles.live(ERRORS_RETURN)


class UserReaction:
    def __init__(self, function: Callable[[Any, int], object], family: Family) -> None:
        self.function, self.family = function, family

    def __call__(self, handle: Any, failure: MPIError) -> None:
        self.function(_handles.plain_copy(handle), failure.Get_error_code())


class Reacting(Handle[State]):
    """An object with an error handler."""

    @classmethod
    def Create_errhandler(cls, errhandler_fn: Callable[[Any, int], object]) -> Errhandler:
        """`errhandler_fn(object, errorcode)` runs before the failing call raises."""
        return Errhandler._of_(UserReaction(errhandler_fn, cls._family_))

    def Get_errhandler(self) -> Errhandler:
        """Returns its error handler."""
        errhandler: Errhandler = handles.allocate(Errhandler, comm_of(self).reaction)
        return errhandler

    def Set_errhandler(self, errhandler: Errhandler) -> None:
        """Sets what a call on it does when it fails."""
        own = comm_of(self)
        reaction = _handles.live(errhandler if type(errhandler) is Errhandler else Errhandler._expect_(errhandler))
        if type(reaction) is UserReaction and reaction.family is not self._family_:
            raise own.error(c.ERR_ARG, f"this error handler is for a {reaction.family.name}")
        own.reaction = reaction
        if own.plain_handle is None:
            own.plain_handle = _handles.plain_copy(self)

    def Call_errhandler(self, errorcode: int) -> None:
        """Calls its error handler with `errorcode`."""
        own = comm_of(self)
        if own.reaction is not IGNORING or type(errorcode) is not int:
            own.error(errorcode, "the program called Call_errhandler")


class Shared(Reacting[State]):
    """An object that several ranks make together."""

    def Get_group(self) -> Group:
        """Returns the group of its ranks."""
        group: Group = _group.group_of(Group, comm_of(self).members)
        return group

    @property
    def group(self) -> Group:
        """The group of its ranks."""
        return self.Get_group()

    def Get_info(self) -> Info:
        """Returns a copy of its hints."""
        info: Info = handles.allocate(Info, comm_of(self).hints.copy())
        return info

    def Set_info(self, info: Info) -> None:
        """Sets its hints."""
        comm_of(self).hints.update(_info.live(info))

    @property
    def info(self) -> Info:
        """A copy of its hints, which can be set."""
        return self.Get_info()

    @info.setter
    def info(self, info: Info) -> None:
        self.Set_info(info)


class OverComm(Shared[State]):
    """A window or a file."""

    @property
    def group_size(self) -> int:
        """The number of its ranks."""
        return comm_of(self).core.size

    @property
    def group_rank(self) -> int:
        """This process's rank among them."""
        return comm_of(self).core.rank


def comm_of(handle: Any) -> CommState:
    own = handles.state_of(handle)
    if isinstance(own, CommState):
        comm = own
        if comm.usable:
            return comm
    elif own is not None:
        inner: CommState = own.comm
        if inner.usable:
            return inner
    refused: CommState = handle._live_().comm
    return refused
