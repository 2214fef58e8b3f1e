"""Tables, JSON, sizes and times, as the commands print them. Colour and cutting are only for a terminal."""

import os
import sys
import time
from collections.abc import Sequence
from typing import TextIO

import msgspec

from tagwire_common.system.descriptors import write_all
from tagwire_common.text import counted, printable
from tagwire_common.units import rounded_size

_WIDEST_CELL = 32
_NARROWEST_TEXT = 24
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


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]], texts: int = 1) -> None:
    """The last `texts` columns may be long. A terminal wraps them, or if it is narrow shows them under their row."""
    cells = [[one_line("-" if cell in (None, "") else cell) for cell in row] for row in rows]
    if sys.stdout.isatty():
        _print_for_terminal(headings, cells, texts)
        return
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in (headings, *cells))
    write_text(sys.stdout, "".join(f"{line}\n" for line in lines))


def _print_for_terminal(headings: Sequence[str], cells: list[list[str]], texts: int) -> None:
    from rich.cells import cell_len
    from rich.console import Console
    from rich.padding import Padding
    from rich.table import Table
    from rich.text import Text

    console, short = Console(highlight=False), len(headings) - texts
    widths = [max(map(cell_len, column)) for column in zip(headings, *cells, strict=True)]
    widths = [min(width, _WIDEST_CELL if at < short else _NARROWEST_TEXT) for at, width in enumerate(widths)]
    rows = [
        [Text(cell, _STYLES.get(cell, "") * (heading == "STATE")) for heading, cell in zip(headings, row, strict=True)]
        for row in cells
    ]
    if sum(widths) + 2 * (len(widths) - 1) <= console.width:
        table = Table(box=None, pad_edge=False, header_style="bold")
        for at, heading in enumerate(headings):
            if at < short:
                table.add_column(heading, no_wrap=True, max_width=_WIDEST_CELL)
            else:
                table.add_column(heading, overflow="fold")
        for row in rows:
            table.add_row(*row)
        console.print(table)
        return
    for row in ([Text(heading, "bold") for heading in headings[:short]], *rows):
        for cell, width in zip(row[:short], widths, strict=False):
            cell.truncate(width, overflow="ellipsis", pad=True)
        console.print(Text("  ").join(row[:short]), no_wrap=True, overflow="ellipsis")
        for text in row[short:]:
            if text.plain != "-":
                console.print(Padding(text, (0, 0, 0, 4), expand=False), overflow="fold")


def amount(files: int, nbytes: int) -> str:
    return f"{counted(files, 'file')} ({rounded_size(nbytes)})"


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
