"""Tells a rank that the kernel killed for memory from one that somebody sent SIGKILL."""

from collections import deque

from tagwire_common.system.loop import Loop
from tagwire_worker.host import procfs

_READING_SECONDS = 5.0
_READINGS = 4  # A large process takes seconds to die.


class OomKills:
    """Only root may read whom the kernel killed, but anyone can see its count of such kills go up."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._counts: deque[int] = deque(maxlen=_READINGS)
        self._explained = 0
        self._read()

    def claim(self) -> bool:
        """Whether there is a recent kill that no other rank's death accounts for."""
        self._explained = max(self._explained, self._counts[0])
        found = procfs.oom_kills() > self._explained
        self._explained += found
        return found

    def close(self) -> None:
        self._timer.cancel()

    def _read(self) -> None:
        self._counts.append(procfs.oom_kills())
        self._timer = self._loop.call_later(_READING_SECONDS, self._read)
