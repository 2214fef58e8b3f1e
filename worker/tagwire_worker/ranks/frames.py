"""Reads the Python stacks of a rank that cannot answer, from its memory.

The rank takes no part, so nothing that happens here can harm it. A dump from inside could: without the GIL it follows
pointers that a running thread is changing, and a signal cuts the program's system calls short. The memory does change
while we read. So every object's type and size are checked, and a stack ends at the first thing that makes no sense.
"""

import contextlib
import os
import time
from collections.abc import Iterator

from tagwire_common.protocol.views import (
    DEEPEST_SEARCH,
    DEEPEST_STACK,
    LIBRARY_FILE,
    LISTED_STACKS,
    LONGEST_TEXT,
    Frame,
    FrameLayout,
    clipped,
)

# These are the same in every version that publishes a layout.
_TYPE, _LENGTH, _STRING_STATE, _BYTES_DATA = 8, 16, 32, 32
_REFERENCE_TAGS = 3
_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}

_READING_SECONDS = 0.01
_READINGS_IN_A_CACHE = 256
_LONGEST_LINE_TABLE = 256 << 10
_NONSENSE = (OSError, OverflowError, ValueError)


def read_stacks(pid: int, layout: FrameLayout, deadline: float) -> list[list[Frame]]:
    """The program's threads, oldest first, each with its outermost frame first. Empty if the kernel refuses."""
    stacks = []
    with contextlib.suppress(*_NONSENSE), open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        reader = _Reader(memory.fileno(), layout, deadline, {})
        for thread in reader.threads():
            if frames := reader.program_frames(thread):
                stacks.append(frames)
    return stacks


class LineReader:
    """Reads one process's current line again and again."""

    def __init__(self, pid: int, layout: FrameLayout) -> None:
        self.layout = layout
        self._pid = pid
        self._frames: dict[tuple[int, int], Frame | None] = {}
        self._readings = 0

    def program_line(self) -> Frame | None:
        """That of the main thread, unless that waits for another, and in the program rather than in a library."""
        self._readings += 1
        if self._readings % _READINGS_IN_A_CACHE == 0:  # Code can be freed, and its address given to other code.
            self._frames.clear()
        with contextlib.suppress(*_NONSENSE), open(f"/proc/{self._pid}/mem", "rb", buffering=0) as memory:
            reader = _Reader(memory.fileno(), self.layout, time.monotonic() + _READING_SECONDS, self._frames)
            return next(filter(None, map(reader.busy_line, reader.threads())), None)
        return None


def line_at(table: bytes, first_line: int, instruction: int) -> int | None:
    """Looks an instruction's index up in a `co_linetable`. None for one that belongs to no line."""
    line, covered = first_line, 0
    for place, head in enumerate(table):
        if head & 0x80:  # Only the first byte of an entry has this bit.
            form = head >> 3 & 15
            if form in (13, 14):
                line += _signed_varint(table[place + 1 : place + 7])
            elif form in (11, 12):
                line += form - 10
            covered += (head & 7) + 1
            if instruction < covered:
                return None if form == 15 else line
    return None


def _signed_varint(data: bytes) -> int:
    value = 0
    for index, byte in enumerate(data):
        value |= (byte & 63) << 6 * index
        if not byte & 64:
            break
    return -(value >> 1) if value & 1 else value >> 1


class _Reader:
    def __init__(
        self, memory: int, layout: FrameLayout, deadline: float, frames: dict[tuple[int, int], Frame | None]
    ) -> None:
        self._memory = memory
        self._layout = layout
        self._deadline = deadline
        self._frames = frames

    def threads(self) -> Iterator[int]:
        thread = self._layout.oldest_thread
        for _ in range(LISTED_STACKS):
            if not thread or time.monotonic() > self._deadline:
                return
            yield thread
            thread = self._number(thread + self._layout.thread_newer)

    def program_frames(self, thread: int) -> list[Frame]:
        frames: list[Frame] = []
        with contextlib.suppress(*_NONSENSE):
            for frame in self._walk(thread):
                frames.append(frame)
        own_files = self._layout.own_files
        if frames and frames[-1].file == f"{own_files[0]}_progress/threads.py":  # It is one of tagwire's threads.
            return []
        return [frame for frame in frames if not frame.file.startswith(own_files)][:DEEPEST_STACK][::-1]

    def busy_line(self, thread: int) -> Frame | None:
        """None for one of tagwire's threads, and for one that waits for another."""
        in_library = None
        for depth, frame in enumerate(self._walk(thread)):
            is_idle = depth == 0 and frame.file.endswith("/threading.py")
            if is_idle or frame.file == f"{self._layout.own_files[0]}_progress/threads.py":
                return None
            if not frame.file.startswith(self._layout.own_files):
                if not LIBRARY_FILE.search(frame.file):
                    return frame
                in_library = in_library or frame
        return in_library

    def _walk(self, thread: int) -> Iterator[Frame]:
        layout, address = self._layout, thread
        for offset in layout.thread_frame:
            address = self._number(address + offset)
        for _ in range(DEEPEST_SEARCH):
            if not address or time.monotonic() > self._deadline:
                return
            if self._number(address + layout.frame_owner, 1) <= layout.last_python_owner:
                code = self._number(address + layout.frame_code) & ~_REFERENCE_TAGS
                place = code, self._number(address + layout.frame_instruction)
                if place not in self._frames:
                    self._frames[place] = self._frame(*place)
                if frame := self._frames[place]:
                    yield frame
            address = self._number(address + layout.frame_previous)

    def _frame(self, code: int, instruction: int) -> Frame | None:
        layout = self._layout
        if self._number(code + _TYPE) != layout.code_type:
            raise ValueError("not a code object")
        lines = self._number(code + layout.code_lines)
        table = self._read(lines + _BYTES_DATA, min(self._number(lines + _LENGTH), _LONGEST_LINE_TABLE))
        index = (instruction - code - layout.code_instructions) // 2
        line = line_at(table, self._number(code + layout.code_first_line, 4), index)
        if line is None or not 0 <= line < 1 << 31:
            return None
        return Frame(self._text(code + layout.code_file), line, self._text(code + layout.code_name))

    def _text(self, field: int) -> str:
        text = self._number(field)
        state = self._number(text + _STRING_STATE, 1)
        width, is_compact, is_ascii = state >> 2 & 7, state & 32, state & 64
        if not is_compact or width not in _ENCODINGS:  # An instance of a subclass keeps its characters elsewhere.
            return "?"
        start = text + (self._layout.ascii_data if is_ascii else self._layout.unicode_data)
        data = self._read(start, width * min(self._number(text + _LENGTH), LONGEST_TEXT))
        return clipped(data.decode(_ENCODINGS[width], errors="replace"))

    def _number(self, address: int, size: int = 8) -> int:
        return int.from_bytes(self._read(address, size), "little")

    def _read(self, address: int, size: int) -> bytes:
        data = os.pread(self._memory, size, address)
        if len(data) < size:
            raise ValueError("the memory ends here")
        return data
