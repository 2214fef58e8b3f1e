"""An open file on one rank, and what it can answer without the others."""

from __future__ import annotations

import _thread
import fcntl
from typing import Any

from tagwire import _constants as c
from tagwire._errors import FileError
from tagwire._native.disk import Descriptor
from tagwire._ops.files import errors
from tagwire._ops.files.pointer import SharedPointer
from tagwire._ops.files.views import View
from tagwire._progress.communicator import Communicator

RDONLY = c.MODE_RDONLY
WRONLY = c.MODE_WRONLY
SEQUENTIAL = c.MODE_SEQUENTIAL
SEEK_SET = c.SEEK_SET
SEEK_CUR = c.SEEK_CUR
SEEK_END = c.SEEK_END


class OpenFile:
    """Nothing is buffered here: a write has reached the kernel when it ends. The other fields start at zero or None."""

    view: View
    position: int
    """The individual file pointer."""
    is_atomic: bool
    is_dirty: bool
    """This rank has changed the file since the last Sync."""
    is_closed: bool
    is_regular: bool
    is_local: bool
    """On a disk of this host's."""
    needs_locks: bool
    """Without them, the file system could lose bytes where two hosts write to one page."""
    absolute_path: str
    comm: Any
    """The front's. It runs the error handler, as the `owner` of a request does."""
    latest_collective: Any
    """The operation of its latest non-blocking one."""
    split: Any
    """The split collective that has begun, if any."""

    def __init__(
        self,
        core: Communicator,
        descriptor: Descriptor,
        path: str,
        amode: int,
        hints: dict[str, str],
        shared: SharedPointer,
    ) -> None:
        self.core = core
        """The file's own."""
        self.descriptor, self.path, self.amode, self.hints, self.shared = descriptor, path, amode, hints, shared
        self.turn = _thread.allocate_lock()

    def check_mode(self, writes: bool) -> None:
        if writes and self.amode & RDONLY:
            raise errors.refusal(c.ERR_READ_ONLY, "change", self.path, "it was opened with MODE_RDONLY")
        if not writes and self.amode & WRONLY:
            raise errors.refusal(c.ERR_ACCESS, "read", self.path, "it was opened with MODE_WRONLY")

    def refuse_if_sequential(self, verb: str) -> None:
        if self.amode & SEQUENTIAL:
            reason = "it was opened with MODE_SEQUENTIAL, which allows only shared and ordered access"
            raise errors.refusal(c.ERR_UNSUPPORTED_OPERATION, verb, self.path, reason)

    def size(self) -> int:
        try:
            return self.descriptor.size()
        except OSError as cause:
            raise errors.failure(cause, "get the size of", self.path) from None

    def offset(self) -> int:
        self.refuse_if_sequential("use an individual pointer in")
        return self.position // self.view.unit

    def seek(self, offset: int, whence: int) -> None:
        self.refuse_if_sequential("seek in")
        self.position = self.sought(offset, whence, self.position, self.size() if whence == SEEK_END else 0)

    def sought(self, offset: int, whence: int, position: int, size: int) -> int:
        """Where a seek takes a pointer that is at `position`, in a file of that size."""
        if whence == SEEK_SET:
            origin = 0
        elif whence == SEEK_CUR:
            origin = position // self.view.unit
        elif whence == SEEK_END:
            origin = self.view.end(size)
        else:
            raise FileError(c.ERR_ARG, f"whence is MPI.SEEK_SET, MPI.SEEK_CUR or MPI.SEEK_END, and not {whence}")
        if offset < -origin:
            raise FileError(c.ERR_ARG, f"an offset of {offset} from {origin} lies before the start of the view")
        return self.view.position_of(origin + min(offset, 0x7FFF_FFFF_FFFF_FFFF - origin))

    def lock(self, offset: int, nbytes: int, writes: bool) -> bool:
        """Returns whether there was a need to. A lock is held only during I/O, and the kernel frees a dead rank's."""
        if not (self.is_atomic or self.needs_locks):
            return False
        self.turn.acquire()  # The kernel does not keep apart the threads that share a descriptor.
        try:
            self.descriptor.lock(fcntl.F_WRLCK if writes else fcntl.F_RDLCK, offset, nbytes)
        except OSError as cause:
            self.turn.release()
            raise errors.failure(cause, "lock", self.path) from None
        return True

    def unlock(self) -> None:
        try:
            self.descriptor.lock(fcntl.F_UNLCK, 0, 0)
        finally:
            self.turn.release()
