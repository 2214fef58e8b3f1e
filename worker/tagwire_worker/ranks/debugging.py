"""The threads of a job that are stopped in the debugger on this worker, and the sessions that talk to them."""

import itertools
import time
from collections import deque
from functools import partial

from tagwire_common.protocol import control
from tagwire_common.protocol.debugging import LEASE_SECONDS, Breakpoint, DebugPage, DebugState, invitation
from tagwire_common.protocol.messages import Breakpoints, Debug, Debugged, Output
from tagwire_common.system.loop import Timer
from tagwire_common.text import printable
from tagwire_worker.context import WorkerContext
from tagwire_worker.ranks.connection import Connection
from tagwire_worker.ranks.rank import Rank

MAX_STOPPED_THREADS = 64
"""Of one rank. Each takes one of the worker's descriptors."""

_UNREAD_CHARACTERS = 1 << 20
_REPORT_SECONDS = 0.01  # Ranks tend to stop together, and each report lists them all.
_LEFT_OUT = "\n[tagwire: some of the program's output is left out here; `tagwire logs` has it]\n"


class _Thread:
    """Each piece of output and each prompt has a position. A line answers a prompt only if its sender has read up to
    that prompt, so one that is repeated cannot answer the next."""

    def __init__(self, rank: Rank, connection: Connection) -> None:
        self.rank = rank
        self.connection = connection
        self.stopped: Breakpoint | None = None
        """None while it steps."""
        self.session = ""
        self.session_seen_at = 0.0
        self.held: tuple[Debug, Timer] | None = None
        self.position = 0
        self.unread: deque[tuple[int, str]] = deque()
        self.unread_characters = 0
        self.prompt: str | None = None
        self.awaited: int | None = None
        """The position that a session must reach before the thread gets its answer."""

    @property
    def state(self) -> DebugState:
        if self.connection.closed:
            return "ended"
        if self.prompt is not None:
            return "prompt"
        return "blocked" if self.rank.connected and self.rank.telemetry().wait else "running"

    def add(self, text: str) -> None:
        self.position += 1
        self.unread.append((self.position, text))
        self.unread_characters += len(text)

    def acknowledge(self, after: int, line: str | None) -> None:
        while self.unread and self.unread[0][0] <= after:
            self.unread_characters -= len(self.unread.popleft()[1])
        if self.awaited is not None and self.awaited <= after and (self.prompt is None or line is not None):
            self.connection.send(control.DebuggerInput(line or ""))
            self.awaited = self.prompt = None

    def page(self) -> DebugPage:
        return DebugPage(self.state, self.position, "".join(text for _, text in self.unread), self.prompt or "")


class Debugging:
    def __init__(self, context: WorkerContext, job: str) -> None:
        self._context = context
        self._loop = context.loop
        self._job = job
        self._has_console = context.foreground is not None and context.foreground.debugs
        self._threads: dict[int, _Thread] = {}
        self._numbers = itertools.count(1)
        self._invited: set[tuple[int, str]] = set()
        self._report: Timer | None = None
        self._is_closed = False

    def breakpoints(self) -> list[Breakpoint]:
        return [thread.stopped for thread in self._threads.values() if thread.stopped]

    def admit(self, rank: Rank, connection: Connection) -> None:
        others = sum(thread.rank is rank and not thread.connection.closed for thread in self._threads.values())
        if others >= MAX_STOPPED_THREADS:
            warning = f"rank {rank.number} passes a breakpoint, as {others} of its threads are stopped already"
            connection.send(control.Refused(warning=warning))
            connection.close()
            return
        connection.admit(control.Attached(), [])
        if self._is_closed:
            connection.close()
            return
        number = next(self._numbers)
        self._threads[number] = _Thread(rank, connection)
        connection.on_message = partial(self._heard, number)
        connection.on_close = partial(self._hung_up, number)

    def handle(self, order: Debug) -> None:
        request, now = order.request, self._loop.time()
        thread = self._threads.get(request.id)
        if thread is None or thread.rank.number != request.rank:
            self._context.send(Debugged(self._job, order.nonce, DebugPage("ended", request.after)))
            return
        if thread.session not in ("", request.session) and now - thread.session_seen_at < LEASE_SECONDS:
            self._context.send(Debugged(self._job, order.nonce, DebugPage("taken", request.after)))
            return
        self._answer(thread)
        thread.session, thread.session_seen_at = "" if request.action == "detach" else request.session, now
        line = "" if request.action == "eof" else None if request.line is None else f"{request.line}\n"
        thread.acknowledge(request.after, line)
        thread.held = order, self._loop.call_later(request.wait, self._answer, thread)
        if request.action == "dismiss":
            thread.connection.close()
        if request.action == "detach" or thread.position > request.after or thread.connection.closed:
            self._answer(thread)

    def copy(self, output: Output) -> None:
        """Shows a session what its rank prints, unless the session's terminal has that anyway."""
        for thread in () if self._has_console else self._threads.values():
            if thread.rank.number == output.rank and thread.session and not thread.connection.closed:
                room = max(0, _UNREAD_CHARACTERS - thread.unread_characters)
                if room:
                    thread.add(output.data[:room].decode(errors="replace"))
                if len(output.data) > room and thread.unread[-1][1] is not _LEFT_OUT:
                    thread.add(_LEFT_OUT)
                self._answer(thread)

    def close(self) -> None:
        """Every stopped thread goes on, and none stops again."""
        self._is_closed = True
        for thread in list(self._threads.values()):
            thread.connection.close()

    def _heard(self, number: int, message: control.FromRank) -> None:
        thread = self._threads[number]
        thread.rank.drain_output()
        match message:
            case control.Paused(at):
                self._note(thread, Breakpoint(thread.rank.number, number, at, time.time()))
            case control.Stepping():
                self._note(thread, None)
            case control.DebuggerOutput(text, is_prompt) if thread.awaited is None:
                thread.add("" if is_prompt else text)
                thread.prompt, thread.awaited = text if is_prompt else None, thread.position
                self._answer(thread)

    def _hung_up(self, number: int) -> None:
        thread = self._threads[number]
        thread.prompt = thread.awaited = None
        self._note(thread, None)
        self._answer(thread)
        if thread.unread and thread.session:  # Its session may have yet to read the last of it.
            self._loop.call_later(LEASE_SECONDS, self._threads.pop, number)
        else:
            del self._threads[number]

    def _note(self, thread: _Thread, stopped: Breakpoint | None) -> None:
        thread.stopped, rank = stopped, thread.rank
        of_rank = (each.stopped.at for each in self._threads.values() if each.rank is rank and each.stopped)
        rank.debugged_at = next(of_rank, None)
        self._report = self._report or self._loop.call_later(_REPORT_SECONDS, self._send_report)
        is_new = stopped is not None and (rank.number, stopped.place) not in self._invited
        if stopped and is_new and not (thread.session or self._has_console):
            self._invited.add((rank.number, stopped.place))
            job = self._job.partition(".")[0]  # The rest counts its returns to the queue.
            rank.say(self._context.send, printable(invitation(job, stopped), one_line=True))

    def _send_report(self) -> None:
        self._report = None
        self._context.send(Breakpoints(self._job, self.breakpoints()))

    def _answer(self, thread: _Thread) -> None:
        if thread.held is not None:
            (order, timer), thread.held = thread.held, None
            timer.cancel()
            self._context.send(Debugged(self._job, order.nonce, thread.page()))
