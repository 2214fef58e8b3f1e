"""Shows the deadlock or the hangs of a job on a standing broker while the job goes on."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator

from tagwire_broker.api.errors import BrokerError
from tagwire_broker.api.models import Job
from tagwire_broker.client.client import Client
from tagwire_broker.reports.final_report import deadlock_text, hang_text
from tagwire_cli.display.output import shows_color, write_text
from tagwire_common.system.containment import contained

_POLL_SECONDS = 0.5


@contextlib.contextmanager
def showing_hangs(address: str | None, job: Callable[[], str | None]) -> Iterator[None]:
    """A thread asks the broker while the caller is busy with the job's output. `job` gives its id, once known."""
    watcher = _Watcher(address, job)
    threading.Thread(target=watcher.run, name="tagwire-hangs", daemon=True).start()
    try:
        yield
        watcher.look_a_last_time()
    finally:
        watcher.stop()


class _Watcher:
    def __init__(self, address: str | None, job: Callable[[], str | None]) -> None:
        self._address = address
        self._job = job
        self._stopped = threading.Event()
        self._showing = threading.Lock()
        self._shown = False
        self._hangs_shown = 0

    def run(self) -> None:
        with contained("watch for a deadlock"):
            while not self._stopped.wait(_POLL_SECONDS):
                # Whoever follows the output says so if the broker is away.
                with contextlib.suppress(BrokerError):
                    if job := self._job():
                        self._follow(job)

    def look_a_last_time(self) -> None:
        """A job can end within moments of its deadlock being broken, and the report must not be the last word."""
        if self._shown and (job := self._job()):
            with contextlib.suppress(BrokerError), Client(self._address) as client:
                self._look(client, client.job(job))

    def stop(self) -> None:
        with self._showing:
            self._stopped.set()

    def _follow(self, job: str) -> None:
        with Client(self._address) as client:
            while not self._stopped.wait(_POLL_SECONDS):
                self._look(client, latest := client.job(job))
                self._look_for_hang(client, latest)

    def _look_for_hang(self, client: Client, job: Job) -> None:
        if job.hanging and job.hangs > self._hangs_shown and (report := client.why(job.id)).hung:
            with self._showing:
                if not self._stopped.is_set():
                    self._hangs_shown = job.hangs
                    write_text(sys.stderr, hang_text(report, shows_color(sys.stderr)))

    def _look(self, client: Client, job: Job) -> None:
        if job.deadlocked == self._shown or (job.deadlocked and job.finished):
            return
        report = client.why(job.id) if job.deadlocked else None
        if report and report.verdict != "deadlock":
            return
        if report and not report.still_running and job.options.on_deadlock == "abort":
            return  # It is ending the job, whose final report will show it.
        with self._showing:
            if job.deadlocked != self._shown and not self._stopped.is_set():
                self._shown = job.deadlocked
                write_text(sys.stderr, deadlock_text(report, shows_color(sys.stderr)))
