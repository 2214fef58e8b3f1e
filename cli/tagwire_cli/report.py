"""Prints diagnoses, in colour where a terminal shows it."""

import os
from collections.abc import Sequence
from typing import TextIO

from tagwire_broker.diagnosis import Diagnosis, Unreceived, render, render_unreceived


def print_report(report: Diagnosis, file: TextIO) -> None:
    _print(render(report, _shows_color(file)), file)


def print_unreceived(unreceived: Sequence[Unreceived], file: TextIO) -> None:
    if unreceived:
        _print(render_unreceived(unreceived, _shows_color(file)), file)


def _shows_color(file: TextIO) -> bool:
    return file.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _print(text: str, file: TextIO) -> None:
    encoding = file.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=file, flush=True)
