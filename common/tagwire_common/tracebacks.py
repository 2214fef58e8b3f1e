"""Picks what is worth showing from the last words of several ranks."""

from collections.abc import Mapping

_MOST_SHOWN = 16


def split(traceback: str) -> tuple[str, str]:
    """Its frames, and the exception's own lines after them. Text that is no traceback has no frames."""
    before, frame, rest = f"\n{traceback}".rpartition('\n  File "')
    if not frame:
        return "", traceback
    lines = rest.splitlines(keepends=True)
    end = next((at for at, line in enumerate(lines) if at and line[:1].strip()), len(lines))
    return (before + frame + "".join(lines[:end]))[1:], "".join(lines[end:])


def distinct_failures(tracebacks: Mapping[int, str]) -> list[tuple[int, str]]:
    """In the given order. Frames are shown once, and a rank that adds nothing to an earlier one is left out."""
    shown: list[tuple[int, str]] = []
    seen: set[str] = set()
    for rank, traceback in tracebacks.items():
        frames, exception = split(traceback)
        if traceback not in seen and (len(shown) < _MOST_SHOWN or rank == 0):
            shown.append((rank, exception if frames in seen else traceback))
        seen |= {traceback, frames}
    return shown
