from typing import final

from tagwire._native.buffers import Buffer

@final
class Table:
    """It starts uninitialised."""

    memory: Buffer
    """Row after row."""
    rows: int
    columns: int
    def __init__(self, rows: int, columns: int) -> None: ...
    def get(self, row: int, column: int) -> int: ...
    def put(self, row: int, column: int, value: int) -> None: ...
    def sum(self, column: int, rows: int) -> int:
        """Of the first so many rows."""

    def first_unlike(self, column: int, value: int) -> int:
        """The first row that has another value, or -1."""
