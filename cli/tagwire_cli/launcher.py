"""Runs one job on a broker and workers embedded in this process."""

import contextlib
import gc
import os
import signal
import sys
import threading
from typing import TYPE_CHECKING

from tagwire.errors import Error
from tagwire_cli.output import shows_color
from tagwire_cli.preflight import refusal
from tagwire_worker import messages
from tagwire_worker.addresses import Network
from tagwire_worker.console import Console
from tagwire_worker.containment import contained
from tagwire_worker.link.direct import DirectLink
from tagwire_worker.link.ends import WorkerPeer
from tagwire_worker.loop import Loop
from tagwire_worker.spec import JobSpec
from tagwire_worker.statuses import BROKEN_PIPE, OWN_FAILURE

if TYPE_CHECKING:
    from tagwire_broker.core import Broker
    from tagwire_broker.diagnosis import Diagnosis
    from tagwire_broker.models import Job
    from tagwire_broker.trace import TraceWriter
    from tagwire_dashboard import Dashboard
    from tagwire_worker.ranks.keeper import Keeper
    from tagwire_worker.worker import Worker


def launch(
    spec: JobSpec,
    *,
    workers: int = 1,
    trace: str | None = None,
    dashboard_port: int | None = None,
    keeper: "Keeper | None" = None,
) -> int:
    """Shows the job's output and how it ended, and returns the exit status. Call it from the main thread."""
    if (status := refusal(spec)) is not None:
        return status
    from tagwire_worker.machine import explain, fill_standard_descriptors, raise_descriptor_limit

    fill_standard_descriptors()
    raise_descriptor_limit()
    try:
        with contextlib.ExitStack() as cleanup:
            return _Launcher(spec, keeper, cleanup).run(min(workers, spec.size), trace, dashboard_port)
    except (Error, OSError) as error:
        print(f"tagwire: {explain(error)}", file=sys.stderr)
        return OWN_FAILURE


class _Launcher:
    def __init__(self, spec: JobSpec, keeper: "Keeper | None", cleanup: contextlib.ExitStack) -> None:
        self._spec = spec
        self._keeper = keeper
        self._cleanup = cleanup
        self._loop = Loop()
        cleanup.callback(self._loop.close)
        self._console = Console(self._loop, spec.options.tag_output, self._resume_output, self._output_failed)
        self._workers: list[Worker] = []
        self._trace: TraceWriter | None = None
        self._dashboard: Dashboard | None = None
        self._lingering = False
        self._job = ""
        self._job_status: int | None = None
        self._own_status: int | None = None
        self._cancelled = False
        self._reader_left = False

    def run(self, workers: int, trace: str | None, dashboard_port: int | None) -> int:
        if trace is not None:
            from tagwire_broker.trace import TraceWriter

            self._trace = self._cleanup.enter_context(TraceWriter(trace, self._spec.name))
        if dashboard_port is None:
            from tagwire_broker.core import Broker

            self._submit(Broker(self._loop, on_finished=self._finished), workers)
        else:
            self._submit_with_dashboard(workers, dashboard_port)
        gc.freeze()  # What is loaded by now stays, so collections and the exit need not look at it.
        gc.enable()
        self._loop.run_forever()
        assert self._job_status is not None
        return self._own_status or self._job_status

    def _submit(self, broker: "Broker", workers: int) -> None:
        from tagwire_worker.site import Site
        from tagwire_worker.worker import Worker

        self._broker = broker
        broker.on_deadlock = self._show_deadlock
        self._handle_signals()
        for number in range(workers):
            link = DirectLink(self._loop, self._worker_said, lambda: self._console.congested)
            slots = len(range(number, self._spec.size, workers))
            name = os.uname().nodename + (f"-{number}" if workers > 1 else "")
            site = Site(self._loop, link, Network(), slots, shares_stdin=True, early_keeper=self._keeper)
            self._workers.append(Worker(site, name))
            link.open(self._workers[-1])
        self._job = broker.submit(self._spec)

    def _submit_with_dashboard(self, workers: int, port: int) -> None:
        from tagwire_broker.service import Service
        from tagwire_dashboard import Dashboard

        token = os.urandom(32).hex()
        service = Service(self._loop, "127.0.0.1:0", token, on_finished=self._finished)
        self._cleanup.callback(service.close)
        self._submit(service.broker, workers)  # Nothing starts until the loop runs.
        self._dashboard = Dashboard(str(service.address), token, port=port, job=self._job)
        self._console.say(f"tagwire: dashboard at {self._dashboard.link}")

    def _handle_signals(self) -> None:
        self._loop.add_signal_handler(signal.SIGINT, self._interrupted, "interrupt", None)
        self._loop.add_signal_handler(signal.SIGTSTP, self._suspend)
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                self._loop.add_signal_handler(number, self._interrupted, "terminate", 128 + number)
        for number in (signal.SIGUSR1, signal.SIGUSR2):
            self._loop.add_signal_handler(number, self._signal_ranks, number)

    def _worker_said(self, peer: WorkerPeer, message: messages.FromWorker) -> None:
        if isinstance(message, messages.Output):
            self._console.show(message.rank, message.stream, message.data)
        if not isinstance(message, messages.TraceBatch):
            self._broker.worker_said(peer, message)
        elif self._trace is not None:
            with contained("write a part of the trace"):
                self._trace.add(message.rank, message.events)

    def _show_deadlock(self, report: "Diagnosis | None") -> None:
        from tagwire_broker.closing import deadlock_text

        self._console.say(deadlock_text(report, color=shows_color(sys.stderr)))

    def _finished(self, job: "Job", report: "Diagnosis") -> None:
        from tagwire_broker.closing import closing_text

        self._job_status = OWN_FAILURE if job.exit_code is None else job.exit_code
        if not self._reader_left:
            self._console.say(closing_text(job, report, color=shows_color(sys.stderr)))
        attended = os.isatty(0) and os.isatty(2) and not self._cancelled and not self._reader_left
        if self._dashboard is not None and attended:
            self._console.say("tagwire: the job is over, and the dashboard stays up until Ctrl-C")
            self._lingering = True
        else:
            self._console.close(self._close)

    def _close(self) -> None:
        if self._dashboard is None:
            self._loop.stop()
            return

        def close(dashboard: "Dashboard") -> None:  # Its last update to open pages needs the loop to answer.
            try:
                dashboard.close()
            finally:
                self._loop.call_soon_threadsafe(self._loop.stop)

        threading.Thread(target=close, args=[self._dashboard], daemon=True).start()

    def _interrupted(self, mode: messages.StopMode, status: int | None) -> None:
        if self._lingering:
            self._lingering = False
            self._console.close(self._close)
            return
        if self._job_status is not None:  # Only output is left, and its reader is in no hurry.
            self._loop.stop()
            return
        self._own_status = self._own_status or status
        self._broker.cancel(self._job, mode="kill" if self._cancelled else mode)
        self._cancelled = True

    def _output_failed(self, error: OSError) -> None:
        if isinstance(error, BrokenPipeError):
            if self._job_status is not None:
                return
            self._reader_left = True
            self._own_status = self._own_status or BROKEN_PIPE
        else:
            self._own_status = self._own_status or OWN_FAILURE
            with contextlib.suppress(OSError):
                os.write(2, f"tagwire: cannot write the job's output: {error.strerror}\n".encode())
        if self._job_status is None:
            self._broker.cancel(self._job, mode="terminate")

    def _resume_output(self) -> None:
        for worker in self._workers:
            worker.uplink_cleared()

    def _signal_ranks(self, number: int) -> None:
        for worker in self._workers:
            worker.signal_ranks(number)

    def _suspend(self) -> None:
        """Ranks are in their keeper's session, so the terminal's Ctrl-Z does not reach them."""
        self._signal_ranks(signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGSTOP)
        self._signal_ranks(signal.SIGCONT)
