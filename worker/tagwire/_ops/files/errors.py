"""What the system's errors are in MPI's terms."""

import errno
import os

from tagwire import _constants as c
from tagwire._errors import FileError, MPIError, code_of

_CLASSES = {
    errno.ENOENT: c.ERR_NO_SUCH_FILE,
    errno.EEXIST: c.ERR_FILE_EXISTS,
    errno.EROFS: c.ERR_READ_ONLY,
    errno.EDQUOT: c.ERR_QUOTA,
    errno.ENOMEM: c.ERR_NO_MEM,
    **dict.fromkeys((errno.EACCES, errno.EPERM), c.ERR_ACCESS),
    **dict.fromkeys((errno.ENOSPC, errno.EFBIG), c.ERR_NO_SPACE),
    **dict.fromkeys((errno.EBUSY, errno.ETXTBSY), c.ERR_FILE_IN_USE),
    **dict.fromkeys((errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP, errno.ESPIPE), c.ERR_BAD_FILE),
    errno.ENXIO: c.ERR_BAD_FILE,  # A socket, or a pipe that nobody reads.
}


def failure(cause: Exception, verb: str, path: str) -> FileError:
    """For whatever went wrong in an attempt to `verb` the file, such as to "write to" it."""
    if isinstance(cause, FileError):
        return cause
    code, reason = c.ERR_NO_MEM if isinstance(cause, MemoryError) else code_of(cause), str(cause)
    if isinstance(cause, MPIError):
        reason = cause._detail or reason
    if isinstance(cause, OSError) and cause.errno:
        code, reason = _CLASSES.get(cause.errno, c.ERR_IO), os.strerror(cause.errno)
    return refusal(code, verb, path, reason)


def refusal(code: int, verb: str, path: str, reason: str) -> FileError:
    return FileError(code, f"cannot {verb} {path!r}: {reason}")
