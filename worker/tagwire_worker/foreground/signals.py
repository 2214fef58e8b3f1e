"""What `run` and `join` share as the command that stands for a job: its terminal, and the signals that it is sent."""

import os
import signal
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tagwire_common.spec import Terminal

if TYPE_CHECKING:  # `submit` imports this module on systems that run no ranks.
    from tagwire_common.system.loop import Loop
    from tagwire_worker.worker import Worker

_ECHO_SECONDS = 0.1


def own_terminal() -> Terminal:
    stdout, stderr = os.isatty(1), os.isatty(2)
    if not (stdout or stderr):
        return Terminal()
    columns, rows = os.get_terminal_size(1 if stdout else 2)
    return Terminal(stdout, stderr, rows, columns)


def pass_signals_on(loop: "Loop", workers: "Sequence[Worker]") -> None:
    """The ranks are in their fork server's session, so no signal to this command's process group reaches them."""

    def send(number: int, relayed: bool = False) -> None:
        for worker in workers:
            worker.signal_ranks(number, relayed)

    def suspend() -> None:
        send(signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGSTOP)
        send(signal.SIGCONT)

    def resize() -> None:
        terminal = own_terminal()
        for worker in workers:
            worker.resize_terminals(terminal.rows, terminal.columns)

    loop.add_signal_handler(signal.SIGTSTP, suspend)
    loop.add_signal_handler(signal.SIGWINCH, resize)
    for number in (signal.SIGUSR1, signal.SIGUSR2):
        loop.add_signal_handler(number, send, number, True)


class StopSignals:
    """Tells a further signal, which asks for haste, from the first one arriving twice.

    `timeout`, for one, signals both its command and that command's process group.
    """

    def __init__(self) -> None:
        self.first: int | None = None
        self._first_at = 0.0

    def is_echo(self, number: int) -> bool:
        if self.first is None:
            self.first, self._first_at = number, time.monotonic()
            return False
        return number == self.first != signal.SIGINT and time.monotonic() - self._first_at < _ECHO_SECONDS
