"""Puts a broker, its store and its port together on one loop."""

import contextlib
import logging
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from tagwire_broker.api.addresses import Address
from tagwire_broker.api.errors import StoreError
from tagwire_broker.api.models import Cluster, Job
from tagwire_broker.api.protocol import CLIENT_FRAME
from tagwire_broker.core.broker import Broker
from tagwire_broker.core.settings import Settings
from tagwire_broker.diagnosis.report import Diagnosis
from tagwire_broker.service.counters import Counters
from tagwire_broker.service.dispatcher import Caller, Dispatcher
from tagwire_broker.service.handlers import Handlers
from tagwire_broker.service.listener import Listener
from tagwire_broker.service.readers import Readers
from tagwire_broker.service.recorder import Recorder
from tagwire_broker.service.worker_sessions import WorkerSessions
from tagwire_broker.store.database import Corrupt, NoRoom
from tagwire_broker.store.store import Store
from tagwire_common.session.sequence import WORKER_FRAME
from tagwire_common.system.loop import Loop

log = logging.getLogger("tagwire.broker")

_TICK_SECONDS = 0.25
_PRUNE_SECONDS = 60.0
_PRUNE_SOON_SECONDS = 1.0
_BATCH_BYTES = 2 << 20
_LONGEST_SERIAL = 32
_STATISTICS_SECONDS = 5.0


class Service:
    """With no `store_path`, the store is in memory.

    While the store cannot be written, running jobs go on, their workers keep their output, and no job starts. If it is
    corrupt, the loop is stopped, and `fatal` says why.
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
        self.fatal: Corrupt | None = None
        self._loop = loop
        self._pruning_error = ""
        self._is_crowded = False
        self._commit_is_due = False
        self._failure: StoreError | None = None
        self._prune_at = 0.0
        self._wall_offset = time.time() - loop.time()
        self._counters = Counters(time.time())
        with contextlib.ExitStack() as resources:
            store = self._store = Store(store_path, settings)
            resources.callback(store.close)
            listener = self._listener = Listener(
                loop, Address.parse(str(address)), token, self._counters, self._receive
            )
            resources.callback(listener.close)
            self._readers = Readers(loop.time, listener.is_connected)
            self._recorder = Recorder(store, self._counters, self._commit_soon, self._commit)
            self.broker = Broker(loop, on_finished, self._recorder, settings.failure_timeout)
            self.handlers = Handlers(self.broker, store, self._recorder, self._counters, self._readers, settings)
            self._dispatcher = Dispatcher(loop, self.handlers, self._counters, listener.send)
            self._worker_sessions = WorkerSessions(loop, listener, self.broker.worker_said, self._store_output)
            store.is_being_read = self._readers.__contains__
            store.on_commit = self._committed
            try:
                self._recover()
            except sqlite3.Error as error:
                raise StoreError(f"cannot read the job store {store_path}: {error}; restore a backup of it") from None
            self._resources = resources.pop_all()
        self.address = str(listener.address)
        self._timer = loop.call_later(_TICK_SECONDS, self._tick)
        self._pruning = loop.call_later(0, self._prune)

    def statistics(self) -> Cluster:
        """For other threads, while the loop runs."""
        answer: Future[Cluster] = Future()
        self._loop.call_soon_threadsafe(lambda: answer.set_result(self.handlers.cluster()))
        return answer.result(_STATISTICS_SECONDS)

    def close(self) -> None:
        """Leaves jobs running: their workers tell the next broker what has happened."""
        self._timer.cancel()
        self._pruning.cancel()
        self._recorder.save_series()
        self._commit(retry=True)
        self._resources.close()

    def _recover(self) -> None:
        records, cancellations = self._store.recover(time.time())
        for record in records:
            if record.launched and (series := self._recorder.series(record.id)):
                record.seen_at = series.points[-1].time
        self.broker.restore(records)
        for job, cancellation in cancellations.items():
            self.handlers.cancel(job, cancellation.force)
        self._commit()

    def _receive(self, frames: list[bytes]) -> None:
        match frames:
            case [route, kind, *parts] if kind == WORKER_FRAME:
                self._worker_sessions.feed(route, b"".join(parts))
                self._counters.refused_messages += self._worker_sessions.malformed
                self._worker_sessions.malformed = 0
                if self._store.unwritten_bytes > _BATCH_BYTES:  # Many workers' output would make for one long commit.
                    self._commit()
            case [route, kind, serial, *parts] if kind == CLIENT_FRAME and len(serial) <= _LONGEST_SERIAL:
                self._commit()
                self._dispatcher.take(Caller(route, serial), b"".join(parts))
            case _:
                self._counters.refused_messages += 1

    def _commit_soon(self) -> None:
        if not self._commit_is_due:
            self._commit_is_due = True
            self._loop.call_soon(self._commit)

    def _store_output(self) -> bool:
        self._commit()
        return self._store.has_output_of()

    def _commit(self, retry: bool = False) -> None:
        """A store that is locked is tried again only with `retry`, since each try waits for the lock."""
        self._commit_is_due = False
        if self._failure and not isinstance(self._failure, NoRoom) and not retry:
            return
        try:
            self._store.commit()
        except Corrupt as error:
            self._failure = self.fatal = error
            self._loop.stop()
        except StoreError as error:
            if not self._failure:
                log.error("%s; running jobs go on, and no other starts until it can be written", error)
            self._failure = error
        else:
            if self._failure:
                log.warning("the job store can be written again")
            self._failure = None
        self.broker.scheduler.paused = str(self._failure or "")
        self._worker_sessions.paused = bool(self._failure)

    def _committed(self, jobs: set[str]) -> None:
        for job in jobs:
            if job not in self.broker.scheduler.records:
                self._readers.ended(job)
                self._prune_at = 0.0
        self._loop.call_soon(self.broker.resume)
        self._loop.call_soon(self._dispatcher.wake, jobs)

    def _tick(self) -> None:
        self._timer = self._loop.call_later(_TICK_SECONDS, self._tick)
        self._commit(retry=True)
        self.broker.tick()

    def _prune(self) -> None:
        """Ages go by the slower of two clocks, so that a wall clock that jumps ahead deletes nothing."""
        self._pruning = self._loop.call_later(_PRUNE_SOON_SECONDS, self._prune)
        self._readers.expire()
        if self._loop.time() < self._prune_at and not self._store.awaits_readers:
            return
        try:
            has_more = self._store.tidy(min(time.time(), self._loop.time() + self._wall_offset))
            if not has_more:
                self._warn_if_crowded()
        except (StoreError, sqlite3.Error) as error:
            if self._pruning_error != str(error):
                log.warning("cannot delete old jobs: %s", error)
            self._pruning_error = str(error)
            return
        self._prune_at = 0.0 if has_more else self._loop.time() + _PRUNE_SECONDS
        if has_more:
            self._pruning.cancel()
            self._pruning = self._loop.call_later(0, self._prune)

    def _warn_if_crowded(self) -> None:
        _, warning = self.handlers.files.crowding()
        if warning and not self._is_crowded:
            log.warning("%s", warning)
        self._is_crowded = bool(warning)
