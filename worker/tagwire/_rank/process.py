"""This process as a rank: joining its job, listening to its worker, failing, and leaving."""

from __future__ import annotations

import _thread
import atexit
import contextlib
import os
import signal
import sys
from _queue import SimpleQueue
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from tagwire._progress import threads
from tagwire._rank import collector, destructors, failing, membership, reports, require_native, stacks
from tagwire._rank.membership import Defer, Membership, News, WorkerConnection
from tagwire_common.errors import Error
from tagwire_common.protocol import control
from tagwire_common.protocol.requests import Answer, Call
from tagwire_common.protocol.views import RankView
from tagwire_common.text import printable

if TYPE_CHECKING:
    from tagwire._engine.operation import Operation
    from tagwire._progress.communicator import Communicator
    from tagwire._rank.session import Session
    from tagwire._rank.standalone import Launcher

_LONGEST_TRACEBACK = 64 << 10
_LAST_MESSAGES_SECONDS = 0.3
_LAUNCHER_IS_GONE = "the launcher that tagwire had started for this process's children has ended"


class _Process:
    def __init__(self) -> None:
        self.lock = _thread.RLock()
        self.asked = False
        self.failed = False
        self.status = 0
        """That with which it has failed."""
        self.left = False
        self.connection: WorkerConnection | None = None
        """The provisional one, and after joining the membership."""
        self.membership: Membership | None = None
        self.session: Session | None = None
        self.early_news: list[News] = []
        self.last_calls: list[Callable[[], None]] = []
        self.c_libraries: tuple[Callable[[], None], Callable[[int], None]] | None = None
        self.launcher: Launcher | None = None
        """Of a process that ran alone until it needed a job."""
        self.job_status: SimpleQueue[int] = SimpleQueue()

    def executor(self) -> Defer:
        return self.connection.defer if self.connection else threads.start_executor()


_process = _Process()


def attach() -> None:
    """For the program that the worker started: lets it be inspected and report a failure before it has joined."""
    ticket = os.environ.get(control.JOIN_VARIABLE)
    if ticket and (connection := membership.attach(ticket, _process.executor)):
        _adopt(_process, connection)


def world() -> Communicator:
    return (_process.session or _start_session()).world


def config() -> control.RankConfig:
    """What this rank was told of its job."""
    return (_process.session or _start_session()).config


def worker() -> int:
    """A number that the ranks of a job have in common if they share a worker."""
    return (_process.session or _start_session()).worlds.worker


def encrypts() -> bool:
    """Whether what this rank sends over ZeroMQ is encrypted."""
    return (_process.session or _start_session()).worlds.encrypts


def has_left(rank: int) -> bool:
    """Whether that rank of the job is known to have ended without a failure."""
    from tagwire._native import states

    return (_process.session or _start_session()).loop.engine.peers.get(rank).state == states.LEFT


def universe_size() -> int:
    """A process that runs alone could have a rank on each core. MPICH's variable is the way to say otherwise."""
    if _process.membership is not None and _process.launcher is None:
        return _process.membership.config.universe_size
    from tagwire_common.system.cpus import usable_cores

    asked = os.environ.get("MPIEXEC_UNIVERSE_SIZE", "")
    return (asked.isdecimal() and int(asked)) or usable_cores()


def ask(call: Call, request: Operation | None) -> int:
    """As `Session.ask`. A process that runs alone first gets a job of its own."""
    process, session = _process, _process.session or _start_session()
    try:
        with process.lock:
            if process.membership is None:
                _start_own_job(process, session)
            elif process.connection is None:
                raise Error(_LAUNCHER_IS_GONE)
        return session.ask(call, request)
    except UnicodeEncodeError as error:
        why = f"{error.object[:200]!r} is not valid UTF-8, so it cannot be passed on"
    except (Error, OSError, ValueError) as error:
        why = str(error)
    if request is not None:
        session.loop.decide(request, Answer(session.config.rank, 0, "spawn", why))
    return 0


def environment_at_launch() -> dict[str, str] | None:
    """That which a process that ran alone has given to its launcher, and so to whatever it spawns."""
    return _process.launcher.environment if _process.launcher else None


def before_leaving(call: Callable[[], None]) -> None:
    """The call comes after the program's exit handlers and destructors, unless the rank has failed."""
    _process.last_calls.append(call)


def attend_exit(finish: Callable[[], None], close: Callable[[int], None]) -> None:
    """For the C front. `finish` comes once all the program's objects are freed, unless the rank has failed. `close`
    comes once it has left, with the status of a failure.
    """
    _process.c_libraries = finish, close


def has_c_libraries() -> bool:
    return _process.c_libraries is not None


def has_failed() -> bool:
    return _process.failed


def report_failure(status: int, traceback: str = "", abort: bool = False) -> bool:
    """Tells the worker, which need not wait for the process to end. False outside a job."""
    connection = _process.connection
    if connection is None:
        return False
    if not _process.failed:
        _process.failed, _process.status = True, status
        _flush_output()
        if _process.session:
            _process.session.send_trace()
            reports.attempt(_process.session.observer.report)
        if len(traceback) > _LONGEST_TRACEBACK:
            traceback = f"{traceback[: _LONGEST_TRACEBACK // 2]}\n[...]\n{traceback[-_LONGEST_TRACEBACK // 2 :]}"
        connection.tell(control.Failing(status, printable(traceback), abort))
        failing.hasten_exit(connection.defer)
    return True


def abort(code: int, reason: str = "") -> NoReturn:
    """Ends the whole job. A status has eight bits, and a code such as 256 must not pass for success."""
    status = code & 0xFF or int(code != 0)
    if not report_failure(status, reason, abort=True) or _process.launcher:
        print(reason, file=sys.stderr)
        _flush_output()
    try:
        _deliver_last_messages(_process)
    finally:
        os._exit(status)


def _deliver_last_messages(process: _Process) -> None:
    """What a rank sent before it failed may be why it failed, or what lets rank 0 leave a barrier and say why."""
    if process.session is not None and process.membership is not None and not process.left:
        process.session.loop.await_deliveries(_LAST_MESSAGES_SECONDS)


def _start_session() -> Session:
    require_native()
    from tagwire._rank.session import Session

    process = _process
    with process.lock:
        if process.session is None:
            if not process.asked:
                _join(process)
                process.asked = True
            session = Session(process.membership)
            for news in process.early_news:
                session.hear(news)
            process.session = session
            if process.connection is None:
                atexit.register(_AfterExitHandlers(process).go_last)
        return process.session


def _join(process: _Process) -> None:
    """Claims the rank, unless there is none or it is not this process's to have."""
    ticket = os.environ.get(control.JOIN_VARIABLE)
    if not ticket:
        from tagwire._rank.foreign_launcher import refuse_foreign_launcher

        refuse_foreign_launcher()
    elif not _is_multiprocessing_child() and (claimed := membership.claim(ticket, process.executor)):
        if process.connection is None:
            failing.watch_for_failure(report_failure, _report_exit)
        process.membership = claimed
        _adopt(process, claimed)


def _start_own_job(process: _Process, session: Session) -> None:
    from tagwire._rank.standalone import Launcher

    launcher = Launcher(session.segment, universe_size())
    try:
        claimed = membership.claim(launcher.ticket(), process.executor)
        if claimed is None:
            raise Error(_LAUNCHER_IS_GONE)
    except BaseException:
        launcher.close()
        raise
    process.launcher, process.membership, process.connection = launcher, claimed, claimed
    session.adopt(claimed)
    if not launcher.is_interactive:
        failing.watch_for_failure(report_failure, _report_exit)
    threads.start(lambda: _listen(process, claimed))


def _outlive_own_job(process: _Process, launcher: Launcher) -> None:
    """A script ends with its job, as under `tagwire run`. At a prompt, the calls that depend on the job raise."""
    status = launcher.await_status()
    with process.lock:
        if not (process.left or process.failed or launcher.is_interactive):
            _flush_output()
            failing.flush_files()
            os._exit(status)
        process.connection = None
        if process.session and not process.left:
            process.session.hear(News(control.PeersEnded()))
            process.session.refuse_requests(_LAUNCHER_IS_GONE)
    process.job_status.put(status)


def _is_multiprocessing_child() -> bool:
    """Such a child, and the fork server too, imports the program again before it knows its parent."""
    if (module := sys.modules.get("multiprocessing.process")) is None:
        return False
    is_fork_server = any(word.startswith("from multiprocessing.forkserver import") for word in sys.orig_argv)
    return is_fork_server or module.parent_process() is not None or hasattr(module.current_process(), "_inheriting")


def _adopt(process: _Process, connection: WorkerConnection) -> None:
    former, process.connection = process.connection, connection
    threads.start(lambda: _listen(process, connection))
    if former:
        former.hang_up()
        return
    from tagwire._native import linux

    atexit.register(_AfterExitHandlers(process).go_last)
    failing.show_crashes()
    if os.environ.get("PYTHONUNBUFFERED") != "":
        linux.unbuffer_c_stdout()


def _report_exit(status: int) -> None:
    if _process.connection is not None:
        _process.connection.tell(control.Exiting(status))


def _listen(process: _Process, connection: WorkerConnection) -> None:
    while (news := connection.listen()) is not None:
        with process.lock:
            if process.left:
                continue
            if isinstance(news.message, control.Inspect):
                connection.defer(partial(_answer, process, connection, news.message.nonce))
            elif isinstance(news.message, control.ReadAhead):
                threads.start(partial(_give_back_input, connection))  # It waits if the program is reading.
            elif process.session:
                process.session.hear(news)
            else:
                process.early_news.append(news)
    if process.launcher:
        _outlive_own_job(process, process.launcher)
    elif process.connection is connection:  # Without its worker, nobody would ever end this rank.
        os.kill(os.getpid(), signal.SIGKILL)
    connection.close()


def _answer(process: _Process, connection: WorkerConnection, nonce: int) -> None:
    """The worker keeps a question open until it has an answer, so a failure must give one too."""
    with collector.held_off():
        connection.report(lambda: control.Report(nonce, _view(process.session)), control.Report(nonce, None))


def _give_back_input(connection: WorkerConnection) -> None:
    from tagwire._rank import read_ahead

    connection.report(lambda: control.ReadAhead(read_ahead.take_line()), control.ReadAhead())


def _view(session: Session | None) -> RankView:
    if session:
        from tagwire._rank.inspection import view

        session.send_trace()
        return view(session)
    program = stacks.program_threads(stacks.frames_of_other_threads(), {})
    return RankView(program, [], [], [], [], [], 0, stacks.alarm_armed(), {}, {})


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
                destructors.run(frees_all=has_c_libraries() and process.session is not None)
                if process.c_libraries:
                    process.c_libraries[0]()
            elif process is _process:
                destructors.leave_to_python()
        finally:
            if process is _process:  # A destructor may have forked.
                _leave(process)
                if process.c_libraries:
                    process.c_libraries[1](process.status)


def _leave(process: _Process) -> None:
    if process.session is None or process.membership is None:
        return
    try:
        _flush_output()
        if process.failed:
            _deliver_last_messages(process)
        else:
            for call in process.last_calls:
                call()
            process.session.loop.drain()
        with process.lock:
            process.left = True
        process.session.leave(drained=not process.failed)
        if process.launcher:
            _await_own_job(process, process.launcher)
    except KeyboardInterrupt:
        os._exit(128 + signal.SIGINT)


def _await_own_job(process: _Process, launcher: Launcher) -> None:
    """What it has spawned may still be at work, and may yet fail."""
    launcher.note_leaving()
    status = process.job_status.get()
    if status and not (process.failed or launcher.is_interactive):
        failing.flush_files()
        os._exit(status)


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _become_a_stranger() -> None:
    global _process
    parent, _process = _process, _Process()
    _process.asked = parent.asked  # The child of a process that has yet to join may still become the rank.
    _process.c_libraries = None if parent.asked else parent.c_libraries
    threads.own.clear()
    if parent.connection:  # Held open, it would keep the worker from noticing the parent's end.
        parent.connection.close()
    if parent.launcher:
        parent.launcher.close()
    if parent.session:
        parent.session.loop.close("a forked child cannot use its parent's communicators", forked=True)


os.register_at_fork(after_in_child=_become_a_stranger)
