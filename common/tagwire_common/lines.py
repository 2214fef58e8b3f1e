"""Joins the output of several ranks into one stream."""

from collections.abc import Callable

from tagwire_common.protocol.messages import Stream

Prefix = Callable[[int], bytes]
"""Gives what a rank's lines start with."""


class LinePrinter:
    """Keeps the lines of different ranks apart, and can start each with its rank."""

    def __init__(self, tag: bool | Prefix = False) -> None:
        self._tag = tag
        self._mid_line: dict[Stream, int] = {}
        self._broken_off: set[tuple[Stream, int]] = set()

    def render(self, rank: int, stream: Stream, data: bytes) -> bytes:
        if (stream, rank) in self._broken_off:
            self._broken_off.remove((stream, rank))
            data = data.removeprefix(b"\n")
        if not data:
            return b""
        continues = self._mid_line.get(stream) == rank
        lead = b"" if continues else self.end_line(stream)
        if data.endswith(b"\n"):
            self._mid_line.pop(stream, None)
        else:
            self._mid_line[stream] = rank
        if not self._tag:
            return lead + data
        prefix = b"[%d] " % rank if self._tag is True else self._tag(rank)
        return lead + (b"" if continues else prefix) + data[:-1].replace(b"\n", b"\n" + prefix) + data[-1:]

    def end_line(self, stream: Stream) -> bytes:
        """A newline if a rank has left one unfinished."""
        if stream not in self._mid_line:
            return b""
        self._broken_off.add((stream, self._mid_line.pop(stream)))
        return b"\n"
