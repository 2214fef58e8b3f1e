"""Puts a broker, its store and its port together on one loop."""

import contextlib
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from tagwire_broker.addresses import Address
from tagwire_broker.core import Broker
from tagwire_broker.diagnosis.report import Diagnosis
from tagwire_broker.errors import StoreError
from tagwire_broker.models import Cluster, Job
from tagwire_broker.protocol import CLIENT_FRAME
from tagwire_broker.service.desk import Desk
from tagwire_broker.service.listener import Listener
from tagwire_broker.service.reception import Caller, Reception
from tagwire_broker.service.recorder import Recorder
from tagwire_broker.service.tally import Tally
from tagwire_broker.settings import Settings
from tagwire_broker.store.store import Store
from tagwire_worker.link.hub import Hub
from tagwire_worker.link.sequence import LINK_FRAME
from tagwire_worker.loop import Loop

log = logging.getLogger("tagwire.broker")

_TICK_SECONDS = 0.25
_PRUNE_SECONDS = 60.0
_PRUNE_SOON_SECONDS = 1.0
_LONGEST_SERIAL = 32
_STATISTICS_SECONDS = 5.0


class Service:
    """With no `store_path`, the store is in memory.

    While the store cannot be written, running jobs go on, their news is held in memory, and no other job starts.
    """

    def __init__(
        self,
        loop: Loop,
        address: str | Address,
        token: str,
        *,
        store_path: Path | None = None,
        settings: Settings | None = None,
        on_finished: Callable[[Job, Diagnosis], object] | None = None,
    ) -> None:
        settings = settings or Settings()
        self._loop = loop
        self._news: set[str] = set()
        self._prune_at = 0.0
        self._tally = Tally(time.time())
        with contextlib.ExitStack() as resources:
            self._store = Store(store_path, settings)
            resources.callback(self._store.close)
            self._listener = Listener(loop, Address.parse(str(address)), token, self._tally, self._receive)
            resources.callback(self._listener.close)
            recorder = Recorder(self._store, self._tally, self._note_news)
            self.broker = Broker(loop, on_finished, recorder, settings.failure_timeout)
            self.broker.restore(self._store.unfinished())
            self._resources = resources.pop_all()
        self.address = str(self._listener.address)
        self.desk = Desk(self.broker, self._store, recorder, self._tally)
        self._reception = Reception(loop, self.desk, self._tally, self._listener.send)
        listener = self._listener
        self._hub = Hub(loop, listener.send, self.broker.worker_said, self._commit, listener.unanswered_seconds)
        self._timer = loop.call_later(_TICK_SECONDS, self._tick)

    def statistics(self) -> Cluster:
        """For other threads, while the loop runs."""
        answer: Future[Cluster] = Future()
        self._loop.call_soon_threadsafe(lambda: answer.set_result(self.desk.cluster()))
        return answer.result(_STATISTICS_SECONDS)

    def close(self) -> None:
        """Leaves jobs running: their workers tell the next broker what has happened."""
        self._timer.cancel()
        self._commit(retry=True)
        self._resources.close()

    def _receive(self, frames: list[bytes]) -> None:
        match frames:
            case [route, kind, *parts] if kind == LINK_FRAME:
                self._hub.feed(route, b"".join(parts))
                self._tally.refused_messages += self._hub.malformed
                self._hub.malformed = 0
            case [route, kind, serial, *parts] if kind == CLIENT_FRAME and len(serial) <= _LONGEST_SERIAL:
                self._commit()
                self._reception.take(Caller(route, serial), b"".join(parts))
            case _:
                self._tally.refused_messages += 1

    def _note_news(self, job: str) -> None:
        if not self._news:
            self._loop.call_soon(self._announce)
        self._news.add(job)
        self._prune_at = min(self._prune_at, self._loop.time() + _PRUNE_SOON_SECONDS)

    def _announce(self) -> None:
        news, self._news = self._news, set()
        self._commit()
        self._reception.wake(news)

    def _commit(self, retry: bool = False) -> None:
        scheduler = self.broker.scheduler
        if scheduler.paused and not retry:
            return
        try:
            self._store.commit()
        except StoreError as error:
            if not scheduler.paused:
                log.error("%s; running jobs go on, and no other starts until it can be written", error)
            scheduler.paused = str(error)
        else:
            if scheduler.paused:
                log.warning("the job store can be written again")
            scheduler.paused = ""

    def _tick(self) -> None:
        self._timer = self._loop.call_later(_TICK_SECONDS, self._tick)
        self.broker.tick()
        if self._loop.time() >= self._prune_at:
            more = False
            self._commit(retry=True)
            with contextlib.suppress(StoreError):
                more = self._store.prune(time.time())
            soon = more or self.broker.scheduler.paused
            self._prune_at = self._loop.time() + (_PRUNE_SOON_SECONDS if soon else _PRUNE_SECONDS)
