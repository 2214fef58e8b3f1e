"""This process as a rank: joining its job, listening to its worker, failing, and leaving."""

from __future__ import annotations

import _thread
import atexit
import contextlib
import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from tagwire.runtime import collector, control, destructors, require_native, stacks, threads
from tagwire.runtime.membership import Membership, claim
from tagwire.runtime.views import RankView

if TYPE_CHECKING:
    from tagwire.runtime.channel import Channel
    from tagwire.runtime.session import Session

_LONGEST_TRACEBACK = 64 << 10


class _Process:
    def __init__(self) -> None:
        self.lock = _thread.RLock()
        self.asked = False
        self.failed = False
        self.left = False
        self.membership: Membership | None = None
        self.session: Session | None = None
        self.early_news: list[control.ToRank] = []
        self.last_calls: list[Callable[[], None]] = []


_process = _Process()


def join() -> bool:
    """Claims this process's rank, if it has one. The engine starts later, when the program first needs it."""
    process = _process
    with process.lock:
        if not process.asked:
            if ticket := os.environ.get(control.JOIN_VARIABLE):
                process.membership = claim(ticket)
            else:
                from tagwire.runtime.foreign_launcher import refuse_foreign_launcher

                refuse_foreign_launcher()
            process.asked = True
            if process.membership:
                threads.start(lambda: _listen(process))
                atexit.register(_AfterExitHandlers(process).go_last)
        return process.membership is not None


def world_channel() -> Channel:
    return (_process.session or _start_session()).world


def welcome() -> control.Welcome:
    """What this rank was told of its job."""
    return (_process.session or _start_session()).welcome


def before_leaving(call: Callable[[], None]) -> None:
    """The call comes after the program's exit handlers and destructors, unless the rank has failed."""
    _process.last_calls.append(call)


def report_failure(status: int, traceback: str = "", abort: bool = False) -> bool:
    """Tells the worker, which need not wait for the process to end. False outside a job."""
    if _process.membership is None:
        return False
    if not _process.failed:
        _process.failed = True
        _flush_output()
        if _process.session:
            _process.session.send_trace()
        if len(traceback) > _LONGEST_TRACEBACK:
            traceback = f"{traceback[: _LONGEST_TRACEBACK // 2]}\n[...]\n{traceback[-_LONGEST_TRACEBACK // 2 :]}"
        _process.membership.tell(control.Failing(status, traceback.encode(errors="backslashreplace").decode(), abort))
    return True


def abort(status: int, reason: str = "") -> NoReturn:
    """Ends the whole job at once."""
    if not report_failure(status & 0xFF, reason, abort=True):
        print(reason, file=sys.stderr)
        _flush_output()
    os._exit(status & 0xFF)


def _start_session() -> Session:
    require_native()
    from tagwire.runtime.session import Session

    process = _process
    with process.lock:
        if process.session is None:
            started_by_us = process.asked
            if join() and not started_by_us:
                from tagwire.runtime.failing import watch_for_failure

                watch_for_failure(report_failure)
            session = Session(process.membership)
            for news in process.early_news:
                session.hear(news)
            process.session = session
            if process.membership is None:
                atexit.register(_AfterExitHandlers(process).go_last)
        return process.session


def _listen(process: _Process) -> None:
    assert process.membership is not None
    while (news := process.membership.listen()) is not None:
        with process.lock:
            if process.left:
                continue
            if isinstance(news, control.Inspect):
                process.membership.defer(partial(_answer, process, news.nonce))
            elif process.session:
                process.session.hear(news)
            else:
                process.early_news.append(news)
    # Without its worker, nobody would ever end this rank.
    os.kill(os.getpid(), signal.SIGKILL)


def _answer(process: _Process, nonce: int) -> None:
    """The worker keeps a question open until it has an answer, so a failure must give one too."""
    assert process.membership is not None
    with collector.held_off():
        process.membership.report(lambda: control.Report(nonce, _view(process.session)), control.Report(nonce, None))


def _view(session: Session | None) -> RankView:
    if session:
        from tagwire.runtime.inspection import view

        session.send_trace()
        return view(session)
    assert _process.membership is not None
    zeros = [0] * _process.membership.welcome.size
    program = stacks.program_threads(stacks.frames_of_other_threads(), {})
    return RankView(program, [], [], [], [], [], 0, stacks.alarm_armed(), zeros, zeros)


class _AfterExitHandlers:
    """atexit lets go of its handlers and their arguments after the last handler has run, oldest first."""

    def __init__(self, process: _Process) -> None:
        self._process = process

    def go_last(self) -> None:
        """Until the other handlers are gone, they keep the program's objects alive."""
        atexit.register(id, self)

    def __del__(self) -> None:
        process = self._process
        try:
            if process is _process and not process.failed:
                _flush_output()
                destructors.run()
        finally:
            if process is _process:  # A destructor may have forked.
                _leave(process)


def _leave(process: _Process) -> None:
    if process.session is None or process.membership is None:
        return
    try:
        _flush_output()
        if not process.failed:
            for call in process.last_calls:
                call()
            process.session.driver.drain()
        with process.lock:
            process.left = True
        process.session.leave(drained=not process.failed)
    except KeyboardInterrupt:
        os._exit(128 + signal.SIGINT)


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _become_a_stranger() -> None:
    global _process
    parent, _process = _process, _Process()
    _process.asked = parent.asked
    threads.own.clear()
    if parent.membership:
        parent.membership.disown()
    if parent.session:
        parent.session.driver.close("a forked child cannot use its parent's communicators", forked=True)


os.register_at_fork(after_in_child=_become_a_stranger)
