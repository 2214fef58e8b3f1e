"""Knows which ranks wait for a debugger, and carries requests to their workers."""

import itertools
from collections.abc import Callable

from tagwire_broker.scheduling.record import Record
from tagwire_common.protocol.debugging import Breakpoint, DebugPage, DebugRequest
from tagwire_common.protocol.messages import Debug, Debugged, ToWorker
from tagwire_common.system.loop import Loop, Timer

ANSWER_SECONDS = 1.0
"""For a worker, beyond the request's own wait."""


class DebugRelay:
    """None of this is stored: a worker that registers lists its breakpoints again."""

    def __init__(self, loop: Loop, send: Callable[[str, ToWorker], None]) -> None:
        self.on_breakpoint: Callable[[], object] = lambda: None
        self._loop = loop
        self._send = send
        self._breakpoints: dict[str, dict[str, list[Breakpoint]]] = {}
        self._askers: dict[tuple[str, int], tuple[Callable[[DebugPage], object], Timer]] = {}
        self._nonces = itertools.count()

    def breakpoints(self, record: Record) -> list[Breakpoint]:
        """The one that has waited longest comes first."""
        by_worker = self._breakpoints.get(record.id, {})
        found = [each for share in record.shares if not share.done for each in by_worker.get(share.worker, ())]
        return sorted(found, key=lambda each: each.since)

    def exchange(self, record: Record | None, request: DebugRequest, asker: Callable[[DebugPage], object]) -> None:
        """Calls `asker` once. `record` is None for a job that has ended."""
        share = next((each for each in record.shares if request.rank in each.ranks), None) if record else None
        if record is None or share is None or share.done:
            asker(DebugPage("ended", request.after))
            return
        key = share.worker, next(self._nonces)
        timer = self._loop.call_later(
            request.wait + ANSWER_SECONDS, self._reply, key, DebugPage("silent", request.after)
        )
        self._askers[key] = asker, timer
        self._send(share.worker, Debug(record.attempt, key[1], request))

    def take_breakpoints(self, job: str, worker: str, breakpoints: list[Breakpoint]) -> None:
        if breakpoints:
            self._breakpoints.setdefault(job, {})[worker] = breakpoints
            self.on_breakpoint()
        else:
            self._breakpoints.get(job, {}).pop(worker, None)

    def take_answer(self, worker: str, answer: Debugged) -> None:
        self._reply((worker, answer.nonce), answer.page)

    def forget(self, job: str) -> None:
        self._breakpoints.pop(job, None)

    def _reply(self, key: tuple[str, int], page: DebugPage) -> None:
        if key in self._askers:
            asker, timer = self._askers.pop(key)
            timer.cancel()
            asker(page)
