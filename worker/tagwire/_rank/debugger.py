"""pdb for a process of a job, with its prompt wherever the worker sends it. The first breakpoint imports this."""

import code
import contextlib
import os
import pdb
import sys
import threading
from collections.abc import Callable
from types import FrameType, FunctionType
from typing import Any, NoReturn

from tagwire._rank import OWN_FILES, membership, stacks
from tagwire._rank.debugger_channel import Channel, Dismissed
from tagwire_common.protocol import control
from tagwire_common.protocol.views import Frame

_OWN_FOLDERS = tuple(prefix for prefix in OWN_FILES if prefix.startswith("/"))

_this_thread = threading.local()
_is_dismissed = False


def set_trace(frame: FrameType, *, header: str | None = None, **options: Any) -> None:
    """Stands in for `pdb.set_trace`, which is what `breakpoint()` calls by default."""
    debugger = _debugger()
    if not debugger.is_stopped and debugger.connect(frame):
        debugger.header, debugger.entry = header, frame
        debugger.set_trace(frame, **options)


def post_mortem(original: Callable[..., None], *arguments: Any, **options: Any) -> None:
    """Runs `pdb.post_mortem` with our class in place of pdb's, since what it does differs with each Python."""
    FunctionType(original.__code__, vars(pdb) | {"Pdb": _PostMortem}, None, original.__defaults__)(
        *arguments, **options
    )


class _Debugger(pdb.Pdb):
    """A thread keeps its connection, and with that its turn, from a stop until it continues."""

    def __init__(self) -> None:
        # Ctrl-C is for ending the job, so pdb must not catch it after `continue`.
        super().__init__(stdout=sys.stdout, nosigint=True)
        self.header: str | None = None
        self.entry: FrameType | None = None
        """The frame that called `breakpoint()`. It is never passed over."""
        self.is_stopped = False
        self.channel: Channel | None = None
        self._is_stepping = False
        self._has_continued = False

    def connect(self, frame: FrameType, line: int | None = None) -> bool:
        """Tells the worker where this thread has stopped. False if it is to go on."""
        if _is_dismissed:
            return False
        at = stacks.with_source(Frame(frame.f_code.co_filename, line or frame.f_lineno or 0, frame.f_code.co_name))
        if self.channel is not None:
            self.channel.send(control.Paused(at))
        elif connection := membership.connect_debugger(os.environ.get(control.JOIN_VARIABLE, "")):
            self.channel = self.stdin = self.stdout = Channel(connection, at)  # type: ignore[assignment]
        self._is_stepping = False
        return self.channel is not None

    def user_call(self, frame: FrameType, argument_list: Any) -> None:
        if self.stop_here(frame):
            self._stop(super().user_call, frame, argument_list)

    def user_line(self, frame: FrameType) -> None:
        self._stop(super().user_line, frame)

    user_opcode = user_line

    def user_return(self, frame: FrameType, return_value: Any) -> None:
        self._stop(super().user_return, frame, return_value, is_last=not _is_within_program(frame.f_back))

    def user_exception(self, frame: FrameType, exc_info: Any) -> None:
        self._stop(super().user_exception, frame, exc_info)

    def set_continue(self) -> None:
        self._has_continued = True
        super().set_continue()

    def stop_here(self, frame: FrameType) -> bool:
        """A step passes over tagwire, and over the standard library where it is not the program that called it."""
        if not super().stop_here(frame):
            return False
        if frame is self.entry:
            return True
        caller: FrameType | None = frame
        while caller is not None and _is_standard(caller):
            caller = caller.f_back
        return caller is not None and not _is_ours(caller)

    def get_stack(self, f: FrameType | None, t: Any) -> tuple[list[tuple[FrameType, int]], int]:
        """Leaves out the frames that started the program."""
        stack, index = super().get_stack(f, t)
        first = 0
        while first < index and (_is_ours(stack[first][0]) or stack[first][0].f_globals.get("__name__") == "runpy"):
            first += 1
        return stack[first:], index - first

    def do_interact(self, arg: str) -> None:
        """interact

        Start an interpreter with the names of the current scope. Leave it with exit() or Ctrl-D.
        """
        assert self.curframe is not None and self.channel is not None
        names = {"exit": _leave, "quit": _leave, **self.curframe.f_globals, **self.curframe.f_locals}
        with contextlib.suppress(SystemExit):
            _Interpreter(names, self.channel).interact("*interactive*", exitmsg="")

    def converse(self, conversation: Callable[[], object], is_last: bool) -> None:
        global _is_dismissed
        channel = self.channel
        assert channel is not None
        self.is_stopped, self._has_continued, steps_on = True, False, False
        try:
            with contextlib.suppress(Dismissed):
                if self.header is not None:
                    self.message(self.header)
                conversation()
            if channel.interrupt is not None:
                raise channel.interrupt.with_traceback(None)
            if channel.is_dismissed:
                _is_dismissed = True
                self.clear_all_breaks()
                self.forget()
            steps_on = not (self._has_continued or self.quitting or is_last or channel.is_dismissed)
        finally:
            self.is_stopped, self.header = False, None
            if steps_on:
                self._is_stepping = True
                channel.send(control.Stepping())
            else:
                self.channel = self.entry = None
                channel.hang_up()
        if not (steps_on or self._has_continued or self.quitting):
            self.set_continue()

    def _stop(self, handler: Callable[..., None], frame: FrameType, *details: Any, is_last: bool = False) -> None:
        if (self.channel is not None and not self._is_stepping) or self.connect(frame):
            self.converse(lambda: handler(frame, *details), is_last)
        else:
            self.set_continue()


class _PostMortem(_Debugger):
    def set_continue(self) -> None:
        """Nothing runs under this one, and the thread's tracing may be another's."""
        self._has_continued = True

    def interaction(self, frame: FrameType | None, ending: Any) -> None:
        trace = getattr(ending, "__traceback__", ending)
        while trace.tb_next is not None:
            trace = trace.tb_next
        outer = _debugger()
        if outer.channel is not None and not outer.is_stopped:  # A step has led here, and would hold up this turn.
            outer.channel.hang_up()
            outer.channel = None
        if not outer.is_stopped and self.connect(trace.tb_frame, trace.tb_lineno):
            interact = super().interaction
            self.converse(lambda: interact(frame, ending), is_last=True)


class _Interpreter(code.InteractiveConsole):
    """pdb's own would use the process's standard streams."""

    def __init__(self, names: dict[str, Any], channel: Channel) -> None:
        super().__init__(names)
        self._channel = channel

    def raw_input(self, prompt: object = "") -> str:
        self._channel.write(str(prompt))
        if not (line := self._channel.readline()):
            raise EOFError
        return line.removesuffix("\n")

    def write(self, data: str) -> None:
        self._channel.write(data)

    def runcode(self, code: Any) -> None:
        with contextlib.redirect_stdout(self._channel):
            super().runcode(code)


def _leave(status: object = None) -> NoReturn:
    """The built-in `exit` would also close the program's standard input."""
    raise SystemExit


def _debugger() -> _Debugger:
    if not hasattr(_this_thread, "debugger"):
        _this_thread.debugger = _Debugger()
    debugger: _Debugger = _this_thread.debugger
    return debugger


def _is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_OWN_FOLDERS)


def _is_standard(frame: FrameType) -> bool:
    name = str(frame.f_globals.get("__name__")).partition(".")[0]
    file = frame.f_code.co_filename
    return name in sys.stdlib_module_names and file.startswith(("<frozen ", os.path.dirname(pdb.__file__)))


def _is_within_program(frame: FrameType | None) -> bool:
    while frame is not None and (_is_ours(frame) or _is_standard(frame)):
        frame = frame.f_back
    return frame is not None


def _leave_parent_its_turn() -> None:
    debugger = getattr(_this_thread, "debugger", None)
    if debugger is not None and debugger.channel is not None:
        debugger.channel.hang_up(forked=True)
        debugger.channel = None
        debugger.set_continue()


os.register_at_fork(after_in_child=_leave_parent_its_turn)
