"""Tables, JSON and times, as the commands print them. Colour and cutting are only for a terminal."""

import os
import sys
import time
from collections.abc import Sequence
from typing import TextIO

import msgspec

from tagwire_common.system.descriptors import write_all
from tagwire_common.text import printable

_STYLES = {
    "queued": "yellow",
    "running": "cyan",
    "succeeded": "green",
    "failed": "red",
    "cancelled": "dim",
    "up": "green",
    "draining": "yellow",
    "silent": "yellow",
    "lost": "red",
}


def shows_color(file: TextIO) -> bool:
    return file.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def say(text: str) -> None:
    """A remark of our own, which stays out of what is piped."""
    write_text(sys.stderr, f"tagwire: {text}\n")


def write_text(file: TextIO, text: str) -> None:
    """Python's own files give up on a descriptor that is non-blocking and full."""
    file.flush()
    write_all(file.fileno(), printable(text, encoding=file.encoding).encode(file.encoding))


def print_json(value: object) -> None:
    write_all(1, msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def one_line(value: object) -> str:
    return printable(str(value), encoding=sys.stdout.encoding, one_line=True)


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [[one_line("-" if cell in (None, "") else cell) for cell in row] for row in rows]
    if sys.stdout.isatty():
        _print_for_terminal(headings, cells)
        return
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in (headings, *cells))
    write_text(sys.stdout, "".join(f"{line}\n" for line in lines))


def _print_for_terminal(headings: Sequence[str], cells: list[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        wraps = heading in (headings[-1], "ARGUMENTS")
        table.add_column(
            heading,
            no_wrap=not wraps,
            overflow="fold" if wraps else "ellipsis",
            max_width=32 if heading == "NAME" else None,
        )
    for row in cells:
        styles = (_STYLES.get(cell, "") * (heading == "STATE") for heading, cell in zip(headings, row, strict=True))
        table.add_row(*map(Text, row, styles))
    Console(highlight=False).print(table)


def duration(seconds: float) -> str:
    seconds = max(0.0, seconds)
    if seconds < 10:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours >= 24:
        return f"{hours // 24}d{hours % 24:02}h"
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def since(start: float | None, end: float | None = None) -> str:
    return "" if start is None else duration((end or time.time()) - start)


def timestamp(when: float | None) -> str:
    return "" if when is None else time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(when))
