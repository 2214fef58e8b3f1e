"""Room on the store's disk that is set aside, so that cancelling and pruning still commit when that disk is full."""

import contextlib
import errno
import os
import shutil
from pathlib import Path

RESERVE_BYTES = 32 << 20

_SLICE_BYTES = 128 << 10


class Reserve:
    """A file with no content. It is given up a slice at a time, since whatever filled the disk may take the rest."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._wanted = min(RESERVE_BYTES, shutil.disk_usage(path.parent).total // 4)
        self._size = path.stat().st_size if path.exists() else 0

    @property
    def log_bytes(self) -> int:
        """How long to let the write-ahead log be. On a full disk, the reserve must take all of it when written back."""
        return self._wanted // 8

    def release(self) -> bool:
        """False if there is nothing left to give."""
        with contextlib.suppress(OSError):
            if self._size:
                os.truncate(self._path, size := max(0, self._size - _SLICE_BYTES))
                self._size = size
                return True
        return False

    def refill(self) -> bool:
        """False if the disk has no room for all of it. A file system that cannot set room aside does without."""
        if self._size >= self._wanted:
            return True
        try:
            with open(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                while self._size < self._wanted:
                    os.posix_fallocate(file.fileno(), self._size, _SLICE_BYTES)
                    self._size += _SLICE_BYTES
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                return False
            self._wanted = self._size
        return True
