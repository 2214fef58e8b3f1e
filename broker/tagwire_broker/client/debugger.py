"""One client's session with the ranks of a job that stop in `breakpoint()`."""

import contextlib
import os
import time
from collections.abc import Callable
from typing import Self

from msgspec import structs

from tagwire_broker.api.errors import BrokerError, Rejected
from tagwire_common.errors import Timeout
from tagwire_common.protocol.debugging import (
    MAX_LINE_CHARACTERS,
    MAX_WAIT_SECONDS,
    Breakpoint,
    DebugAction,
    DebugPage,
    DebugRequest,
)

_POLL_SECONDS = 0.1


class Debugger:
    """It talks to one stopped thread at a time, and is for use by one thread."""

    def __init__(
        self,
        breakpoints: Callable[[], list[Breakpoint] | None],
        exchange: Callable[[DebugRequest], DebugPage],
        rank: int | None = None,
    ) -> None:
        self.breakpoints = breakpoints
        """Gives those of all ranks, or None once the job has ended."""
        self.exchange = exchange
        self.rank = rank
        self.attached: Breakpoint | None = None
        self._request = DebugRequest(0, 0, os.urandom(16).hex())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(BrokerError):  # The lease runs out anyway.
            self.detach()

    def attach(self, timeout: float | None = None) -> str:
        """Waits for a rank that is stopped and has no other session. Returns what pdb prints before its prompt."""
        deadline = _deadline(timeout)
        self.detach()
        while (waiting := self.breakpoints()) is not None:
            for stopped in filter(self.wants, waiting):
                page = self.take(stopped)
                if self.attached:
                    return self._read_to_prompt(page, deadline)
            if time.monotonic() >= deadline:
                raise Timeout(f"no rank was free to be debugged within {timeout:g} s")
            time.sleep(_POLL_SECONDS)
        raise Rejected("the job has ended, so it has no rank to debug")

    def command(self, line: str, timeout: float | None = None) -> str:
        """Gives pdb a line, and returns the output up to its next prompt. `attached` is None if the rank went on."""
        return self._read_to_prompt(self.poll(line), _deadline(timeout))

    def detach(self) -> None:
        """Leaves the rank where it is, for another session."""
        if self.attached:
            self.poll(action="detach")

    def wants(self, stopped: Breakpoint) -> bool:
        return self.rank in (None, stopped.rank)

    def take(self, stopped: Breakpoint) -> DebugPage:
        """Sets `attached`, unless the page says that the thread is `taken`, or has `ended`."""
        self.attached = stopped
        self._request = DebugRequest(stopped.rank, stopped.id, self._request.session)
        return self.poll(wait=0.0)

    def poll(self, line: str | None = None, action: DebugAction = "read", wait: float = MAX_WAIT_SECONDS) -> DebugPage:
        """Makes one request, and repeats it for as long as the rank's worker is silent."""
        if self.attached is None:
            raise Rejected("no rank is attached; call attach() first")
        if line is not None and (len(line) > MAX_LINE_CHARACTERS or "\n" in line):
            raise Rejected(f"a command must be one line of at most {MAX_LINE_CHARACTERS:,} characters")
        request = structs.replace(self._request, line=line, action=action, wait=wait)
        while (page := self.exchange(request)).state == "silent" and action != "detach":
            pass
        self._request = structs.replace(self._request, after=page.next)
        if page.state in ("ended", "taken") or action == "detach":
            self.attached = None
        return page

    def _read_to_prompt(self, page: DebugPage, deadline: float) -> str:
        output = [page.output]
        while self.attached and page.state != "prompt":
            if time.monotonic() >= deadline:
                raise Timeout(f"rank {self.attached.rank} has not come back to its prompt; attach() waits for it")
            page = self.poll()
            output.append(page.output)
        if page.state == "taken":
            raise Rejected("another session has taken the rank, as this one was idle")
        return "".join(output)


def _deadline(timeout: float | None) -> float:
    return time.monotonic() + (float("inf") if timeout is None else timeout)
