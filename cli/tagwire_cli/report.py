"""Prints a diagnosis, in colour where a terminal shows it."""

from typing import TextIO

from tagwire_broker.diagnosis import Diagnosis, render
from tagwire_cli.output import shows_color


def print_report(report: Diagnosis, file: TextIO) -> None:
    text, encoding = render(report, shows_color(file)), file.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=file, flush=True)
