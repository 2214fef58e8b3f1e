"""A job's time limit. The worker keeps it, so that it holds whether or not a broker is there."""

from collections.abc import Callable

from tagwire_common.session.ends import Uplink
from tagwire_common.system.loop import Loop

_LOOK_SECONDS = 0.25
_ORDER_SECONDS = 5.0  # A broker first asks the ranks what they are doing, for its report.


class TimeLimit:
    """Time in which the ranks can only wait for a broker that is away, or cannot write its store, does not count."""

    def __init__(
        self,
        loop: Loop,
        uplink: Uplink,
        seconds: float,
        *,
        need_broker: Callable[[], bool],
        announce: Callable[[], None],
        enforce: Callable[[], None],
    ) -> None:
        self._loop = loop
        self._uplink = uplink
        self._need_broker = need_broker
        self._announce = announce
        self._enforce = enforce
        self._looked_at = loop.time()
        self._deadline = self._looked_at + seconds
        self._count()

    def close(self) -> None:
        self._timer.cancel()

    def _count(self) -> None:
        now = self._loop.time()
        if not self._uplink.responsive and self._need_broker():
            self._deadline += now - self._looked_at
        self._looked_at = now
        if now < self._deadline:
            self._timer = self._loop.call_later(min(_LOOK_SECONDS, self._deadline - now), self._count)
        else:
            self._timer = self._loop.call_later(0, self._await_order)
            self._announce()

    def _await_order(self) -> None:
        if self._uplink.responsive and self._loop.time() < self._looked_at + _ORDER_SECONDS:
            self._timer = self._loop.call_later(_LOOK_SECONDS, self._await_order)
        else:
            self._enforce()
