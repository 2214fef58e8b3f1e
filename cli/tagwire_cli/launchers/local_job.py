"""Runs one job on a broker and workers embedded in this process."""

import contextlib
import gc
import os
import signal
import sys
import threading
from typing import TYPE_CHECKING

from tagwire_cli.display.output import shows_color
from tagwire_cli.launchers.preflight import refusal
from tagwire_common.errors import Error
from tagwire_common.lines import Prefix
from tagwire_common.protocol import messages
from tagwire_common.session.ends import WorkerPeer
from tagwire_common.spec import RunSpec, Terminal
from tagwire_common.statuses import BROKEN_PIPE, OWN_FAILURE
from tagwire_common.system.containment import contained
from tagwire_common.system.loop import Loop
from tagwire_worker.foreground.console import Console
from tagwire_worker.foreground.rank_files import RankFiles
from tagwire_worker.foreground.signals import StopSignals, own_terminal, pass_signals_on
from tagwire_worker.host.network import Network
from tagwire_worker.uplink.in_process import InProcessUplink

if TYPE_CHECKING:
    from tagwire_broker.api.models import Job
    from tagwire_broker.core.broker import Broker
    from tagwire_broker.diagnosis import Diagnosis
    from tagwire_broker.reports.trace import TraceWriter
    from tagwire_dashboard import Dashboard
    from tagwire_worker.launch.adoptee import Adoptee
    from tagwire_worker.launch.fork_server import ForkServerHandle
    from tagwire_worker.worker import Worker


def launch(
    spec: RunSpec,
    *,
    workers: int = 1,
    trace: str | None = None,
    dashboard_port: int | None = None,
    dashboard_url: str | None = None,
    files: RankFiles | None = None,
    prefix: Prefix | None = None,
    fork_server: "ForkServerHandle | None" = None,
    hash_seed: int = 0,
) -> int:
    """Shows the job's output and how it ended, and returns the exit status. Call it from the main thread.

    `fork_server` has been given a head start, with `hash_seed`.
    """
    if (status := refusal(spec)) is not None:
        return status
    from tagwire_common.system.machine import explain, fill_standard_descriptors, raise_descriptor_limit

    fill_standard_descriptors()
    raise_descriptor_limit()
    try:
        with contextlib.ExitStack() as cleanup:
            launcher = Launcher(spec, files, prefix or spec.options.tag_output, fork_server, hash_seed, cleanup)
            return launcher.run(min(workers, spec.size), trace, dashboard_port, dashboard_url)
    except (Error, OSError) as error:
        print(f"tagwire: {explain(error)}", file=sys.stderr)
        return OWN_FAILURE


class Launcher:
    def __init__(
        self,
        spec: RunSpec,
        files: RankFiles | None,
        tag: bool | Prefix,
        fork_server: "ForkServerHandle | None",
        hash_seed: int,
        cleanup: contextlib.ExitStack,
    ) -> None:
        self._spec = spec
        self._terminal = Terminal() if files else own_terminal()  # Colours and progress bars do not belong in files.
        self._hash_seed = hash_seed
        self._fork_server = fork_server
        self._cleanup = cleanup
        self._loop = Loop()
        cleanup.callback(self._loop.close)
        self._console = Console(self._loop, tag, self._resume_output, self._output_failed, files)
        self._console.expect(range(spec.size))
        self._workers: list[Worker] = []
        self._adoptee: Adoptee | None = None
        self._trace: TraceWriter | None = None
        self._dashboard: Dashboard | None = None
        self._lingering = False
        self._job = ""
        self._job_status: int | None = None
        self._own_status: int | None = None
        self._stop_signals = StopSignals()
        self._cancelled = False
        self._reader_left = False

    def run(self, workers: int, trace: str | None, dashboard_port: int | None, dashboard_url: str | None) -> int:
        if trace is not None:
            from tagwire_broker.reports.trace import TraceWriter

            self._trace = self._cleanup.enter_context(TraceWriter(trace, self._spec.name))
        if dashboard_port is None:
            from tagwire_broker.core.broker import Broker

            self._submit(Broker(self._loop, on_finished=self._finished), workers)
        else:
            self._submit_with_dashboard(workers, dashboard_port, dashboard_url)
        gc.freeze()  # What is loaded by now stays, so collections and the exit need not look at it.
        gc.enable()
        self._loop.run_forever()
        assert self._job_status is not None
        return self._own_status or self._job_status

    def _submit(self, broker: "Broker", workers: int) -> None:
        from tagwire_worker.context import Foreground, WorkerContext
        from tagwire_worker.worker import Worker

        self._broker = broker
        broker.on_deadlock, broker.on_hang = self._show_deadlock, self._show_hang
        broker.debug_relay.on_breakpoint = self._start_debugger
        self._handle_signals()
        foreground = Foreground(self._spec.size, self._terminal, self._hash_seed, debugs=True)
        for number in range(workers):
            uplink = InProcessUplink(self._loop, self._worker_said, lambda: self._console.congested)
            slots = len(range(number, self._spec.size, workers)) * self._spec.options.slots_per_rank
            name = os.uname().nodename + (f"-{number}" if workers > 1 else "")
            context = WorkerContext(
                self._loop, uplink, Network(), slots, foreground=foreground, early_fork_server=self._fork_server
            )
            context.adoptee = self._adoptee
            self._workers.append(Worker(context, name))
            uplink.open(self._workers[-1])
        self._job = broker.submit(self._spec)

    def _submit_with_dashboard(self, workers: int, port: int, url: str | None) -> None:
        from tagwire_broker.core.settings import Settings
        from tagwire_broker.service import Service
        from tagwire_dashboard import Dashboard
        from tagwire_dashboard.auth.links import url_for_any_port

        token = os.urandom(32).hex()
        settings = Settings(log_limit=64 << 20)  # This store is in memory, and the terminal gets all the output anyway.
        service = Service(self._loop, "127.0.0.1:0", token, settings=settings, on_finished=self._finished)
        self._cleanup.callback(service.close)
        self._submit(service.broker, workers)  # Nothing starts until the loop runs.
        url = url_for_any_port(url, port)
        self._dashboard = Dashboard(str(service.address), token, port=port, job=self._job, folder=os.getcwd(), url=url)
        self._console.say(f"tagwire: dashboard at {self._dashboard.link}")

    def _handle_signals(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            self._loop.add_signal_handler(number, self._interrupted, number)
        pass_signals_on(self._loop, self._workers)

    def _worker_said(self, peer: WorkerPeer, message: messages.FromWorker) -> None:
        if isinstance(message, messages.Output):
            self._console.show(message.rank, message.stream, message.data)
        elif isinstance(message, messages.RankExited) and message.traceback:
            self._console.record(message.rank, message.traceback)
        if not isinstance(message, messages.TraceBatch):
            self._broker.worker_said(peer, message)
        elif self._trace is not None:
            with contained("write a part of the trace"):
                self._trace.add(message.rank, message.events)

    def _show_deadlock(self, report: "Diagnosis | None") -> None:
        from tagwire_broker.reports.final_report import deadlock_text

        self._console.say(deadlock_text(report, color=shows_color(sys.stderr)))

    def _show_hang(self, report: "Diagnosis") -> None:
        from tagwire_broker.reports.final_report import hang_text

        self._console.say(hang_text(report, color=shows_color(sys.stderr)))

    def _start_debugger(self) -> None:
        from tagwire_cli.debugger.embedded import EmbeddedPrompt

        self._broker.debug_relay.on_breakpoint = lambda: None
        EmbeddedPrompt(self._loop, self._broker, self._workers, self._job, self._console).start()

    def _finished(self, job: "Job", report: "Diagnosis") -> None:
        self._job_status = OWN_FAILURE if job.exit_code is None else job.exit_code
        if not self._reader_left:
            self._show_ending(job, report)
        attended = os.isatty(0) and os.isatty(2) and not self._cancelled and not self._reader_left
        if self._dashboard is not None and attended:
            self._console.say("tagwire: the job is over, and the dashboard stays up until Ctrl-C")
            self._lingering = True
        else:
            self._console.close(self._close)

    def _show_ending(self, job: "Job", report: "Diagnosis") -> None:
        from tagwire_broker.reports.final_report import final_report

        self._console.say(final_report(job, report, color=shows_color(sys.stderr)))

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

    def _interrupted(self, number: int) -> None:
        if self._stop_signals.is_echo(number):
            return
        if self._lingering:
            self._lingering = False
            self._console.close(self._close)
            return
        if self._job_status is not None:  # Only output is left, and its reader is in no hurry.
            self._loop.stop()
            return
        if number != signal.SIGINT:
            self._own_status = self._own_status or 128 + number
        if self._cancelled:
            self._broker.cancel(self._job, "kill")
        elif number == signal.SIGINT:
            self._broker.cancel(self._job, "interrupt")
        else:
            self._broker.cancel(self._job, "terminate", graceful=True)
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
                what = error.filename or "the job's output"
                os.write(2, os.fsencode(f"tagwire: cannot write {what}: {error.strerror}\n"))
        if self._job_status is None:
            self._broker.cancel(self._job, mode="terminate")

    def _resume_output(self) -> None:
        for worker in self._workers:
            worker.uplink_cleared()
