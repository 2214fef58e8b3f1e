"""The worker's connections to the broker for files, which are apart from its session."""

import threading
from collections.abc import Callable
from typing import Protocol, TypeVar

from tagwire_common.protocol.files import Call, Request

_T = TypeVar("_T")


class Connections(Call, Protocol):
    def close_idle(self) -> None: ...


class FileCalls:
    """Each call goes to where the broker is by then. `connect` takes its endpoint and the token."""

    def __init__(
        self, connect: Callable[[str, str], Connections], endpoint: Callable[[], str], token: Callable[[], str]
    ) -> None:
        self._connect = connect
        self._endpoint = endpoint
        self._token = token
        self._lock = threading.Lock()
        self._pools: dict[tuple[str, str], Connections] = {}

    def __call__(self, request: Request, shape: type[_T], /) -> _T:
        key = self._endpoint(), self._token()
        with self._lock:
            pool = self._pools[key] = self._pools.get(key) or self._connect(*key)
        return pool(request, shape)

    def close_idle(self) -> None:
        """One that stayed would dial each later broker and say nothing, which counts there as being refused."""
        with self._lock:
            for pool in self._pools.values():
                pool.close_idle()
