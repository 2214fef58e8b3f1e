"""The standard input and output of a thread's pdb, which lead to the worker."""

import _thread
import contextlib
import io
import socket
import sys

from tagwire._rank import membership
from tagwire_common.protocol import control
from tagwire_common.protocol.views import Frame
from tagwire_common.text import printable

_CHARACTERS_AT_ONCE = 1 << 16


class Dismissed(BaseException):
    """Unwinds pdb, and whatever runs inside it, when no more input will come."""


class Channel(io.TextIOBase):
    """Each thread that stops has a connection of its own, so it needs neither the job joined nor any other thread.

    A write returns once its text has been shown. That keeps it in order with the program's output, which takes another
    way, and is also where a thread waits for its turn.
    """

    encoding = "utf-8"

    def __init__(self, connection: socket.socket, at: Frame) -> None:
        self.is_dismissed = False
        self.interrupt: BaseException | None = None
        """What a signal handler has raised meanwhile. It is meant for the program, and pdb would swallow it."""
        self._connection = connection
        self._thread = _thread.get_ident()
        self._unfinished_line = ""
        self._is_over = False
        self.send(control.Paused(at))

    def write(self, text: str) -> int:
        if _thread.get_ident() != self._thread or self._is_over:  # pdb makes this sys.stdout while it runs a statement.
            return sys.__stdout__.write(text) if sys.__stdout__ and not self._is_unwinding else len(text)
        waiting = self._unfinished_line + text
        end = len(waiting) if len(waiting) > _CHARACTERS_AT_ONCE else waiting.rfind("\n") + 1
        self._unfinished_line = waiting[end:]
        for start in range(0, end, _CHARACTERS_AT_ONCE):
            self._ask(waiting[start : min(start + _CHARACTERS_AT_ONCE, end)], is_prompt=False)
        return len(text)

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        prompt, self._unfinished_line = self._unfinished_line, ""
        line = self._ask(prompt, is_prompt=True)
        if self._is_over:
            raise Dismissed
        return line

    def send(self, message: control.FromRank) -> None:
        with contextlib.suppress(OSError):  # Reading shows that the worker has hung up.
            self._connection.sendall(control.frame(message), socket.MSG_NOSIGNAL)

    def hang_up(self, forked: bool = False) -> None:
        """A child that was forked meanwhile shares the socket, so closing alone would not tell the worker."""
        self._is_over = True
        if not forked:
            with contextlib.suppress(OSError):
                self._connection.shutdown(socket.SHUT_RDWR)
        self._connection.close()

    @property
    def _is_unwinding(self) -> bool:
        return _thread.get_ident() == self._thread and (self.is_dismissed or self.interrupt is not None)

    def _ask(self, text: str, is_prompt: bool) -> str:
        if self._is_over:
            return ""
        try:
            for stream in (sys.__stdout__, sys.__stderr__):
                if stream is not None and not stream.closed:
                    stream.flush()
            self.send(control.DebuggerOutput(printable(text), is_prompt))
            answer = membership.receive(self._connection)
        except BaseException as error:
            self.interrupt = error
        else:
            if isinstance(answer, control.DebuggerInput):
                return answer.line
            self.is_dismissed = True
        self.hang_up()
        return ""
