"""Keeps each rank's output in files of its own."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Self

from tagwire_common.protocol.messages import Stream


class RankFiles:
    """A file is emptied when it is first used. It is opened for each write, as a job may have thousands of them."""

    def __init__(self, paths: Mapping[Stream, Callable[[int], str]], also_shown: bool) -> None:
        self._paths = paths
        self._also_shown = also_shown
        self._created: set[str] = set()

    @classmethod
    def in_folder(cls, folder: str, also_shown: bool = True, merged: bool = False) -> Self:
        """Makes the folder, so that a bad one is known before the job starts."""
        os.makedirs(folder, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise PermissionError(0, "Permission denied", folder)
        return cls(
            {
                "stdout": lambda rank: os.path.join(folder, f"rank-{rank}.stdout"),
                "stderr": lambda rank: os.path.join(folder, f"rank-{rank}.{'stdout' if merged else 'stderr'}"),
            },
            also_shown,
        )

    def hides(self, stream: Stream) -> bool:
        return stream in self._paths and not self._also_shown

    def create(self, ranks: Iterable[int]) -> None:
        """So that a rank which prints nothing does not leave an earlier job's output in place."""
        for rank in ranks:
            for stream in self._paths:
                self.write(rank, stream, b"")

    def add_traceback(self, rank: int, traceback: str) -> None:
        """A failure is reported apart from its rank's output, and yet belongs in that rank's file."""
        self.write(rank, "stderr", f"{traceback.rstrip()}\n".encode())

    def write(self, rank: int, stream: Stream, data: bytes) -> None:
        if stream not in self._paths:
            return
        path = self._paths[stream](rank)
        try:
            with open(path, "ab" if path in self._created else "wb") as file:
                self._created.add(path)
                file.write(data)
        except OSError as error:
            raise OSError(error.errno, error.strerror, path) from None
