"""A short-lived worker that is one task of an outside scheduler's job."""

import logging
import signal
from collections.abc import Iterator

from tagwire_common.protocol import messages
from tagwire_common.protocol.messages import FromWorker, ToWorker
from tagwire_common.spec import Terminal
from tagwire_common.statuses import CANCELLED, OWN_FAILURE
from tagwire_common.system.loop import Timer
from tagwire_common.tracebacks import distinct_failures
from tagwire_worker.context import Foreground
from tagwire_worker.daemons.standing import Daemon, WorkerSettings
from tagwire_worker.foreground.console import Console
from tagwire_worker.foreground.rank_files import RankFiles
from tagwire_worker.foreground.signals import own_terminal, pass_signals_on

log = logging.getLogger("tagwire.worker")


class JoiningDaemon(Daemon):
    """Its ranks' output goes to the broker, and also to its own streams, where the scheduler collects it."""

    def __init__(self, settings: WorkerSettings, files: RankFiles | None = None) -> None:
        assert settings.joining is not None
        super().__init__(settings, Foreground(settings.joining.spec.size, Terminal() if files else own_terminal()))
        self._joining = settings.joining
        tag = settings.joining.spec.options.tag_output
        self._console = Console(self.loop, tag, self.uplink_cleared, self._output_failed, files)
        self._failures: list[messages.RankExited] = []
        pass_signals_on(self.loop, [self._worker])
        self.loop.add_signal_handler(signal.SIGHUP, self.signalled, signal.SIGHUP)
        self.job: str | None = None
        self._closing = False
        self._deadline: Timer = self._await_broker(f"no broker answered at {self._endpoint()}")

    @property
    def congested(self) -> bool:
        return super().congested or self._console.congested

    def send(self, message: FromWorker) -> None:
        match message:
            case messages.Output():
                self._console.show(message.rank, message.stream, message.data)
            case messages.RankExited() if message.traceback and message.status != CANCELLED:
                self._failures.append(message)
                self._console.record(message.rank, message.traceback)
            case messages.JobDone():
                self._deadline = self._await_broker("the job has ended here, but its broker has not come back")
        super().send(message)

    def handle(self, message: ToWorker) -> None:
        super().handle(message)
        match message:
            case messages.Registered(forget=[job, *_]):
                self.fail(f"job {job} has gone on or ended without this task, which the broker could not reach")
            case messages.Prepare() if self.job is None:
                self.job = message.job
                self._console.expect(message.ranks)
                if self._joining.index == 0:
                    self._console.say(f"tagwire: job {message.job}")
            case messages.Release() if not self._leaving:
                self.status = self.status or message.exit_code
                self._console.say("\n".join(self._closing_lines(message)))
                self.leave()
        self._deadline.cancel()
        if not self._worker.running and not self._leaving:
            self._deadline = self._await_broker("the broker has gone away")

    def signalled(self, number: int) -> None:
        """A scheduler's signal means that the job is being ended, so there is nothing to drain."""
        if self._closing:
            self.loop.stop()
        elif not self._leaving or self._stopping:
            self.status = self.status or 128 + number
            self.stop(number)

    def finish(self) -> None:
        if not self._closing:
            self._closing = True
            self._console.close(self.loop.stop)

    def _awaits_release(self) -> bool:
        """A scheduler may kill the other tasks, and with them their checkpoints, as soon as one has exited."""
        return self._dialer.registered

    def _output_failed(self, error: OSError) -> None:
        if error.filename:  # If it is only that nobody reads our streams any more, the broker still has the output.
            self.status = self.status or OWN_FAILURE
            log.error("cannot write %s: %s", error.filename, error.strerror)

    def _await_broker(self, complaint: str) -> Timer:
        def check() -> None:
            if self._dialer.registered:
                self._deadline = self._await_broker(complaint)
            elif not self._worker.running:
                self.fail(f"{complaint} after {self._joining.wait_seconds:g} s; --wait sets that time")

        return self.loop.call_later(self._joining.wait_seconds, check)

    def _closing_lines(self, release: messages.Release) -> Iterator[str]:
        if release.exit_code:
            yield f"tagwire: job {release.job}: {release.reason}"
        tracebacks = {each.rank: each.traceback for each in self._failures}
        for rank, text in reversed(distinct_failures(tracebacks)):
            yield f"rank {rank}:\n{text.rstrip()}"
