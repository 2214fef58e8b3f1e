"""The program's own threads and frames, without tagwire's, and with their lines of source."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from collections.abc import Mapping, Sequence

import msgspec

from tagwire._rank.signals import alarm_armed as alarm_armed
from tagwire_common.protocol.views import LIBRARY_FILE, LISTED_THREADS, Frame, ThreadView, Wait, clipped

with contextlib.suppress(ImportError):  # Without the compiled engine, `require_native` has the better message.
    from tagwire._rank import interpreter

_LARGEST_SOURCE = 2 << 20
_KEPT_LINES = 4096
_NOTEBOOK_FILE = re.compile(r"-packages/(ipykernel|IPython|decorator)\b")

_lines: dict[str, str] = {}


def publish_frame_layout(pipe: int) -> None:
    """Tells the worker how to read this process's stacks, for the times when it cannot answer. Closes the pipe."""
    try:
        if layout := interpreter.frame_layout():
            own_files = tuple(map(clipped, layout.own_files))
            os.write(pipe, msgspec.msgpack.encode(msgspec.structs.replace(layout, own_files=own_files)))
    finally:
        os.close(pipe)


def frames_of_other_threads() -> dict[int, interpreter.ThreadCopy]:
    return interpreter.other_threads()


def program_threads(copies: Mapping[int, interpreter.ThreadCopy], waits: Mapping[int, Wait]) -> list[ThreadView]:
    views = [
        ThreadView(clipped(copy.name), copy.daemon, list(map(with_source, reversed(copy.frames))), waits.get(ident))
        for ident, copy in copies.items()
        if ident in waits or not _serves_a_notebook(copy.frames)
    ]
    if len(views) > LISTED_THREADS:  # As it has no wait, it counts as running.
        views[LISTED_THREADS:] = [ThreadView("too many to list", False, [], None)]
    return views


def _serves_a_notebook(frames: Sequence[Frame]) -> bool:
    """Such a thread runs none of the program's code, so it could not end a deadlock. The frames are innermost first."""
    if not frames or not frames[-1].file.endswith("/threading.py"):
        return False
    started = next((frame.file for frame in reversed(frames) if not frame.file.endswith("/threading.py")), "")
    return bool(_NOTEBOOK_FILE.search(started)) and all(LIBRARY_FILE.search(frame.file) for frame in frames)


def with_source(frame: Frame) -> Frame:
    key = f"{frame.file}:{frame.line}"
    code = _lines.get(key)
    if code is None:
        if len(_lines) >= _KEPT_LINES:
            _lines.clear()
        code = _lines[key] = clipped(_read_line(frame.file, frame.line))
    return Frame(clipped(frame.file), frame.line, clipped(frame.function), code)


def _read_line(file: str, line: int) -> str:
    """Not through `linecache`, which asks a module's loader, and reads whatever a frame names to its end."""
    try:
        found = os.stat(file)  # Merely opening a FIFO or a device can have an effect.
        if not stat.S_ISREG(found.st_mode) or not 0 < found.st_size <= _LARGEST_SOURCE:
            return ""
        descriptor = os.open(file, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            source = os.read(descriptor, found.st_size)
        finally:
            os.close(descriptor)
    except (OSError, ValueError):
        return ""
    if not 0 < line <= source.count(b"\n") + 1:
        return ""
    return source.split(b"\n", line)[line - 1].decode(errors="replace").removeprefix("\ufeff").strip()
