"""Prints a diagnosis, in colour where a terminal shows it."""

from typing import TextIO

from tagwire_broker.diagnosis import Diagnosis, render
from tagwire_cli.output import shows_color, write_text


def print_report(report: Diagnosis, file: TextIO) -> None:
    write_text(file, render(report, shows_color(file)) + "\n")
