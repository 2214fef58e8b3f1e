"""A queue of records that overflows from memory into a nameless file."""

import logging
import os
import struct
import tempfile
from collections import deque
from pathlib import Path
from typing import IO

from tagwire_common.system.machine import explain

log = logging.getLogger("tagwire.worker")

MEMORY_BYTES = 8 << 20
DISK_BYTES = 1 << 30
_LENGTH = struct.Struct("<I")
_RECORD_OVERHEAD = 64


class Spool:
    """It never refuses a record; `full` asks the writer to hold off. The oldest records are those in the file."""

    def __init__(self, folder: Path | None, memory_bytes: int = MEMORY_BYTES, disk_bytes: int = DISK_BYTES) -> None:
        self.use_disk = False
        """Worth it only while the reader is away. Otherwise the writer may as well go at the reader's pace."""
        self._folder = folder
        self._memory_limit = memory_bytes
        self._disk_limit = disk_bytes
        self._memory: deque[bytes] = deque()
        self._memory_bytes = 0
        self._file: IO[bytes] | None = None
        self._filed = 0
        self._read_at = self._write_at = 0
        self._disk_failed = False

    def __len__(self) -> int:
        return self._filed + len(self._memory)

    @property
    def full(self) -> bool:
        return self._memory_bytes > self._memory_limit

    def append(self, record: bytes) -> None:
        self._memory.append(record)
        self._memory_bytes += len(record) + _RECORD_OVERHEAD
        self.spill()

    def spill(self) -> None:
        while self.full and self.use_disk and self._write_at < self._disk_limit and self._write(self._memory[0]):
            self._pop_memory()

    def popleft(self) -> bytes:
        if self._file is None or not self._filed:
            return self._pop_memory()
        (length,) = _LENGTH.unpack(os.pread(self._file.fileno(), _LENGTH.size, self._read_at))
        record = os.pread(self._file.fileno(), length, self._read_at + _LENGTH.size)
        self._read_at += _LENGTH.size + length
        self._filed -= 1
        if not self._filed:
            self.close()
        return record

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        self._file = None
        self._read_at = self._write_at = 0

    def _pop_memory(self) -> bytes:
        self._memory_bytes -= len(self._memory[0]) + _RECORD_OVERHEAD
        return self._memory.popleft()

    def _write(self, record: bytes) -> bool:
        data = _LENGTH.pack(len(record)) + record
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
            written = 0
            while written < len(data):
                written += os.pwrite(self._file.fileno(), data[written:], self._write_at + written)
        except OSError as error:
            if not self._disk_failed:
                log.warning("cannot spool output: %s; ranks that print will wait for the broker", explain(error))
            self._disk_failed = True
            return False
        self._write_at += len(data)
        self._filed += 1
        self._disk_failed = False
        return True
