"""The prompt of `tagwire run`, whose broker and workers are in this process."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue

from tagwire_broker.client.debugger import Debugger
from tagwire_broker.core.broker import Broker
from tagwire_cli.debugger.keyboard import Keyboard
from tagwire_cli.debugger.turns import Turns, prompt_stream
from tagwire_common.protocol.debugging import Breakpoint, DebugPage, DebugRequest
from tagwire_common.system.loop import Loop
from tagwire_worker.foreground.console import Console
from tagwire_worker.worker import Worker

_READ_AHEAD_SECONDS = 2.0


class EmbeddedPrompt:
    """A thread takes the turns just as `tagwire debug` does, and leaves all else to the loop."""

    def __init__(self, loop: Loop, broker: Broker, workers: Sequence[Worker], job: str, console: Console) -> None:
        self._loop = loop
        self._broker = broker
        self._workers = workers
        self._job = job
        self._console = console
        self._stream = prompt_stream()
        self._given_back: SimpleQueue[str] = SimpleQueue()
        self._is_asking = False

    def start(self) -> None:
        debugger = Debugger(self._breakpoints, self._exchange)
        turns = Turns(debugger, Keyboard(self.say, self._read_ahead), self, is_launcher=True)

        def run() -> None:
            try:
                turns.run()
            except Exception as error:  # Without a prompt the job would hang, so this must end the launcher.
                self._loop.call_soon_threadsafe(_raise, error)

        threading.Thread(target=run, name="tagwire-debugger", daemon=True).start()

    def show(self, text: str) -> None:
        if text:
            self._while_running(self._console.show_debugger, self._stream, text)

    def line_typed(self) -> None:
        self._while_running(self._console.line_typed)

    def say(self, text: str) -> None:
        self._while_running(self._console.say, f"tagwire: {text}")

    def _while_running(self, call: Callable[..., None], *arguments: object) -> None:
        """The report of the job's end must be the last word."""

        def call_if_running() -> None:
            if self._job in self._broker.scheduler.records:
                call(*arguments)

        self._loop.call_soon_threadsafe(call_if_running)

    def _breakpoints(self) -> list[Breakpoint] | None:
        answer: SimpleQueue[list[Breakpoint] | None] = SimpleQueue()

        def look() -> None:
            record = self._broker.scheduler.records.get(self._job)
            answer.put(self._broker.debug_relay.breakpoints(record) if record else None)

        self._loop.call_soon_threadsafe(look)
        return answer.get()

    def _exchange(self, request: DebugRequest) -> DebugPage:
        answer: SimpleQueue[DebugPage] = SimpleQueue()
        records, relay = self._broker.scheduler.records, self._broker.debug_relay
        self._loop.call_soon_threadsafe(lambda: relay.exchange(records.get(self._job), request, answer.put))
        return answer.get()

    def _read_ahead(self) -> bytes:
        """A rank that is busy in C, or is itself waiting for input, answers late. That question then stays open."""
        patience = 0.0 if self._is_asking else _READ_AHEAD_SECONDS
        if not self._is_asking:
            self._is_asking = True
            self._loop.call_soon_threadsafe(self._ask_reader)
        with contextlib.suppress(Empty):
            line = self._given_back.get(timeout=patience)
            self._is_asking = False
            return line.encode()
        return b""

    def _ask_reader(self) -> None:
        for job in (job for worker in self._workers for job in worker.jobs.values()):
            for rank in job.ranks.values():
                if rank.number == job.options.stdin and job.options.stdin_file is None:
                    rank.take_read_ahead(self._given_back.put)
                    return
        self._given_back.put("")


def _raise(error: Exception) -> None:
    raise error
