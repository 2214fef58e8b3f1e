"""Writes to the streams that a command was given, whatever kind they are."""

import os
import select


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:  # Whoever shares the descriptor has made it non-blocking.
            select.select([], [descriptor], [])
