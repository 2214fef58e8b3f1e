from typing import final

from tagwire._native.arithmetic import Reduction
from tagwire._native.buffers import Buffer
from tagwire._native.locks import LockTable
from tagwire._native.shapes import Shape

PUT: int
GET: int
REPLACE: int
COMBINE: int
NO_OP: int
SWAP_IF_EQUAL: int
LARGEST_ITEM: int

@final
class Mapping(Buffer):
    """It stays mapped for as long as anything views it."""

    location: int
    whole: Mapping | None
    is_lent: bool
    def lend(self) -> Mapping:
        """The same memory. This is its `whole`, and `is_lent` until nothing refers to it any more."""

    def clear(self, nbytes: int) -> None: ...

def map_memory(descriptor: int, nbytes: int) -> Mapping:
    """The start of a file, or with a negative descriptor, private memory that is all zero."""

def order_memory() -> None:
    """A full memory fence."""

@final
class Access:
    """One one-sided call. The fields start at zero or None."""

    action: int
    offset: int
    """Of its lowest byte in the target's window."""
    nbytes: int
    """At most those of the `shape`."""
    skip: int
    """How many of those a NO_OP leaves out at the start. It is the only long access whose request is short."""
    itemsize: int
    """An atomic access changes this many bytes at once."""
    shape: Shape | None
    kernel: Reduction | None
    data: Buffer | None
    """For SWAP_IF_EQUAL, the new value and then the one to compare with."""
    result: Buffer | None
    """Gets what the target held before."""

def locate(access: Access, program: object, disp: int, unit: int, count: int, extent: int) -> int:
    """Gives it the offset and shape of items of a flattened datatype. Returns their bytes, or -1 if none could fit."""

@final
class WindowMemory:
    """One rank's part of a window, as this process reaches it. The caller has checked the bounds of each access."""

    owner: object
    def __init__(self, owner: object, base: int, pid: int, table: LockTable) -> None:
        """`base` is an address in process `pid`, or with 0 in this one, where `owner` keeps it valid."""

    def can_perform(self, access: Access, prefers_request: bool) -> bool: ...
    def view(self, access: Access) -> Buffer:
        """Of memory in this process."""

    def perform(self, access: Access, start: int, length: int) -> bool:
        """A range of the access's bytes, which its `data` and `result` begin with. False if the kernel would not."""
