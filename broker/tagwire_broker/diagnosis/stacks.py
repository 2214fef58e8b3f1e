"""A rank's Python stacks, from its own answer or else from what faulthandler wrote for it."""

import re

from tagwire.runtime.views import Frame
from tagwire_broker.diagnosis.picture import Rank
from tagwire_broker.diagnosis.report import Stack

_THREAD = re.compile(r"^(?:Current thread|Thread|Stack)\b.*\(most recent call first\):$", re.MULTILINE)
_FRAME = re.compile(r'^\s+File "(.*)", line (\d+) in (.*)$', re.MULTILINE)
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})")
# A project that is merely kept in a folder called tagwire must not match.
_OURS = re.compile(r"/tagwire/(?:_\w+|comm|requests|core|transport|runtime|mpi)(?:\.py$|/)|^<frozen |/runpy\.py$")


def stacks_of(rank: Rank) -> list[Stack]:
    """The main thread first."""
    if rank.view:
        return [Stack(rank.number, thread.name, thread.stack) for thread in rank.view.threads if thread.stack]
    threads = [frames for dump in _THREAD.split(rank.now.stack if rank.now else "") if (frames := _own_frames(dump))]
    # faulthandler lists the newest thread first.
    return [
        Stack(rank.number, f"thread {index}" if index else "MainThread", frames)
        for index, frames in enumerate(reversed(threads))
    ]


def _own_frames(dump: str) -> list[Frame]:
    frames = [Frame(_unescape(file), int(line), _unescape(function)) for file, line, function in _FRAME.findall(dump)]
    return [frame for frame in reversed(frames) if not _OURS.search(frame.file) and not _starts_a_thread(frame)]


def _starts_a_thread(frame: Frame) -> bool:
    return frame.file.endswith("/threading.py") and frame.function in ("_bootstrap", "_bootstrap_inner", "run")


def _unescape(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        code = int(match[1][1:], 16)
        return match[0] if 0xD800 <= code < 0xE000 or code > 0x10FFFF else chr(code)

    return _ESCAPE.sub(character, text)
