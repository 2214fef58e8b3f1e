"""Gives the ranks that have stopped the prompt, one at a time."""

import os
import time
from typing import Protocol

from tagwire_broker.client.debugger import Debugger
from tagwire_cli.debugger.keyboard import Keyboard
from tagwire_common.protocol.debugging import Breakpoint, DebugPage
from tagwire_common.protocol.messages import Stream
from tagwire_common.text import printable

_QUICKEST_LOOK_SECONDS = 0.005
_SLOWEST_LOOK_SECONDS = 0.25
_STEP_SECONDS = {"blocked": 1.0, "running": 10.0}
"""After so long, a step gives way to the ranks that wait for their turn. It may well be waiting for one of them."""


class Screen(Protocol):
    def show(self, text: str) -> None:
        """The debugger's output or prompt."""

    def line_typed(self) -> None:
        """The terminal has echoed a newline."""

    def say(self, text: str) -> None:
        """A remark of our own."""


def prompt_stream() -> Stream:
    """Someone who types must see the prompt, even if the job's output goes to a file."""
    return "stderr" if os.isatty(0) and os.isatty(2) and not os.isatty(1) else "stdout"


class Turns:
    def __init__(self, debugger: Debugger, keyboard: Keyboard, screen: Screen, *, is_launcher: bool) -> None:
        """Nobody could attach after a launcher, so at the end of its input the ranks go on. Otherwise they wait."""
        self._debugger = debugger
        self._keyboard = keyboard
        self._screen = screen
        self._is_launcher = is_launcher
        self._is_out_of_input = False
        self._last_remark = ""

    def run(self) -> bool:
        """Returns True when the job has ended, and False if we leave before that."""
        pause = _QUICKEST_LOOK_SECONDS
        while (waiting := self._debugger.breakpoints()) is not None:
            had_turn = any(map(self._offer_turn, filter(self._debugger.wants, waiting)))
            if not self._is_launcher and (self._is_out_of_input or (not had_turn and self._keyboard.has_ended())):
                return False
            pause = _QUICKEST_LOOK_SECONDS if had_turn else min(2 * pause, _SLOWEST_LOOK_SECONDS)
            time.sleep(pause)
        return True

    def _offer_turn(self, stopped: Breakpoint) -> bool:
        page = self._debugger.take(stopped)
        if self._debugger.attached and self._is_out_of_input:
            self._debugger.poll(action="dismiss")
            return False  # The others need not wait for another look.
        if self._debugger.attached:
            self._say(f"rank {stopped.rank} is stopped at {stopped.place}")
            page = self._converse(stopped, page)
        elif page.state == "ended":
            return False
        if page.state == "taken":
            self._say_once("another session is debugging a rank that has stopped; waiting for it to leave")
        return page.state != "taken"

    def _converse(self, stopped: Breakpoint, page: DebugPage) -> DebugPage:
        """Until the thread continues, or its turn ends otherwise. Returns the last page."""
        is_prompted, busy_since = False, time.monotonic()
        while True:
            self._screen.show(page.output)
            if not self._debugger.attached:
                return page
            if page.state != "prompt":
                is_slow = time.monotonic() - busy_since >= _STEP_SECONDS[page.state]
                gives_way = is_slow and self._gives_way(stopped, page)
                page = self._debugger.poll(action="detach" if gives_way else "read", wait=_SLOWEST_LOOK_SECONDS)
                continue
            if not is_prompted:
                self._screen.show(page.prompt)
            if is_prompted := not self._keyboard.wait(_SLOWEST_LOOK_SECONDS):
                page = self._debugger.poll(wait=0.0)  # It renews the lease, and shows whether the rank is still there.
            else:
                page = self._answer(stopped, page)
                busy_since = time.monotonic()

    def _answer(self, stopped: Breakpoint, page: DebugPage) -> DebugPage:
        line = self._keyboard.take()
        if line is not None:
            if self._keyboard.is_terminal:
                self._screen.line_typed()
            return self._debugger.poll(line)
        if self._keyboard.is_terminal and (self._is_launcher or page.prompt != "(Pdb) "):
            return self._debugger.poll(action="eof")
        self._is_out_of_input = True
        if not self._is_launcher:
            return self._debugger.poll(action="detach")
        self._say(f"the debugger has no input left, so rank {stopped.rank} goes on, and no rank will stop again")
        return self._debugger.poll(action="dismiss")

    def _gives_way(self, stopped: Breakpoint, page: DebugPage) -> bool:
        others = [
            each for each in self._debugger.breakpoints() or () if (each.rank, each.id) != (stopped.rank, stopped.id)
        ]
        doing = f"rank {stopped.rank} {'waits for other ranks' if page.state == 'blocked' else 'is still running'}"
        if any(map(self._debugger.wants, others)):
            self._say(f"{doing}, so its turn ends until it stops again")
            return True
        if others:
            self._say_once(f"{doing}, and rank {others[0].rank} is stopped at {others[0].place}")
        self._is_out_of_input = bool(others) and not self._is_launcher and self._keyboard.has_ended()
        return self._is_out_of_input

    def _say(self, text: str) -> None:
        self._last_remark = text
        self._screen.say(printable(text, one_line=True))

    def _say_once(self, text: str) -> None:
        if text != self._last_remark:
            self._say(text)
