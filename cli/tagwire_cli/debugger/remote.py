"""The prompt of `tagwire debug`, and the notices of `tagwire wait`, for a job on a standing broker."""

import contextlib
import sys
import threading
from collections.abc import Iterator

from tagwire_broker.api.errors import BrokerError, Rejected
from tagwire_broker.client.client import Client
from tagwire_cli.debugger.keyboard import Keyboard
from tagwire_cli.debugger.turns import Turns, prompt_stream
from tagwire_cli.display.output import say, write_text
from tagwire_common.protocol.debugging import invitation
from tagwire_common.statuses import CANCELLED
from tagwire_common.system.containment import contained
from tagwire_common.text import printable

_POLL_SECONDS = 1.0
_NAMED_RANKS = 4


def debug(client: Client, job: str, rank: int | None) -> int:
    """Returns the status to exit with."""
    found, screen, status = client.job(job), _Screen(), 0
    if found.finished:
        raise Rejected(f"job {found.id} has no rank to debug: its state is {found.state}")
    with client.debug(found, rank) as debugger:
        if not any(map(debugger.wants, debugger.breakpoints() or ())):
            say(f"waiting for {'a rank' if rank is None else f'rank {rank}'} of job {found.id} to reach a breakpoint")
        try:
            if Turns(debugger, Keyboard(screen.say), screen, is_launcher=False).run():
                screen.say(f"job {found.id} has ended")
                return 0
        except KeyboardInterrupt:
            status = CANCELLED
    screen.end_line()
    waiting = client.breakpoints(found)
    for stopped in waiting[:_NAMED_RANKS]:
        say(printable(invitation(found.id, stopped), one_line=True))
    if len(waiting) > _NAMED_RANKS:
        say(f"and so do {len(waiting) - _NAMED_RANKS:,} more")
    return status


class _Screen:
    def __init__(self) -> None:
        self._file = getattr(sys, prompt_stream())
        self._is_mid_line = False

    def show(self, text: str) -> None:
        if text:
            write_text(self._file, text)
            self._is_mid_line = not text.endswith("\n")

    def line_typed(self) -> None:
        self._is_mid_line = False

    def say(self, text: str) -> None:
        self.end_line()
        say(text)

    def end_line(self) -> None:
        self.show("\n" * self._is_mid_line)


@contextlib.contextmanager
def announcing_breakpoints(address: str, job: str) -> Iterator[None]:
    """For a command that does not show the job's output, which has the same notices."""
    stopped = threading.Event()
    announced: set[str] = set()

    def watch() -> None:
        with contained("watch for breakpoints"), Client(address) as client:
            while not stopped.wait(_POLL_SECONDS):
                with contextlib.suppress(BrokerError):  # The command itself says so if the broker is away.
                    for notice in (invitation(job, each) for each in client.breakpoints(job)):
                        if notice not in announced and not stopped.is_set():
                            announced.add(notice)
                            say(printable(notice, one_line=True))

    threading.Thread(target=watch, name="tagwire-breakpoints", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
