"""Keeps a failure to describe, inspect or trace a rank from costing more than that one report."""

from collections.abc import Callable
from typing import TypeVar

from tagwire._progress import interrupts

T = TypeVar("T")


def attempt(report: Callable[[], T]) -> T | None:
    """None if it fails. What a signal handler raises meanwhile is meant for the program, and goes on to it."""
    before = interrupts.count()
    try:
        return report()
    except Exception:
        if interrupts.count() != before:
            raise
        return None
