"""Sends a traced rank's records to its worker."""

import _thread
import time
from functools import cache
from os.path import basename
from typing import Any

from tagwire._native import headers, sites
from tagwire._progress.waiters import Waiter
from tagwire._rank import clock
from tagwire._rank.envelopes import collective_of
from tagwire._rank.membership import Membership
from tagwire_common.protocol import control
from tagwire_common.protocol.metric_names import ACCESS_KINDS
from tagwire_common.protocol.views import TraceEvent, clipped

_LARGEST_BATCH = 8192


class Tracer:
    def __init__(self, membership: Membership) -> None:
        self.records: list[Any] = []
        self.lock = _thread.RLock()
        self._membership = membership
        self._is_sending = False
        self._epoch_ns = clock.epoch_offset_ns()

    def note_long_wait(self, waiter: Waiter) -> None:
        """The job may be ended in this call, and its trace should show that."""
        now = time.monotonic_ns()
        self.records.append(("blocked", waiter.since, now, waiter.call, _thread.get_ident(), sites.here()))
        self.send()

    def send(self) -> None:
        """Waits while the worker has no room, which is what bounds the memory of a trace.

        The lock keeps batches in order. A signal handler or finalizer that gets here in the middle of its own thread's
        call leaves its records for the next one.
        """
        with self.lock:
            if self._is_sending:
                return
            try:
                self._is_sending = True
                for _ in range(0, len(self.records), _LARGEST_BATCH):
                    self._membership.report(self._take_batch)
            finally:
                self._is_sending = False

    def _take_batch(self) -> control.Trace:
        batch, epoch = self.records[:_LARGEST_BATCH], self._epoch_ns
        del self.records[: len(batch)]
        events = []
        for kind, start, *rest in batch:
            if kind in ("send", "receive"):
                context, peer, tag, nbytes, number = rest
                name = collective_of(tag).operation if context & headers.INTERNAL else kind
                tag = -1 if context & headers.INTERNAL else tag
                events.append(TraceEvent(kind, name, epoch + start, epoch + start, 0, peer, tag, nbytes, number))
            elif kind == "access":
                peer, action, nbytes = rest
                events.append(TraceEvent(kind, ACCESS_KINDS[action], epoch + start, epoch + start, 0, peer, -1, nbytes))
            else:
                end, call, thread, site = rest
                events.append(TraceEvent(kind, call, epoch + start, epoch + end, thread, where=_place(site)))
        return control.Trace(events)


@cache
def _place(site: int) -> str:
    frame = sites.frame_of(site)
    return f"{clipped(basename(frame.file))}:{frame.line}" if frame else ""
