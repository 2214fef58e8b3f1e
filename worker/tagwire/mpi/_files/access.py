"""The methods of MPI.File that read and write."""

from tagwire import _constants as c
from tagwire._datatypes import arguments, specs
from tagwire._datatypes.specs import BufSpec
from tagwire._errors import error, reraise
from tagwire._native import handles
from tagwire._ops.files import access as accesses
from tagwire._ops.files import transfers
from tagwire._ops.files.access import Access
from tagwire._ops.files.state import OpenFile
from tagwire.mpi._comm.common import OverComm
from tagwire.mpi._requests import request
from tagwire.mpi._requests.request import Request
from tagwire.mpi._status import Status
from tagwire_common.errors import Error


class DataAccess(OverComm[OpenFile]):
    """A status gives the count that was really read or written."""

    def Read_at(self, offset: int, buf: BufSpec, status: Status | None = None) -> None:
        """Reads into `buf` at `offset`, which counts etypes of the view."""
        _run(_access(self, buf, False, accesses.EXPLICIT, offset), False, status, "Read_at")

    def Read_at_all(self, offset: int, buf: BufSpec, status: Status | None = None) -> None:
        """Like `Read_at`, by all ranks together."""
        _run(_access(self, buf, False, accesses.EXPLICIT, offset), True, status, "Read_at_all")

    def Iread_at(self, offset: int, buf: BufSpec) -> Request:
        """Starts `Read_at`, and returns its request."""
        return _start(_access(self, buf, False, accesses.EXPLICIT, offset), False, "Iread_at")

    def Iread_at_all(self, offset: int, buf: BufSpec) -> Request:
        """Starts `Read_at_all`, and returns its request."""
        return _start(_access(self, buf, False, accesses.EXPLICIT, offset), True, "Iread_at_all")

    def Read_at_all_begin(self, offset: int, buf: BufSpec) -> None:
        """Starts `Read_at_all`."""
        _begin(_access(self, buf, False, accesses.EXPLICIT, offset), "Read_at_all_begin")

    def Read_at_all_end(self, buf: BufSpec, status: Status | None = None) -> None:
        """Waits for what `Read_at_all_begin` has started."""
        _end(self, False, accesses.EXPLICIT, status, "Read_at_all_end")

    def Write_at(self, offset: int, buf: BufSpec, status: Status | None = None) -> None:
        """Writes `buf` at `offset`, which counts etypes of the view."""
        _run(_access(self, buf, True, accesses.EXPLICIT, offset), False, status, "Write_at")

    def Write_at_all(self, offset: int, buf: BufSpec, status: Status | None = None) -> None:
        """Like `Write_at`, by all ranks together."""
        _run(_access(self, buf, True, accesses.EXPLICIT, offset), True, status, "Write_at_all")

    def Iwrite_at(self, offset: int, buf: BufSpec) -> Request:
        """Starts `Write_at`, and returns its request."""
        return _start(_access(self, buf, True, accesses.EXPLICIT, offset), False, "Iwrite_at")

    def Iwrite_at_all(self, offset: int, buf: BufSpec) -> Request:
        """Starts `Write_at_all`, and returns its request."""
        return _start(_access(self, buf, True, accesses.EXPLICIT, offset), True, "Iwrite_at_all")

    def Write_at_all_begin(self, offset: int, buf: BufSpec) -> None:
        """Starts `Write_at_all`."""
        _begin(_access(self, buf, True, accesses.EXPLICIT, offset), "Write_at_all_begin")

    def Write_at_all_end(self, buf: BufSpec, status: Status | None = None) -> None:
        """Waits for what `Write_at_all_begin` has started."""
        _end(self, True, accesses.EXPLICIT, status, "Write_at_all_end")

    def Read(self, buf: BufSpec, status: Status | None = None) -> None:
        """Reads into `buf` at this rank's file pointer, and moves that on."""
        _run(_access(self, buf, False, accesses.INDIVIDUAL, 0), False, status, "Read")

    def Read_all(self, buf: BufSpec, status: Status | None = None) -> None:
        """Like `Read`, by all ranks together."""
        _run(_access(self, buf, False, accesses.INDIVIDUAL, 0), True, status, "Read_all")

    def Iread(self, buf: BufSpec) -> Request:
        """Starts `Read`, and returns its request."""
        return _start(_access(self, buf, False, accesses.INDIVIDUAL, 0), False, "Iread")

    def Iread_all(self, buf: BufSpec) -> Request:
        """Starts `Read_all`, and returns its request."""
        return _start(_access(self, buf, False, accesses.INDIVIDUAL, 0), True, "Iread_all")

    def Read_all_begin(self, buf: BufSpec) -> None:
        """Starts `Read_all`."""
        _begin(_access(self, buf, False, accesses.INDIVIDUAL, 0), "Read_all_begin")

    def Read_all_end(self, buf: BufSpec, status: Status | None = None) -> None:
        """Waits for what `Read_all_begin` has started."""
        _end(self, False, accesses.INDIVIDUAL, status, "Read_all_end")

    def Write(self, buf: BufSpec, status: Status | None = None) -> None:
        """Writes `buf` at this rank's file pointer, and moves that on."""
        _run(_access(self, buf, True, accesses.INDIVIDUAL, 0), False, status, "Write")

    def Write_all(self, buf: BufSpec, status: Status | None = None) -> None:
        """Like `Write`, by all ranks together."""
        _run(_access(self, buf, True, accesses.INDIVIDUAL, 0), True, status, "Write_all")

    def Iwrite(self, buf: BufSpec) -> Request:
        """Starts `Write`, and returns its request."""
        return _start(_access(self, buf, True, accesses.INDIVIDUAL, 0), False, "Iwrite")

    def Iwrite_all(self, buf: BufSpec) -> Request:
        """Starts `Write_all`, and returns its request."""
        return _start(_access(self, buf, True, accesses.INDIVIDUAL, 0), True, "Iwrite_all")

    def Write_all_begin(self, buf: BufSpec) -> None:
        """Starts `Write_all`."""
        _begin(_access(self, buf, True, accesses.INDIVIDUAL, 0), "Write_all_begin")

    def Write_all_end(self, buf: BufSpec, status: Status | None = None) -> None:
        """Waits for what `Write_all_begin` has started."""
        _end(self, True, accesses.INDIVIDUAL, status, "Write_all_end")

    def Read_shared(self, buf: BufSpec, status: Status | None = None) -> None:
        """Reads into `buf` at the shared file pointer, and moves that on."""
        _run(_access(self, buf, False, accesses.SHARED, 0), False, status, "Read_shared")

    def Read_ordered(self, buf: BufSpec, status: Status | None = None) -> None:
        """Like `Read_shared`, by all ranks together and in the order of their numbers."""
        _run(_access(self, buf, False, accesses.SHARED, 0), True, status, "Read_ordered")

    def Iread_shared(self, buf: BufSpec) -> Request:
        """Starts `Read_shared`, and returns its request."""
        return _start(_access(self, buf, False, accesses.SHARED, 0), False, "Iread_shared")

    def Read_ordered_begin(self, buf: BufSpec) -> None:
        """Starts `Read_ordered`."""
        _begin(_access(self, buf, False, accesses.SHARED, 0), "Read_ordered_begin")

    def Read_ordered_end(self, buf: BufSpec, status: Status | None = None) -> None:
        """Waits for what `Read_ordered_begin` has started."""
        _end(self, False, accesses.SHARED, status, "Read_ordered_end")

    def Write_shared(self, buf: BufSpec, status: Status | None = None) -> None:
        """Writes `buf` at the shared file pointer, and moves that on."""
        _run(_access(self, buf, True, accesses.SHARED, 0), False, status, "Write_shared")

    def Write_ordered(self, buf: BufSpec, status: Status | None = None) -> None:
        """Like `Write_shared`, by all ranks together and in the order of their numbers."""
        _run(_access(self, buf, True, accesses.SHARED, 0), True, status, "Write_ordered")

    def Iwrite_shared(self, buf: BufSpec) -> Request:
        """Starts `Write_shared`, and returns its request."""
        return _start(_access(self, buf, True, accesses.SHARED, 0), False, "Iwrite_shared")

    def Write_ordered_begin(self, buf: BufSpec) -> None:
        """Starts `Write_ordered`."""
        _begin(_access(self, buf, True, accesses.SHARED, 0), "Write_ordered_begin")

    def Write_ordered_end(self, buf: BufSpec, status: Status | None = None) -> None:
        """Waits for what `Write_ordered_begin` has started."""
        _end(self, True, accesses.SHARED, status, "Write_ordered_end")


def live(handle: object) -> OpenFile:
    state = handles.state_of(handle)
    if isinstance(state, OpenFile):
        file = state
        if not file.is_closed:
            return file
    raise error(c.ERR_FILE, "this File is null, or has been closed")


def _access(handle: object, buf: BufSpec, writes: bool, pointer: int, offset: int) -> Access:
    return accesses.describe(live(handle), specs.resolve(buf, not writes), writes, pointer, arguments.small(offset))


def _run(access: Access, is_collective: bool, status: object, call: str) -> None:
    try:
        transfers.run(access, is_collective, handles.status_of(status), call)
    except Error as cause:
        reraise(access.file.comm.translate(cause), cause)


def _start(access: Access, is_collective: bool, call: str) -> Request:
    try:
        return request.handle_for(transfers.start(access, is_collective, call), call)
    except Error as cause:
        reraise(access.file.comm.translate(cause), cause)


def _begin(access: Access, call: str) -> None:
    try:
        transfers.begin(access, call)
    except Error as cause:
        reraise(access.file.comm.translate(cause), cause)


def _end(handle: object, writes: bool, pointer: int, status: object, call: str) -> None:
    file = live(handle)
    try:
        transfers.end(file, writes, pointer, handles.status_of(status), call)
    except Error as cause:
        reraise(file.comm.translate(cause), cause)
