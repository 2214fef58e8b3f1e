"""Turns a log's chunks into the lines that the page shows, in memory that does not grow with the log."""

import codecs
import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable
from itertools import islice, repeat

from tagwire_broker.api.models import LogChunk
from tagwire_common.protocol.messages import Stream
from tagwire_dashboard.models import Line

MOST_LINES = 1000
LONGEST_LINE = 4000
LONGEST_FILTER = 200

_CONTEXT = 100
"""Characters shown before a match that lies far into a long line."""
_OVERLAP = 5 * LONGEST_FILTER
"""The end of a long unfinished line that is kept, since a match may begin there."""
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_CURSOR_UP = re.compile(r"\x1b\[([0-9]{0,6})[AF]")
_ERASE_LINE = "\x1b[2K"
_MOST_ROWS_BELOW = 256
_BACKSPACES = re.compile(r"(\x08+)")
_Decoder = codecs.getincrementaldecoder("utf-8")

_Source = tuple[int, Stream]


class Lines:
    """Counts the lines that contain `text`, whatever its case, and keeps the last of them. Every line contains "".

    Bars that take several rows move the cursor up to draw again. That reopens the writer's own last lines, except in a
    search, which finds every state that matches.
    """

    def __init__(self, text: str = "") -> None:
        self.count = 0
        """Of the matching lines that have ended."""
        self._needle = text.casefold()
        self._ended: deque[tuple[tuple[int, Stream, bool], str]] = deque(maxlen=MOST_LINES)
        self._untaken = 0
        self._reopened: list[_Source] = []
        self._unfinished: dict[_Source, str] = {}
        self._below: dict[_Source, list[str]] = {}
        """The rows under a writer's cursor, the nearest last."""
        self._decoders: dict[_Source, codecs.IncrementalDecoder] = {}

    def add(self, chunks: Iterable[LogChunk]) -> None:
        for chunk in chunks:
            if chunk.gap:
                self._add_gap(chunk)
            else:
                self._add_text((chunk.rank, chunk.stream), chunk.data)

    def take_ended(self) -> list[Line]:
        """The last of those that have ended since the previous call."""
        fresh = islice(self._ended, max(0, len(self._ended) - self._untaken), None)
        self._untaken = 0
        return [Line(rank, stream, self._shown(text), gap) for (rank, stream, gap), text in fresh]

    def take_reopened(self) -> list[_Source]:
        """The writer of each line that had been taken, and is unfinished again."""
        reopened, self._reopened = self._reopened, []
        return reopened

    def unfinished(self) -> list[Line]:
        if self._needle:
            return [Line(*each, self._shown(text)) for each, text in self._unfinished.items() if self._matches(text)]
        rows = (
            Line(*source, self._shown(row))
            for source in sorted(self._unfinished.keys() | self._below.keys())
            for row in (self._unfinished.get(source, ""), *reversed(self._below.get(source, [])))
        )
        return [row for row in rows if row.text.strip()]

    def _add_text(self, source: _Source, data: bytes) -> None:
        if source not in self._decoders:
            self._decoders[source] = _Decoder("replace")
        text = self._unfinished.pop(source, "") + self._decoders[source].decode(data)
        first, *moves = [text] if self._needle else _CURSOR_UP.split(text)
        self._write(source, first)
        for rows, after in zip(moves[::2], moves[1::2], strict=True):
            self._write(source, self._move_up(source, int(rows or 1)) + after)

    def _move_up(self, source: _Source, rows: int) -> str:
        """What the row that the cursor comes to holds."""
        row = self._unfinished.pop(source, "")
        below = self._below.setdefault(source, [])
        for _ in range(min(rows, _MOST_ROWS_BELOW - len(below))):
            if (above := self._reopen(source)) is None:
                break
            below.append(self._shown(row))
            row = above
        return f"{row}\r"

    def _reopen(self, source: _Source) -> str | None:
        for back, (writer, text) in enumerate(reversed(self._ended), 1):
            if writer == (*source, False):
                del self._ended[-back]
                self.count -= 1
                if back <= self._untaken:
                    self._untaken -= 1
                else:
                    self._reopened.append(source)
                return text
        return None

    def _write(self, source: _Source, text: str) -> None:
        text = _plain(text)
        if below := self._below.get(source):
            first, *rows = text.split("\n", len(below))
            text = "\n".join([first, *(f"{below.pop()}\r{row}" for row in rows)])
        whole, newline, rest = text.rpartition("\n")
        if rest:
            self._unfinished[source] = self._condensed(rest)
        if newline and self._needle in (folded := whole.casefold()):
            pairs = zip(whole.split("\n"), folded.split("\n"), strict=True)
            found = [
                line if len(line) <= LONGEST_LINE else self._shown(line) for line, key in pairs if self._needle in key
            ]
            self.count += len(found)
            self._untaken += len(found)
            self._ended.extend(zip(repeat((*source, False)), found[-MOST_LINES:]))

    def _add_gap(self, chunk: LogChunk) -> None:
        """What follows a gap does not continue the line before it."""
        for source in ((chunk.rank, "stdout"), (chunk.rank, "stderr")):
            self._below.pop(source, None)
            if source in self._unfinished:
                self._add_text(source, b"\n")
        if not self._needle:
            self.count += 1
            self._untaken += 1
            self._ended.append(((chunk.rank, chunk.stream, True), chunk.data.decode(errors="replace").rstrip("\n")))

    def _matches(self, text: str) -> bool:
        return self._needle in text.casefold()

    def _shown(self, line: str) -> str:
        """Of a progress bar, which draws itself again after each carriage return, the last state that matches."""
        states = (state for state in reversed(line.split("\r")) if state and self._matches(state))
        return self._clipped(next(states, ""))

    def _condensed(self, line: str) -> str:
        """A short stand-in for an unfinished line, which matches and is shown as that would be, however it goes on."""
        if len(line) <= LONGEST_LINE:
            return line
        earlier, back, state = line.rpartition("\r")
        return self._shown(earlier) + back + self._clipped(state, keep_end=_OVERLAP)

    def _clipped(self, text: str, keep_end: int = 0) -> str:
        if len(text) <= LONGEST_LINE:
            return text
        if (end := self._end_of_match(text)) >= LONGEST_LINE:
            text = "…" + text[end - len(self._needle) - _CONTEXT :]
        if len(text) <= LONGEST_LINE + keep_end:
            return text
        return text[: LONGEST_LINE - 1] + "…" + text[len(text) - keep_end :]

    def _end_of_match(self, text: str) -> int:
        """0 if there is none."""
        folded = text.casefold()
        if (start := folded.find(self._needle)) < 0:
            return 0
        if len(folded) == len(text):
            return start + len(self._needle)
        # Folding has lengthened some characters, as it turns ß into ss.
        return bisect_left(range(len(text)), True, key=lambda end: self._matches(text[:end]))


def _plain(text: str) -> str:
    """Without a terminal's codes, and without what backspaces rub out."""
    if "\x1b" in text:
        text = _TERMINAL_CODES.sub("", text.replace(_ERASE_LINE, "\r \r"))
    if "\b" not in text:
        return text
    kept: list[str] = []
    for part in _BACKSPACES.split(text):
        if not part.startswith("\b"):
            kept += part
            continue
        for _ in part:
            if kept and kept[-1] not in "\r\n":
                kept.pop()
    return "".join(kept)
