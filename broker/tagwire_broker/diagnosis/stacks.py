"""A rank's Python stacks, from its own answer or else from what faulthandler wrote for it."""

import re

from tagwire.runtime.views import Frame
from tagwire_broker.diagnosis.report import Stack
from tagwire_worker.messages import RankSnapshot

_THREAD = re.compile(r"^(?:Current thread|Thread|Stack)\b.*\(most recent call first\):$", re.MULTILINE)
_FRAME = re.compile(r'^\s+File "(.*)", line (\d+) in (.*)$', re.MULTILINE)
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})")
# A project that is merely kept in a folder called tagwire must not match.
_OURS = re.compile(r"/tagwire/(?:_\w+|comm|requests|core|transport|runtime|mpi)(?:\.py$|/)|^<frozen |/runpy\.py$")
_LIBRARY = re.compile(r"/lib(?:64)?/python3[\d.t]*/")


def stacks_of(snapshot: RankSnapshot | None) -> list[Stack]:
    """The main thread first."""
    if snapshot is None:
        return []
    threads = [(each.name, each.stack) for each in snapshot.view.threads] if snapshot.view else _dumped(snapshot.stack)
    return [
        Stack(snapshot.rank, name, shown)
        for name, frames in threads
        if (shown := [frame for frame in frames if not _starts_a_thread(frame)])
    ]


def program_line(snapshot: RankSnapshot | None) -> Frame | None:
    """The line that its author knows: the one that called a library, not a line deep inside that."""
    frames = next((stack.frames for stack in stacks_of(snapshot)), [])
    own = [frame for frame in frames if not _LIBRARY.search(frame.file)] or frames
    return own[-1] if own else None


def _dumped(text: str) -> list[tuple[str, list[Frame]]]:
    threads = [frames for dump in _THREAD.split(text) if (frames := _own_frames(dump))]
    # faulthandler lists the newest thread first.
    return [(f"thread {index}" if index else "MainThread", frames) for index, frames in enumerate(reversed(threads))]


def _own_frames(dump: str) -> list[Frame]:
    frames = [Frame(_unescape(file), int(line), _unescape(function)) for file, line, function in _FRAME.findall(dump)]
    return [frame for frame in reversed(frames) if not _OURS.search(frame.file)]


def _starts_a_thread(frame: Frame) -> bool:
    return frame.file.endswith("/threading.py") and frame.function in ("_bootstrap", "_bootstrap_inner", "run")


def _unescape(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        code = int(match[1][1:], 16)
        return match[0] if 0xD800 <= code < 0xE000 or code > 0x10FFFF else chr(code)

    return _ESCAPE.sub(character, text)
