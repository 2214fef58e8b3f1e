"""Win: making and freeing windows, and their memory and attributes."""

from operator import index
from typing import Any, Self

from tagwire import _constants as c
from tagwire._datatypes import arguments, regions
from tagwire._datatypes.markers import BOTTOM
from tagwire._errors import error, reraise
from tagwire._native import handles, states
from tagwire._native.buffers import Buffer
from tagwire._native.handles import ExportingHandle
from tagwire._ops.windows import creation
from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi import _handles, _info
from tagwire.mpi._attributes import Labelled
from tagwire.mpi._comm import state as comm_state
from tagwire.mpi._comm.classes import COMM_SELF, Intracomm
from tagwire.mpi._comm.creation import Policy
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._data import buffer as buffers
from tagwire.mpi._data.buffer import buffer
from tagwire.mpi._info import INFO_NULL, Info
from tagwire.mpi._windows import state
from tagwire.mpi._windows.accesses import Accesses
from tagwire.mpi._windows.epochs import Epochs
from tagwire.mpi._windows.state import FAILURES, WinState

__all__ = ["WIN_NULL", "Win"]

NOTHING = Buffer()
DEFAULT_HINTS = {
    "no_locks": "false",
    "accumulate_ordering": "rar,raw,war,waw",
    "accumulate_ops": "same_op_no_op",
    "same_size": "false",
    "same_disp_unit": "false",
    "alloc_shared_noncontig": "false",
}


class Win(Accesses, Epochs, Labelled[WinState], ExportingHandle, kind="Win", invalid=c.ERR_WIN):
    """A window: memory of each rank's that the others can access without a call of its own."""

    def _live_(self) -> WinState:
        own = handles.state_of(self)
        if not isinstance(own, WinState) or not own.comm.usable:
            raise error(c.ERR_WIN, "this Win is null, or has been freed")
        return own

    @classmethod
    def Create(cls, memory: Any, disp_unit: int = 1, info: Info = INFO_NULL, comm: Intracomm = COMM_SELF) -> Self:
        """A window over memory of the program's. A displacement into it counts units of `disp_unit` bytes."""
        own = regions.all_memory() if memory is None or memory is BOTTOM else regions.memory_of(memory, True)
        return _make(cls, c.WIN_FLAVOR_CREATE, own, disp_unit, info, comm, "Win.Create")  # type: ignore[no-any-return]

    @classmethod
    def Allocate(cls, size: int, disp_unit: int = 1, info: Info = INFO_NULL, comm: Intracomm = COMM_SELF) -> Self:
        """A window over `size` bytes of new memory, which the ranks of a worker access fastest."""
        size = arguments.integer(size)
        return _make(cls, c.WIN_FLAVOR_ALLOCATE, size, disp_unit, info, comm, "Win.Allocate")  # type: ignore[no-any-return]

    @classmethod
    def Allocate_shared(
        cls, size: int, disp_unit: int = 1, info: Info = INFO_NULL, comm: Intracomm = COMM_SELF
    ) -> Self:
        """Like `Allocate`, for ranks of one worker. Their parts follow each other, and `Shared_query` gives each."""
        size = arguments.integer(size)
        return _make(cls, c.WIN_FLAVOR_SHARED, size, disp_unit, info, comm, "Win.Allocate_shared")  # type: ignore[no-any-return]

    @classmethod
    def Create_dynamic(cls, info: Info = INFO_NULL, comm: Intracomm = COMM_SELF) -> Self:
        """A window that has what each rank attaches. A displacement into it is an address from `Get_address`."""
        return _make(cls, c.WIN_FLAVOR_DYNAMIC, regions.all_memory(), 1, info, comm, "Win.Create_dynamic")  # type: ignore[no-any-return]

    def Attach(self, memory: Any) -> None:
        """Adds memory to this rank's part of a dynamic window."""
        window = state.live(self)
        try:
            creation.attach(window.core, regions.memory_of(memory, True))
        except FAILURES as cause:
            reraise(window.translate(cause), cause)

    def Detach(self, memory: Any) -> None:
        """Takes back memory that was attached."""
        window = state.live(self)
        try:
            creation.detach(window.core, regions.memory_of(memory, False))
        except FAILURES as cause:
            reraise(window.translate(cause), cause)

    @uninterrupted
    def Free(self) -> None:
        """Frees the window, once all its ranks have called this. Arrays that view its memory stay valid."""
        window = state.live(self)
        if window.attributes:
            self._delete_attributes_()
        try:
            creation.free(window.core, "Win.Free")
        except FAILURES as cause:
            failure = window.translate(cause)
            _forget(self, window)
            reraise(failure, cause)
        _forget(self, window)

    def tomemory(self) -> buffer:
        """Returns this rank's part of the window."""
        core = state.live(self).core
        return _viewed(core.parts[core.comm.rank], self)

    def Shared_query(self, rank: int) -> tuple[buffer, int]:
        """Returns the part of `rank` and its displacement unit. It is empty unless this process can load from it.

        PROC_NULL stands for the first rank whose part is not empty.
        """
        window = state.live(self)
        core, number = window.core, window.rank(rank)
        if core.flavor == c.WIN_FLAVOR_DYNAMIC:
            raise window.comm.error(c.ERR_RMA_FLAVOR, "a dynamic window has no parts to query")
        if number == states.PROC_NULL:
            number = min([each for each, part in core.parts.items() if part.nbytes], default=0)
        return _viewed(core.parts.get(number, NOTHING), self), core.window.targets[number].unit

    def Set_name(self, name: str) -> None:
        """Diagnosis and the dashboard show the name too."""
        window = state.live(self)
        Labelled.Set_name(self, name)
        window.core.comm.name = window.name or window.core.comm.name

    def Get_attr(self, keyval: int) -> Any:
        """Returns the attribute under `keyval`, such as `WIN_SIZE`, or None."""
        predefined = state.live(self).predefined.get(keyval if type(keyval) is int else index(keyval))
        return Labelled.Get_attr(self, keyval) if predefined is None else predefined

    @property
    def attrs(self) -> tuple[int, int, int]:
        """The address, size and displacement unit of this rank's part."""
        core = state.live(self).core
        return core.base, core.window.own.nbytes, core.window.own.unit

    @property
    def flavor(self) -> int:
        """How it was made, such as `WIN_FLAVOR_ALLOCATE`."""
        return state.live(self).core.flavor

    @property
    def model(self) -> int:
        """Always `WIN_UNIFIED`: accesses, loads and stores all reach the same memory."""
        state.live(self)
        return c.WIN_UNIFIED


def _make(cls: Any, flavor: int, own: Any, unit: int, info: Info, comm: Intracomm, call: str) -> Any:
    if not isinstance(comm, Intracomm):
        raise TypeError(f"expected an MPI.Intracomm, not {type(comm).__name__}")
    parent, hints = comm_state.live(comm), DEFAULT_HINTS | _info.hints_of(Info._expect_(info))
    is_contiguous = flavor == c.WIN_FLAVOR_SHARED and hints["alloc_shared_noncontig"] != "true"
    try:
        core = creation.create(parent.core, flavor, own, arguments.integer(unit), is_contiguous, call)
    except FAILURES as cause:
        reraise(state.translate_on(parent, cause), cause)
    private = CommState()
    private.open(core.comm)
    private.hints, private.reaction = hints, Policy.first_reaction or private.reaction
    return _handles.handle_on(cls, WinState(core, private))


def _forget(handle: Any, window: WinState) -> None:
    window.comm.usable, window.comm.plain_handle = False, None
    handles.release(handle)


def _viewed(part: Buffer, handle: object) -> buffer:
    return buffers.view_of(memoryview(part), handle, part)


WIN_NULL: Win = Win._define_("WIN_NULL", None)
