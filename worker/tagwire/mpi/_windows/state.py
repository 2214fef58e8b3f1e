"""What the handles of one window share, and the checks and errors that go through its error handler."""

from typing import Any

from tagwire import _constants as c
from tagwire._datatypes import arguments
from tagwire._errors import MPIError
from tagwire._native import handles, states
from tagwire._ops.windows.state import WindowCore
from tagwire._progress import calls
from tagwire.mpi._comm.state import CommState
from tagwire_common.errors import Error

FAILURES = (Error, MPIError)
"""What `WinState.translate` takes."""


class WinState:
    def __init__(self, core: WindowCore, comm: CommState) -> None:
        self.core, self.comm = core, comm
        self.name = ""
        self.attributes: dict[int, Any] = {}
        self.predefined = {
            c.WIN_BASE: core.base,
            c.WIN_SIZE: core.window.own.nbytes,
            c.WIN_DISP_UNIT: core.window.own.unit,
            c.WIN_CREATE_FLAVOR: core.flavor,
            c.WIN_MODEL: c.WIN_UNIFIED,
        }

    def translate(self, cause: BaseException) -> BaseException:
        """Runs the error handler, and returns the exception for the caller to raise."""
        return translate_on(self.comm, cause)

    def rank(self, rank: int) -> int:
        """Of a target, which may be PROC_NULL."""
        number = arguments.small(rank)
        if not states.PROC_NULL <= number < self.core.comm.size:
            raise self.comm.no_such_rank(rank)
        return number


def translate_on(comm: CommState, cause: BaseException) -> BaseException:
    """Passes one of the FAILURES through the error handler of `comm`."""
    if isinstance(cause, MPIError):
        return comm.error(cause.Get_error_code(), cause._detail)
    return comm.translate(cause)


def live(handle: object) -> WinState:
    state = handles.state_of(handle)
    if isinstance(state, WinState):
        window = state
        if window.comm.usable:
            return window
    refused: WinState = handle._live_()  # type: ignore[attr-defined]
    return refused


def enter(handle: object, call: str) -> WinState:
    """Begins a call that communicates."""
    window = live(handle)
    calls.enter(call)
    return window
