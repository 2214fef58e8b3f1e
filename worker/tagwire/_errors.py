"""MPI.Exception, and the table of error classes and codes."""

from collections.abc import Callable
from operator import index
from typing import Any, NoReturn, TypeVar

from tagwire import _constants as c
from tagwire_common.errors import Error, OutsideWindow, PeerFailed, Revoked, Truncated

__all__ = [
    "Add_error_class",
    "Add_error_code",
    "Add_error_string",
    "Get_error_class",
    "Get_error_string",
    "Remove_error_class",
    "Remove_error_code",
    "Remove_error_string",
]

T = TypeVar("T")

_NAMES = {code: name for name, code in vars(c).items() if name == "SUCCESS" or name.startswith("ERR_")}
_MEANINGS = {
    c.SUCCESS: "no error",
    c.ERR_ARG: "invalid argument",
    c.ERR_COMM: "invalid communicator",
    c.ERR_DIMS: "invalid dimensions",
    c.ERR_IN_STATUS: "a request failed; its status has the error",
    c.ERR_INFO_NOKEY: "no such info key",
    c.ERR_OP: "invalid operation",
    c.ERR_PENDING: "the request has not finished",
    c.ERR_PROC_FAILED: "a rank has died",
    c.ERR_PROC_FAILED_PENDING: "a rank has died, and the receive from any source is still posted",
    c.ERR_REVOKED: "the communicator is revoked",
    c.ERR_TRUNCATE: "message truncated",
    c.ERR_TYPE: "invalid datatype",
    c.ERR_INTERN: "internal error",
    c.ERR_ACCESS: "permission denied",
    c.ERR_AMODE: "invalid access mode",
    c.ERR_BAD_FILE: "invalid file name",
    c.ERR_DUP_DATAREP: "the data representation is already defined",
    c.ERR_FILE: "invalid file",
    c.ERR_FILE_EXISTS: "the file exists",
    c.ERR_FILE_IN_USE: "the file is in use",
    c.ERR_IO: "input or output failed",
    c.ERR_NO_SPACE: "not enough space",
    c.ERR_NO_SUCH_FILE: "no such file",
    c.ERR_NOT_SAME: "the ranks disagree",
    c.ERR_QUOTA: "quota exceeded",
    c.ERR_READ_ONLY: "read-only file or file system",
    c.ERR_UNSUPPORTED_DATAREP: "unsupported data representation",
    c.ERR_UNSUPPORTED_OPERATION: "unsupported operation",
    **{
        getattr(c, f"ERR_{name}"): f"invalid {name.lower().replace('_', ' ')}"
        for name in "BUFFER COUNT TAG RANK REQUEST ROOT GROUP TOPOLOGY KEYVAL INFO INFO_KEY INFO_VALUE".split()  # noqa: SIM905
    },
}
_ENGINE_CLASSES = {
    Truncated: c.ERR_TRUNCATE,
    PeerFailed: c.ERR_PROC_FAILED,
    Revoked: c.ERR_REVOKED,
    OutsideWindow: c.ERR_RMA_RANGE,
}

_user_classes: dict[int, int] = {}
_user_strings: dict[int, str] = {}


class MPIError(RuntimeError):
    """An MPI error. It compares equal to its error code, and its text says what went wrong."""

    _detail = ""
    _is_handled = False
    """Whether an error handler has seen it."""

    def __init__(self, ierr: int = c.SUCCESS, /) -> None:
        self._code = index(ierr) if ierr >= c.SUCCESS else c.ERR_UNKNOWN
        super().__init__(self._code)

    def Get_error_code(self) -> int:
        """The number of this error."""
        return self._code

    def Get_error_class(self) -> int:
        """The kind of this error, such as `MPI.ERR_TRUNCATE`."""
        return Get_error_class(self._code)

    def Get_error_string(self) -> str:
        """The name of its kind, and what that means."""
        return Get_error_string(self._code)

    error_code = property(Get_error_code)
    error_class = property(Get_error_class)
    error_string = property(Get_error_string)

    def __int__(self) -> int:
        return self._code

    def __bool__(self) -> bool:
        return self._code != c.SUCCESS

    def __hash__(self) -> int:
        return hash(self._code)

    def __eq__(self, other: object) -> bool:
        return self._code == other

    def __lt__(self, other: Any) -> Any:
        return self._code < other

    def __le__(self, other: Any) -> Any:
        return self._code <= other

    def __gt__(self, other: Any) -> Any:
        return self._code > other

    def __ge__(self, other: Any) -> Any:
        return self._code >= other

    def __repr__(self) -> str:
        return f"MPI.Exception({self._code})"

    def __str__(self) -> str:
        known = self._code in _NAMES or self._code in _user_classes
        text = self.Get_error_string() if known else f"error code {self._code}"
        return f"{text}: {self._detail}" if self._detail else text


MPIError.__name__ = MPIError.__qualname__ = "Exception"


class FileError(Error):
    """What an operation on a file raises. A front passes it through the file's error handler."""

    def __init__(self, code: int, detail: str) -> None:
        super().__init__(detail)
        self.code = code


def error(code: int, detail: str) -> MPIError:
    exception = MPIError(code)
    exception._detail = detail
    return exception


def code_of(cause: BaseException) -> int:
    """The error code that stands for an exception of the engine or of a user's callback."""
    if isinstance(cause, FileError):
        return cause.code
    return cause.Get_error_code() if isinstance(cause, MPIError) else _ENGINE_CLASSES.get(type(cause), c.ERR_OTHER)


def reraise(failure: BaseException, cause: BaseException) -> NoReturn:
    """Raises `failure` in place of `cause`, which is being handled. Whatever the program was handling still shows."""
    context = cause.__context__
    try:
        raise failure
    finally:
        failure.__context__ = context
        del failure, cause  # Its traceback has this frame.


def call_back(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Calls a user's callback. As in MPI, its failure is the failure of the call that ran it."""
    try:
        return function(*args, **kwargs)
    except MPIError:
        raise
    except Exception as cause:
        raise error(c.ERR_OTHER, f"a callback raised {cause!r}") from cause


def last_used_code() -> int:
    return max(_user_classes, default=c.ERR_LASTCODE)


def Get_error_class(errorcode: int) -> int:
    """Returns the class of an error code."""
    if index(errorcode) in _NAMES:
        return errorcode
    return _user_classes[_user_code(errorcode)]


def Get_error_string(errorcode: int) -> str:
    """Returns the text of an error code."""
    if name := _NAMES.get(index(errorcode)):
        return f"MPI_{name}: {_MEANINGS.get(errorcode) or name[4:].lower().replace('_', ' ') + ' error'}"
    return _user_strings.get(_user_code(errorcode), "")


def Add_error_class() -> int:
    """Returns a new error class."""
    errorclass = last_used_code() + 1
    _user_classes[errorclass] = errorclass
    return errorclass


def Add_error_code(errorclass: int) -> int:
    """Returns a new error code in a class."""
    if Get_error_class(errorclass) != errorclass:
        raise error(c.ERR_ARG, f"{errorclass} is an error code, not a class")
    errorcode = last_used_code() + 1
    _user_classes[errorcode] = errorclass
    return errorcode


def Add_error_string(errorcode: int, string: str) -> None:
    """Gives a new error code its text."""
    _user_strings[_user_code(errorcode)] = text_of(string)


def Remove_error_class(errorclass: int) -> None:
    """Removes a class that `Add_error_class` made."""
    if [code for code, owner in _user_classes.items() if owner == errorclass] != [errorclass]:
        raise error(c.ERR_ARG, f"{errorclass} is not an added error class without codes")
    _user_strings.pop(errorclass, None)
    del _user_classes[errorclass]


def Remove_error_code(errorcode: int) -> None:
    """Removes a code that `Add_error_code` made."""
    if _user_classes[_user_code(errorcode)] == errorcode:
        raise error(c.ERR_ARG, f"{errorcode} is an error class, not a code")
    _user_strings.pop(errorcode, None)
    del _user_classes[errorcode]


def Remove_error_string(errorcode: int) -> None:
    """Removes the text that `Add_error_string` gave."""
    _user_strings.pop(_user_code(errorcode), None)


def _user_code(errorcode: int) -> int:
    if errorcode not in _user_classes:
        raise error(c.ERR_ARG, f"{errorcode} did not come from Add_error_class or Add_error_code")
    return errorcode


def text_of(value: str | bytes) -> str:
    """MPI's strings may be given as bytes."""
    if isinstance(value, bytes):
        return value.decode()
    if not isinstance(value, str):
        raise TypeError(f"expected a string, not {type(value).__name__}")
    return value
