"""The event loop of the worker and the broker.

It has the callback half of asyncio's interface. Every `tagwire run` and `tagwire join` runs it, and importing asyncio
costs them 23 ms of CPU time. With no core to spare, as under a scheduler that gives each task one, that makes a small
job 10% slower: 300 ms in place of 272. With an idle core it adds 1 to 6 ms. These are medians of 60 runs of two ranks.
"""

import contextlib
import heapq
import os
import select
import signal
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

Callback = Callable[..., object]

_TROUBLE = select.EPOLLERR | select.EPOLLHUP
_LONGEST_SLEEP = 86400.0  # epoll counts milliseconds in 32 bits.


class Timer:
    __slots__ = ("callback", "when")

    def __init__(self, when: float, callback: Callback) -> None:
        self.when = when
        self.callback: Callback | None = callback

    def cancel(self) -> None:
        self.callback = None

    def __lt__(self, other: "Timer") -> bool:
        return self.when < other.when


class Loop:
    """Only `call_soon_threadsafe` may be called from another thread."""

    def __init__(self, on_error: Callable[[Exception], object] | None = None) -> None:
        """A callback's exception goes to `on_error`, or else ends `run_forever`."""
        self._on_error = on_error
        self._epoll = select.epoll()
        self._readers: dict[int, Callback] = {}
        self._writers: dict[int, Callback] = {}
        self._ready: deque[Callback] = deque()
        self._timers: list[Timer] = []
        self._former_handlers: dict[int, Any] = {}
        self._stopping = False
        self._wake_reader, self._wake_writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self.add_reader(self._wake_reader, os.read, self._wake_reader, 4096)

    def time(self) -> float:
        return time.monotonic()

    def call_soon(self, callback: Callback, *args: object) -> None:
        self._ready.append(partial(callback, *args))

    def call_soon_threadsafe(self, callback: Callback, *args: object) -> None:
        self.call_soon(callback, *args)
        with contextlib.suppress(OSError):  # Already woken, or closed.
            os.write(self._wake_writer, b"\0")

    def call_later(self, delay: float, callback: Callback, *args: object) -> Timer:
        timer = Timer(self.time() + delay, partial(callback, *args))
        heapq.heappush(self._timers, timer)
        return timer

    def add_reader(self, descriptor: int, callback: Callback, *args: object) -> None:
        self._watch(self._readers, descriptor, partial(callback, *args))

    def remove_reader(self, descriptor: int) -> None:
        self._watch(self._readers, descriptor, None)

    def add_writer(self, descriptor: int, callback: Callback, *args: object) -> None:
        self._watch(self._writers, descriptor, partial(callback, *args))

    def remove_writer(self, descriptor: int) -> None:
        self._watch(self._writers, descriptor, None)

    def add_signal_handler(self, number: int, callback: Callback, *args: object) -> None:
        """A signal that was ignored when the process started stays so, as `nohup` and a script's `&` intend."""
        if signal.getsignal(number) == signal.SIG_IGN:
            return
        former = signal.signal(number, lambda *_: self.call_soon_threadsafe(callback, *args))
        self._former_handlers.setdefault(number, former)
        # The kernel may give the signal to another thread, which would leave this one asleep.
        signal.set_wakeup_fd(self._wake_writer, warn_on_full_buffer=False)

    def run_forever(self) -> None:
        try:
            while not self._stopping:
                self.run_once()
        finally:
            self._stopping = False

    def run_once(self, longest: float = _LONGEST_SLEEP) -> None:
        for descriptor, events in self._epoll.poll(min(longest, self._idle_time())):
            if events & (select.EPOLLIN | _TROUBLE):
                self._call(self._readers.get(descriptor))
            if events & (select.EPOLLOUT | _TROUBLE):
                self._call(self._writers.get(descriptor))
        now = self.time()
        while self._timers and self._timers[0].when <= now:
            self._call(heapq.heappop(self._timers).callback)
        for _ in range(len(self._ready)):
            self._call(self._ready.popleft())

    def stop(self) -> None:
        self._stopping = True

    def close(self) -> None:
        if self._former_handlers:
            signal.set_wakeup_fd(-1)
        for number, handler in self._former_handlers.items():
            signal.signal(number, handler)
        writer, self._wake_writer = self._wake_writer, -1
        os.close(writer)
        os.close(self._wake_reader)
        self._epoll.close()

    def _idle_time(self) -> float:
        while self._timers and self._timers[0].callback is None:
            heapq.heappop(self._timers)
        if self._ready:
            return 0.0
        return max(0.0, self._timers[0].when - self.time()) if self._timers else _LONGEST_SLEEP

    def _call(self, callback: Callback | None) -> None:
        if callback is None:
            return
        try:
            callback()
        except Exception as error:
            if self._on_error is None:
                raise
            self._on_error(error)

    def _watch(self, table: dict[int, Callback], descriptor: int, callback: Callback | None) -> None:
        before = self._events(descriptor)
        if callback is None:
            table.pop(descriptor, None)
        else:
            table[descriptor] = callback
        after = self._events(descriptor)
        if before and after:
            self._epoll.modify(descriptor, after)
        elif after:
            self._epoll.register(descriptor, after)
        elif before:
            self._epoll.unregister(descriptor)

    def _events(self, descriptor: int) -> int:
        return select.EPOLLIN * (descriptor in self._readers) | select.EPOLLOUT * (descriptor in self._writers)
