"""Prints diagnoses, in colour where a terminal shows it."""

from collections.abc import Sequence
from typing import TextIO

from tagwire_broker.diagnosis import Diagnosis, Unreceived, render, render_unreceived
from tagwire_cli.output import shows_color


def print_report(report: Diagnosis, file: TextIO) -> None:
    _print(render(report, shows_color(file)), file)


def print_unreceived(unreceived: Sequence[Unreceived], file: TextIO) -> None:
    if unreceived:
        _print(render_unreceived(unreceived, shows_color(file)), file)


def _print(text: str, file: TextIO) -> None:
    encoding = file.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=file, flush=True)
