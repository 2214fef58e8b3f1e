"""Knows which jobs are being read. Such a job is not pruned, and keeps what its readers may not have reached."""

import math
from collections.abc import Callable

_PAGING_SECONDS = 30.0
_ENDING_SECONDS = 2.0
_RETURNING_SECONDS = 3.0
_MOST_LEASES = 10_000


class Readers:
    """A hold lasts as long as its connection, so a reader may be blocked or suspended for any time.

    A lease is for those with no hold: whoever is between two pages, or has just been told of the job's end. And after a
    start, every job counts as being read until holders have had the time to dial again.
    """

    def __init__(self, clock: Callable[[], float], is_connected: Callable[[bytes], bool]) -> None:
        self._clock = clock
        self._is_connected = is_connected
        self._holds: dict[bytes, set[str]] = {}
        self._leases: dict[tuple[str, int], float] = {}
        self._all_until = math.inf
        self._jobs: set[str] = set()

    def __contains__(self, job: str) -> bool:
        return job in self._jobs or self._clock() < self._all_until

    def hold(self, route: bytes, jobs: set[str]) -> None:
        self._holds[route] = jobs
        self._jobs |= jobs

    def turn_page(self, job: str, after: int, following: int | None) -> None:
        """`following` is where the next page starts, if there is more."""
        self._leases.pop((job, after), None)
        if following is not None:
            self._lease(job, following, _PAGING_SECONDS)

    def ended(self, job: str) -> None:
        self._lease(job, -1, _ENDING_SECONDS)

    def expire(self) -> None:
        now = self._clock()
        self._all_until = min(self._all_until, now + _RETURNING_SECONDS)
        self._holds = {route: jobs for route, jobs in self._holds.items() if self._is_connected(route)}
        self._leases = {key: until for key, until in self._leases.items() if until > now}
        self._jobs = {job for job, _ in self._leases}.union(*self._holds.values())

    def _lease(self, job: str, position: int, seconds: float) -> None:
        if len(self._leases) < _MOST_LEASES:
            self._leases[job, position] = self._clock() + seconds
            self._jobs.add(job)
