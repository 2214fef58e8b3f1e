from typing import final

from tagwire._native.buffers import Buffer
from tagwire._native.extents import Extents

@final
class Descriptor:
    """Owns an open file's descriptor. Its methods raise OSError."""

    may_map: bool
    """Whether a store into a mapping of the file changes no other byte, whatever other processes write."""
    def __init__(self, number: int) -> None: ...
    def fileno(self) -> int: ...
    def transfer(self, extents: Extents, position: int, data: Buffer, writes: bool, is_contended: bool = ...) -> int:
        """Returns the number of bytes, which is less than the data's only if a read meets the end of the file.

        A write `is_contended` if other processes of this host are writing to the file too.
        """

    def size(self) -> int: ...
    def lock(self, kind: int, offset: int, nbytes: int) -> None:
        """Waits for a lock of the open file description. `kind` is F_RDLCK, F_WRLCK or F_UNLCK; 0 bytes are all."""

    def try_lock(self, kind: int, offset: int) -> None:
        """Of one byte, without waiting."""

    def is_locked_at(self, offset: int) -> bool:
        """Whether another descriptor holds a lock on just this byte."""

    def file_system(self) -> int:
        """Its type, as `statfs` gives it."""

    def close(self) -> None: ...
