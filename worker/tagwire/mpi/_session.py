"""Sessions: a way into the job that needs no Init, and that a library can take without the program's knowledge."""

from typing import Any, Self, TypeVar

from tagwire import _constants as c
from tagwire._datatypes import arguments
from tagwire._errors import error
from tagwire._native import handles
from tagwire._ops.sends import PROCESS_OUTBOX
from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi import _environment, _group, _info
from tagwire.mpi._comm import buffered, common
from tagwire.mpi._comm.common import Reacting
from tagwire.mpi._comm.predefined import SELF, WORLD
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._errhandler import Errhandler
from tagwire.mpi._group import Group
from tagwire.mpi._info import INFO_NULL, Info
from tagwire.mpi._requests.request import Request

__all__ = ["SESSION_NULL", "Session"]

G = TypeVar("G", bound=Group)

_PROCESS_SETS = {"mpi://WORLD": WORLD, "mpi://SELF": SELF}
_THREAD_LEVELS = [f"MPI_THREAD_{level}" for level in ("SINGLE", "FUNNELED", "SERIALIZED", "MULTIPLE")]


class SessionState:
    def __init__(self) -> None:
        self.comm = CommState()
        self.comm.open(SELF.core)
        # A group does not remember its session, so all sessions have the process's buffered sends for their own.
        self.outbox = PROCESS_OUTBOX.alias()


class Session(Reacting[SessionState], kind="Session", invalid=c.ERR_SESSION):
    """A program's or a library's own access to the job. Groups come from its process sets."""

    @classmethod
    @uninterrupted
    def Init(cls, info: Info = INFO_NULL, errhandler: Errhandler | None = None) -> Self:
        """Starts a session, without waiting for other ranks. It grants the `thread_level` in `info`, or the highest."""
        level = _info.hints_of(info).get("thread_level", _THREAD_LEVELS[-1])
        usual = _environment.join_job()
        session = cls._of_(SessionState())
        session.Set_errhandler(usual if errhandler is None else errhandler)
        if level not in _THREAD_LEVELS:
            raise common.comm_of(session).error(c.ERR_ARG, f"{level!r} is none of {', '.join(_THREAD_LEVELS)}")
        common.comm_of(session).hints["thread_level"] = level
        return session

    def Finalize(self) -> None:
        """Ends the session, without waiting for other ranks, and makes this handle null."""
        own = common.comm_of(self)
        own.usable, own.plain_handle = False, None
        handles.release(self)

    Free = Finalize

    def _live_(self) -> SessionState:
        own = super()._live_()
        if not own.comm.usable:
            raise error(c.ERR_SESSION, "this session has been finalized")
        return own

    def Get_num_psets(self, info: Info = INFO_NULL) -> int:
        """Returns the number of process sets."""
        common.comm_of(self)
        return len(_PROCESS_SETS)

    def Get_nth_pset(self, n: int, info: Info = INFO_NULL) -> str:
        """Returns the name of process set number `n`, from 0."""
        if not 0 <= arguments.integer(n) < self.Get_num_psets():
            raise common.comm_of(self).error(
                c.ERR_ARG, f"there is no process set number {n} among {len(_PROCESS_SETS)}"
            )
        return list(_PROCESS_SETS)[n]

    def Get_info(self) -> Info:
        """Returns the hints that are in use."""
        info: Info = handles.allocate(Info, common.comm_of(self).hints.copy())
        return info

    def Get_pset_info(self, pset_name: str) -> Info:
        """Returns hints in which `mpi_size` is the size of the process set."""
        info: Info = handles.allocate(Info, {"mpi_size": str(len(_members_in(self, pset_name)))})
        return info

    def Create_group(self, pset_name: str) -> Group:
        """Returns the group of a process set, such as "mpi://WORLD"."""
        return self._group_of_(Group, pset_name)

    def _group_of_(self, cls: type[G], pset_name: str) -> G:
        group: G = _group.group_of(cls, _members_in(self, pset_name)[:])
        return group

    @uninterrupted
    def Attach_buffer(self, buf: Any) -> None:
        """Attaches a buffer for the session's buffered sends."""
        buffered.attach(self._live_().outbox, buf)

    @uninterrupted
    def Detach_buffer(self) -> Any:
        """Waits for the session's buffered sends, and returns the buffer that was attached."""
        return buffered.detach(self._live_().outbox)

    @uninterrupted
    def Flush_buffer(self) -> None:
        """Waits for the session's buffered sends."""
        buffered.flush(self._live_().outbox)

    @uninterrupted
    def Iflush_buffer(self) -> Request:
        """Starts a `Flush_buffer`, and returns its request."""
        return buffered.start_flush(common.comm_of(self), self._live_().outbox)


def _members_in(session: Session, pset_name: str) -> list[int]:
    own, name = common.comm_of(session), arguments.text(pset_name)
    for known, comm in _PROCESS_SETS.items():
        if known.lower() == name.lower():
            return comm.members
    raise own.error(c.ERR_ARG, f"there is no process set {name!r}, only {' and '.join(_PROCESS_SETS)}")


SESSION_NULL: Session = Session._define_("SESSION_NULL", None)
