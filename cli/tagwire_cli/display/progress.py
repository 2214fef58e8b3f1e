"""Shows how far a transfer has come."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from tagwire_cli.display.output import say
from tagwire_common.units import rounded_size

_LARGE_BYTES = 4 << 20


@contextlib.contextmanager
def transfer_progress(verb: str) -> Iterator[Callable[[int, int], object]]:
    """A bar at a terminal, and elsewhere a line for each quarter. A small transfer shows nothing."""
    with contextlib.ExitStack() as display:
        show: Callable[[int, int], object] | None = None

        def advance(done: int, total: int) -> None:
            nonlocal show
            if total >= _LARGE_BYTES:
                show = show or (display.enter_context(_bar(verb)) if sys.stderr.isatty() else _quarters(verb))
                show(done, total)

        yield advance


@contextlib.contextmanager
def _bar(verb: str) -> Iterator[Callable[[int, int], object]]:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

    columns = (verb.capitalize(), BarColumn(), DownloadColumn(binary_units=True), TransferSpeedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("")
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _quarters(verb: str) -> Callable[[int, int], object]:
    told = set()

    def tell(done: int, total: int) -> None:
        if (quarter := 4 * done // total) not in told:
            told.add(quarter)
            say(f"{verb} {rounded_size(total)}: {100 * done // total}%")

    return tell
