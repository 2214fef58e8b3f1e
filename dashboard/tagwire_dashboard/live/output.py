"""Reads a job's log for one page, a round at a time: its end, or all of it for the lines that match a filter."""

import contextlib
import time
from bisect import bisect_right
from itertools import accumulate

from fastapi.concurrency import run_in_threadpool

from tagwire_broker.api.models import LogPage
from tagwire_dashboard.context import AppContext
from tagwire_dashboard.live.lines import MOST_LINES, Lines
from tagwire_dashboard.models import Line, NewOutput

READING_SECONDS = 0.8
"""Of each round. Nothing is read between rounds, so a search stops when its browser leaves or stalls."""
TAIL_CHARACTERS = 256 * 1024


class OutputReader:
    def __init__(self, context: AppContext, job: str, rank: int | None, text: str) -> None:
        self.finished = False
        """The job has ended, and all of its output has been read."""
        self._context = context
        self._job = job
        self._rank = rank
        self._text = text
        self._lines = Lines(text)
        self._cursor = 0
        self._read_bytes = 0
        self._behind = False
        self._skipped = False
        self._told_lines = 0
        self._hold: contextlib.ExitStack | None = None

    async def read(self) -> NewOutput:
        """After a `BrokerError`, the next call goes on from the same place."""
        page = await self._context.cache.ask(self._context.client.logs, self._job, after=self._cursor, rank=self._rank)
        return await run_in_threadpool(self._read_from, page)

    def close(self) -> None:
        hold, self._hold = self._hold, None
        if hold:
            hold.close()

    def _read_from(self, page: LogPage) -> NewOutput:
        deadline = time.monotonic() + READING_SECONDS
        client = self._context.client
        if page.more and not self._text:
            page = self._skip_to_tail(page)
        if page.more and self._hold is None:
            hold = contextlib.ExitStack()
            hold.enter_context(client.reading(self._job))
            self._hold = hold
        self._take(page)
        while self._behind and time.monotonic() < deadline:
            self._take(client.logs(self._job, after=self._cursor, rank=self._rank))
        if not self._behind:
            self.close()
        return self._news()

    def _skip_to_tail(self, page: LogPage) -> LogPage:
        tail = self._context.client.logs(self._job, after=self._cursor, rank=self._rank, tail=MOST_LINES)
        if tail.chunks[:1] != page.chunks[:1]:
            self._lines, self._told_lines, self._skipped = Lines(), 0, True
        return tail

    def _take(self, page: LogPage) -> None:
        self._lines.add(page.chunks)
        self._read_bytes += sum(len(chunk.data) for chunk in page.chunks if not chunk.gap)
        self._cursor, self._behind, self.finished = page.next, page.more, page.finished

    def _news(self) -> NewOutput:
        ended, unfinished = self._lines.take_ended(), self._lines.unfinished()
        reopened = self._lines.take_reopened()
        total = self._lines.count + len(unfinished)
        unfinished = _newest(unfinished[-MOST_LINES:])
        if not self._text:
            ended = _newest(ended)
        skipped = self._skipped or len(ended) < self._lines.count - self._told_lines + len(reopened)
        self._told_lines, self._skipped = self._lines.count, False
        return NewOutput(reopened, ended, unfinished, skipped, total, self._read_bytes, self._behind)


def _newest(lines: list[Line]) -> list[Line]:
    """As many as a browser can be sent every second."""
    fitting = bisect_right(list(accumulate(len(line.text) for line in reversed(lines))), TAIL_CHARACTERS)
    return lines[len(lines) - fitting :]
