"""Sees each job's folder through to its end, on threads: its results are stored, and only then is it removed."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from tagwire_common.errors import Error
from tagwire_common.protocol.files import Call
from tagwire_common.system.containment import contained
from tagwire_worker.folders.job_folder import JobFolder
from tagwire_worker.folders.results import ResultSender

log = logging.getLogger("tagwire.worker")

_RETRY_SECONDS = 1.0
_SWEEP_SECONDS = 3.0
_REVIEW_SECONDS = 10.0
_REST_FACTOR = 30
_SECONDS_A_DAY = 86400


class Delivery:
    """Of one folder."""

    def __init__(self, folder: JobFolder, job: str, call: Call, carrier: str) -> None:
        self.folder = folder
        self.job = job
        self.is_too_soon = False
        """The broker has yet to give up the worker that made the folder."""
        self._sender = ResultSender(folder, job, call, carrier, is_adopted=folder.manifest is not None)
        self._one_at_a_time = threading.Lock()
        self._has_ended = False

    def collect(self, is_wanted: Callable[[bytes], bool]) -> None:
        """While the ranks run."""
        with self._one_at_a_time:
            if not self._has_ended and (receipt := self._sender.offer()).outcome == "taken":
                self._sender.send_round(receipt, is_wanted)

    def conclude(self) -> bool | None:
        """Whether the folder must be kept, or None if it is too soon to say."""
        with self._one_at_a_time:
            self._has_ended = True
            receipt = self._sender.offer()
            self.is_too_soon = receipt.outcome == "in_use"
            if self.is_too_soon:
                return None
            if receipt.outcome != "taken":
                return receipt.outcome == "unknown" and self.folder.has_changes()
            keep = self._sender.send_all(receipt)
            if keep and not receipt.is_delivered:
                self.folder.mark_delivered()
            return keep


class Deliveries:
    """Several workers may share a root. Each adopts the folders there whose worker has died."""

    def __init__(self, root: Path, call: Call, carrier: str, keep_days: float | None = None) -> None:
        self.on_sweep: Callable[[], object] = lambda: None
        """It is called from another thread, every few seconds."""
        self._root = root
        self._call = call
        self._carrier = carrier
        self._keep_days = keep_days
        self._under_way: set[Delivery] = set()
        self._kept: dict[Delivery, float] = {}
        self._known: set[Path] = set()

    @property
    def busy(self) -> bool:
        return any(not delivery.is_too_soon for delivery in list(self._under_way))

    def start(self) -> None:
        _in_thread(self._sweep_for_ever)

    def create(self, job: str) -> Delivery:
        folder = JobFolder.create(self._root, job)
        self._known.add(folder.path)
        return Delivery(folder, job.partition(".")[0], self._call, self._carrier)

    def collect(self, delivery: Delivery, is_wanted: Callable[[bytes], bool], then: Callable[[bool], object]) -> None:
        def work() -> None:
            succeeded = False
            try:
                delivery.collect(is_wanted)
                succeeded = True
            except Error as error:
                log.warning("cannot collect the files of job %s: %s", delivery.job, error)
            finally:
                then(succeeded)

        _in_thread(work)

    def finish(self, delivery: Delivery, has_results: Callable[[], bool]) -> None:
        """Once no process of the job is left. `has_results` is called on the thread, and may be slow."""

        def work() -> None:
            try:
                if has_results():
                    self._deliver(delivery)
                else:
                    self._remove(delivery)
            finally:
                self._under_way.discard(delivery)

        self._under_way.add(delivery)
        _in_thread(work)

    def _deliver(self, delivery: Delivery) -> None:
        complaint = ""
        while True:
            try:
                if (keep := delivery.conclude()) is not None:
                    break
            except Exception as error:  # Whatever it is, the files must stay.
                if complaint != (complaint := str(error)):
                    log.warning("cannot deliver the results of job %s yet: %s", delivery.job, error)
            time.sleep(_RETRY_SECONDS)
        if keep:
            log.warning(
                "keeping %s: the broker has not taken all of job %s's files", delivery.folder.path, delivery.job
            )
            self._kept[delivery] = time.monotonic() + _REVIEW_SECONDS
        else:
            self._remove(delivery)

    def _remove(self, delivery: Delivery) -> None:
        self._kept.pop(delivery, None)
        delivery.folder.remove()
        self._known.discard(delivery.folder.path)

    def _sweep_for_ever(self) -> None:
        while True:
            with contained("tidy the jobs' folders"):
                self._adopt_abandoned()
                self._review_kept()
                self.on_sweep()
            time.sleep(_SWEEP_SECONDS)

    def _adopt_abandoned(self) -> None:
        for path in set(JobFolder.all_in(self._root)) - self._known:
            try:
                folder = JobFolder.adopt(path)
            except msgspec.DecodeError:
                log.warning("leaving %s alone, since its manifest is damaged", path)
                self._known.add(path)
                continue
            if folder and folder.manifest:
                self._known.add(path)
                log.info("delivering what another worker has left of job %s in %s", folder.manifest.job, path)
                self.finish(Delivery(folder, folder.manifest.job, self._call, self._carrier), lambda: True)
            elif folder:
                folder.remove()

    def _review_kept(self) -> None:
        for delivery, due_at in list(self._kept.items()):
            if (began := time.monotonic()) < due_at:
                continue
            self._kept[delivery] = began + _REVIEW_SECONDS
            age = time.time() - delivery.folder.delivered_at()
            if self._keep_days is not None and age > self._keep_days * _SECONDS_A_DAY:
                delivery.folder.empty()
            try:
                if delivery.conclude() is False:
                    self._remove(delivery)
                else:  # A folder of millions of files is not to be walked without pause.
                    self._kept[delivery] += _REST_FACTOR * (time.monotonic() - began)
            except Error:
                return


def _in_thread(work: Callable[[], object]) -> None:
    """A worker that exits need not wait for it: the next one takes over."""
    threading.Thread(target=work, name="tagwire-delivery", daemon=True).start()
