"""What becomes of an exception in a call from C: an error code, or the end of the rank."""

import sys
import threading
import traceback
from functools import cache
from typing import Any, NoReturn

from tagwire import _constants as c
from tagwire._errors import Get_error_string, MPIError, error
from tagwire._rank import OWN_FILES, failing, process
from tagwire.mpi import _names as MPI
from tagwire.mpi._comm import common
from tagwire.mpi._comm.predefined import NOT_RUNNING, SELF
from tagwire_common.errors import Error

T_ERR_NOT_SUPPORTED = 78
_CODES = {MemoryError: c.ERR_NO_MEM, TypeError: c.ERR_ARG, ValueError: c.ERR_ARG, OverflowError: c.ERR_ARG}

_DESTROY_FIRST = "Destroy a library's objects before MPI.Finalize, or leave that call out."

_latest = threading.local()


def report(name: str, cause: BaseException, owner: Any) -> int:
    """Runs the error handler, unless the mpi4py front has, and returns the error code."""
    if not isinstance(cause, Exception):
        end_rank(name, cause)
    failure = cause if isinstance(cause, MPIError) else error(_CODES.get(type(cause), c.ERR_OTHER), _describe(cause))
    code, detail = failure.Get_error_code(), f"{name}: {failure._detail}"
    if failure._detail == NOT_RUNNING:  # No error handler is left, and libraries do not expect this to return.
        failing.flush_files()
        process.abort(1, f"{name} was called from C before MPI_Init or after MPI_Finalize. {_DESTROY_FIRST}")
    _latest.error = code, detail
    # The requests' own handlers have seen an error that is in a status, and the tools' interface has no handlers.
    if not (failure._is_handled or code == c.ERR_IN_STATUS or name.startswith("MPI_T_")):
        (common.comm_of(owner) if owner and _is_usable(owner) else SELF).error(code, detail)
    return code


def error_string(code: int) -> str:
    """C has only the code, so its text tells of the thread's latest error that had it."""
    latest_code, detail = getattr(_latest, "error", (None, ""))
    return f"{Get_error_string(code)}: {detail}" if code == latest_code else Get_error_string(code)


def end_rank(name: str, cause: BaseException) -> NoReturn:
    """For an exception that no code can stand for, such as Ctrl-C's. It cannot unwind the C code above us."""
    frames = [frame for frame in traceback.extract_stack() if not frame.filename.startswith(OWN_FILES)]
    lines = ["Traceback (most recent call last):\n", *traceback.format_list(frames), f"  In {name}, called from C\n"]
    text = "".join([*lines, *traceback.format_exception_only(cause)])
    failing.flush_files()
    process.abort(failing.status_after(cause) or 1, text.rstrip())


def refuse_unsupported(name: str) -> NoReturn:
    _tell_once(name)
    raise error(T_ERR_NOT_SUPPORTED if name.startswith("MPI_T_") else c.ERR_UNSUPPORTED_OPERATION, "tagwire lacks it")


def refuse_communicator(comm: Any, required: type) -> NoReturn:
    code = c.ERR_TOPOLOGY if issubclass(required, MPI.Topocomm) else c.ERR_COMM
    raise comm._live_().error(code, f"this call needs a communicator that is an MPI.{required.__name__}")


@cache
def _tell_once(name: str) -> None:
    """Libraries seldom check what these return."""
    print(f"tagwire: {name} is not supported, and returns an error.", file=sys.stderr)


def _describe(cause: Exception) -> str:
    return str(cause) if type(cause) in _CODES or isinstance(cause, Error) else repr(cause)


def _is_usable(owner: Any) -> bool:
    try:
        common.comm_of(owner)
    except MPIError:
        return False
    return True
