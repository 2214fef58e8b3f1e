"""A broker, workers and a dashboard on this machine, for `up` and `demo`."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from typing import Self

from tagwire_broker.api.addresses import DEFAULT_PORT, Address
from tagwire_broker.api.home import find_token, home
from tagwire_broker.client.client import Client
from tagwire_cli.display.output import say
from tagwire_cli.launchers.preflight import why_no_ranks
from tagwire_common.errors import Error
from tagwire_dashboard import Dashboard
from tagwire_dashboard.auth.links import check_url

_START_SECONDS = 60.0
_STOP_SECONDS = 10.0
_MOST_RESTARTS = 5
_RESTART_WINDOW_SECONDS = 30.0


class LocalCluster:
    """Entering it returns once every worker has joined. Its daemons do not outlive the thread that entered it.

    With no `dashboard_port` there is no dashboard. With `quiet`, what the daemons log is shown only if one fails.
    """

    address: str
    token: str

    def __init__(
        self,
        workers: int = 2,
        slots: int = 2,
        broker_port: int = DEFAULT_PORT,
        dashboard_port: int | None = None,
        *,
        dashboard_url: str | None = None,
        broker_args: Sequence[str] = (),
        quiet: bool = False,
    ) -> None:
        self.dashboard: Dashboard | None = None
        self._wanted = workers
        self._slots = slots
        self._broker_port = broker_port
        self._broker_args = broker_args
        self._restarts: dict[str, list[float]] = {}
        self._dashboard_port = dashboard_port
        self._dashboard_url = dashboard_url
        self._quiet = quiet
        self._workers: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        if why := why_no_ranks():
            raise Error(why)
        if self._dashboard_url:
            check_url(self._dashboard_url, self._dashboard_port or 0)  # Before any daemon starts.
        self.token = find_token(create=True)
        with contextlib.ExitStack() as resources:
            self._log = resources.enter_context(tempfile.TemporaryFile()) if self._quiet else None
            self._broker = self._start_broker(subprocess.PIPE)
            resources.callback(lambda: _stop([self._broker], [signal.SIGTERM]))
            self.address = self._read_address()
            self._broker_port = Address.parse(self.address).port
            resources.callback(self._stop_workers)
            self._workers.extend(map(self._start_worker, range(self._wanted)))
            if self._dashboard_port is not None:
                self._start_dashboard(self._dashboard_port)
                resources.callback(self._stop_dashboard)
            self._await_workers()
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def check(self) -> None:
        """Starts again any part that has died, and raises if one keeps dying. A worker that drained has not died."""
        if (status := self._broker.poll()) is not None:
            self._note_restart("the broker", status)
            self._broker = self._start_broker(subprocess.DEVNULL)
        for number, worker in enumerate(self._workers):
            if status := worker.poll():
                self._note_restart(f"worker local-{number}", status)
                self._workers[number] = self._start_worker(number)
        if self.dashboard is not None and not self.dashboard.serving:
            self._note_restart("the dashboard")
            self._stop_dashboard()
            self._start_dashboard(self.dashboard.port)

    def _note_restart(self, part: str, status: int | None = None) -> None:
        now = time.monotonic()
        recent = self._restarts[part] = [t for t in self._restarts.get(part, []) if now - t < _RESTART_WINDOW_SECONDS]
        how = "" if status is None else f", with status {128 - status if status < 0 else status}"
        if len(recent) >= _MOST_RESTARTS:
            raise self._failure(f"{part} keeps stopping{how}")
        recent.append(now)
        say(f"{part} has stopped{how}; starting it again")

    def _start_broker(self, stdout: int) -> subprocess.Popen[bytes]:
        return self._spawn("broker", "--port", str(self._broker_port), *self._broker_args, stdout=stdout)

    def _start_worker(self, number: int) -> subprocess.Popen[bytes]:
        return self._spawn("worker", "--broker", self.address, "--slots", str(self._slots), "--name", f"local-{number}")

    def _start_dashboard(self, port: int) -> None:
        self.dashboard = Dashboard(self.address, self.token, port=port, home=home(), url=self._dashboard_url)

    def _stop_dashboard(self) -> None:
        if self.dashboard is not None:
            self.dashboard.close()

    def _stop_workers(self) -> None:
        """The second signal ends their jobs. A further one to us is passed on, and cuts the jobs' grace short."""

        def hurry(*_: object) -> None:
            for worker in self._workers:
                worker.terminate()

        grace = 0.0
        with contextlib.suppress(Error), Client(self.address, self.token, timeout=1.0) as client:
            grace = max((job.options.grace for job in client.jobs(states=["running"]).items), default=0.0)
        with contextlib.ExitStack() as handlers:
            if threading.current_thread() is threading.main_thread():
                former = signal.signal(signal.SIGINT, hurry)
                handlers.callback(signal.signal, signal.SIGINT, former)
            _stop(self._workers, [signal.SIGTERM, signal.SIGINT], grace)

    def _spawn(self, *arguments: str, stdout: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
        from tagwire._native import linux  # Only now: an install without it must get as far as saying so.

        def prepare() -> None:
            linux.set_parent_death_signal(signal.SIGKILL)
            for number in (signal.SIGINT, signal.SIGTERM):  # We stop it with these, whatever we ignore ourselves.
                signal.signal(number, signal.SIG_DFL)

        return subprocess.Popen(
            [sys.executable, "-P", "-m", "tagwire_cli", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=self._log,
            start_new_session=True,  # So that Ctrl-C comes only to us, and we stop them in order.
            preexec_fn=prepare,
        )

    def _read_address(self) -> str:
        assert self._broker.stdout is not None
        with self._broker.stdout:
            if words := self._broker.stdout.readline().split():
                return os.fsdecode(words[-1])
        self._broker.wait()
        raise self._failure("the broker could not start")

    def _await_workers(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        with Client(self.address, self.token, timeout=_START_SECONDS) as client:
            while sum(each.state == "up" for each in client.workers()) < self._wanted:
                if time.monotonic() > deadline or any(worker.poll() is not None for worker in self._workers):
                    raise self._failure("a worker could not start")
                time.sleep(0.05)

    def _failure(self, what: str) -> Error:
        if self._log is None:
            return Error(what)
        self._log.seek(0)
        return Error("\n".join([f"{what}:", *self._log.read().decode(errors="replace").splitlines()[-10:]]))


def _stop(processes: Sequence[subprocess.Popen[bytes]], signals: list[signal.Signals], grace: float = 0.0) -> None:
    for process in processes:
        for number in signals:
            process.send_signal(number)
    deadline = time.monotonic() + grace + _STOP_SECONDS
    for process in processes:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(max(0.0, deadline - time.monotonic()))
        process.kill()
        process.wait()
