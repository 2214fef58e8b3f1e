"""The commands that start a job."""

from importlib import import_module
from types import ModuleType

NAMES = ("run", "submit", "join")


def load(name: str) -> ModuleType:
    """It has a `DESCRIPTION`, a `make_parser` and a `main`."""
    return import_module(f"{__name__}.{name}")
