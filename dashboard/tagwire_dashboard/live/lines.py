"""Turns a log's chunks into the lines that the page shows, in memory that does not grow with the log."""

import codecs
import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable
from itertools import repeat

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
_Decoder = codecs.getincrementaldecoder("utf-8")

_Source = tuple[int, Stream]


class Lines:
    """Counts the lines that contain `text`, whatever its case, and keeps the last of them. Every line contains ""."""

    def __init__(self, text: str = "") -> None:
        self.count = 0
        """Of the matching lines that have ended."""
        self._needle = text.casefold()
        self._ended: deque[tuple[tuple[int, Stream, bool], str]] = deque(maxlen=MOST_LINES)
        self._unfinished: dict[_Source, str] = {}
        self._decoders: dict[_Source, codecs.IncrementalDecoder] = {}

    def add(self, chunks: Iterable[LogChunk]) -> None:
        for chunk in chunks:
            if chunk.gap:
                self._add_gap(chunk)
            else:
                self._add_text((chunk.rank, chunk.stream), chunk.data)

    def take_ended(self) -> list[Line]:
        """The last of those that have ended since the previous call."""
        lines = [Line(rank, stream, self._shown(text), gap) for (rank, stream, gap), text in self._ended]
        self._ended.clear()
        return lines

    def unfinished(self) -> list[Line]:
        return [Line(*source, self._shown(text)) for source, text in self._unfinished.items() if self._matches(text)]

    def _add_text(self, source: _Source, data: bytes) -> None:
        if source not in self._decoders:
            self._decoders[source] = _Decoder("replace")
        text = self._unfinished.pop(source, "") + self._decoders[source].decode(data)
        if "\x1b" in text:
            text = _TERMINAL_CODES.sub("", text)
        whole, newline, rest = text.rpartition("\n")
        if rest:
            self._unfinished[source] = self._condensed(rest)
        if newline and self._needle in (folded := whole.casefold()):
            pairs = zip(whole.split("\n"), folded.split("\n"), strict=True)
            found = [
                line if len(line) <= LONGEST_LINE else self._shown(line) for line, key in pairs if self._needle in key
            ]
            self.count += len(found)
            self._ended.extend(zip(repeat((*source, False)), found[-MOST_LINES:]))

    def _add_gap(self, chunk: LogChunk) -> None:
        """What follows a gap does not continue the line before it."""
        for source in ((chunk.rank, "stdout"), (chunk.rank, "stderr")):
            if source in self._unfinished:
                self._add_text(source, b"\n")
        if not self._needle:
            self.count += 1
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
