"""Reads clients' requests, and holds those that wait for news of a job."""

import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import msgspec

from tagwire_broker.api import protocol
from tagwire_broker.api.errors import BrokerError, Rejected, StoreError
from tagwire_broker.api.limits import MAX_HELD_REQUESTS, MAX_REQUEST_BYTES
from tagwire_broker.api.models import Job, LogPage
from tagwire_broker.service.counters import Counters
from tagwire_broker.service.handlers import Handlers
from tagwire_common.protocol.messages import UNREADABLE
from tagwire_common.system.loop import Loop, Timer
from tagwire_common.text import printable
from tagwire_common.version import VERSION

log = logging.getLogger("tagwire.broker")

_REQUESTS = msgspec.msgpack.Decoder(protocol.Request)


class Caller(NamedTuple):
    route: bytes
    serial: bytes


class Dispatcher:
    """Clients pull output a page at a time, so a slow one costs the broker one held request at most."""

    def __init__(
        self, loop: Loop, handlers: Handlers, counters: Counters, transmit: Callable[[list[bytes]], object]
    ) -> None:
        self._loop = loop
        self._handlers = handlers
        self._counters = counters
        self._transmit = transmit
        self._held: dict[str, dict[Caller, tuple[protocol.Request, Timer]]] = {}
        self._held_count = 0

    def take(self, caller: Caller, body: bytes) -> None:
        try:
            request = read_request(body)
        except Rejected as error:
            self._counters.refused_messages += 1
            self._refuse(caller, error)
        else:
            self._serve(caller, request, partial(self._reply_or_hold, caller, request))

    def wake(self, jobs: Iterable[str]) -> None:
        for job in jobs:
            for caller, (request, _) in list(self._held.get(job, {}).items()):
                if not self._serve(caller, request, partial(self._reply_if_news, job, caller, request)):
                    self._release(job, caller)

    def _serve(self, caller: Caller, request: protocol.Request, reply: Callable[[object], object]) -> bool:
        return self._step(caller, request, self._handlers.answer(request, reply, caller.route))

    def _step(self, caller: Caller, request: protocol.Request, steps: Iterator[float]) -> bool:
        """False if the request has been refused."""
        try:
            if (pause := next(steps, None)) is not None:
                self._loop.call_later(pause, self._step, caller, request, steps)
        except BrokerError as error:
            self._refuse(caller, error)
        except sqlite3.Error as error:
            self._refuse(caller, StoreError(f"the broker cannot read its job store: {error}"))
        except Exception as error:
            log.exception("could not answer %s", type(request).__name__)
            self._refuse(caller, BrokerError(f"the broker could not answer: {error}"))
        else:
            return True
        return False

    def _reply_or_hold(self, caller: Caller, request: protocol.Request, answer: object) -> None:
        waits = isinstance(request, protocol.GetJob | protocol.GetLogs) and request.wait > 0
        if not waits or _is_news(request, answer) or self._held_count >= MAX_HELD_REQUESTS:
            self._reply(caller, answer)
            return
        assert isinstance(request, protocol.GetJob | protocol.GetLogs)
        job = self._handlers.complete_id(request.job)
        if isinstance(answer, LogPage):
            request = msgspec.structs.replace(request, after=answer.next, tail=None)
        self._release(job, caller)
        timer = self._loop.call_later(request.wait, self._give_up, job, caller, request)
        self._held.setdefault(job, {})[caller] = (request, timer)
        self._held_count += 1

    def _reply_if_news(self, job: str, caller: Caller, request: protocol.Request, answer: object) -> None:
        if _is_news(request, answer):
            self._release(job, caller)
            self._reply(caller, answer)

    def _give_up(self, job: str, caller: Caller, request: protocol.Request) -> None:
        self._release(job, caller)
        self._serve(caller, request, partial(self._reply, caller))

    def _release(self, job: str, caller: Caller) -> None:
        if held := self._held.get(job, {}).pop(caller, None):
            held[1].cancel()
            self._held_count -= 1
            if not self._held[job]:
                del self._held[job]

    def _reply(self, caller: Caller, answer: object) -> None:
        self._transmit([*caller, protocol.OK, msgspec.msgpack.encode(answer)])

    def _refuse(self, caller: Caller, error: BrokerError) -> None:
        kind = StoreError if isinstance(error, StoreError) else type(error)
        self._transmit([*caller, kind.__name__.encode(), printable(str(error)).encode()])


def read_request(body: bytes) -> protocol.Request:
    if len(body) > MAX_REQUEST_BYTES:
        raise Rejected(f"a request of {len(body)} bytes is over the limit of {MAX_REQUEST_BYTES}")
    try:
        request: protocol.Request = _REQUESTS.decode(body)
    except UNREADABLE as error:
        raise Rejected(f"the broker (tagwire {VERSION}) cannot take this request: {str(error)[:300]}") from None
    return request


def _is_news(request: protocol.Request, answer: object) -> bool:
    if isinstance(answer, LogPage):
        return answer.finished or bool(answer.chunks)
    awaits_results = isinstance(request, protocol.GetJob) and request.results
    return isinstance(answer, Job) and answer.finished and not (awaits_results and answer.results.storing)
