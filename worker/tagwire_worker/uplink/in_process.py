"""The uplink of a worker to a broker in the same process and loop."""

from collections.abc import Callable

from tagwire_common.protocol.messages import FromWorker, ToWorker
from tagwire_common.session.ends import UplinkUser, WorkerPeer
from tagwire_common.system.loop import Loop


class InProcessUplink:
    """Messages wait for the loop's next turn, so that neither end is entered while it is at work."""

    responsive = True

    def __init__(
        self, loop: Loop, deliver: Callable[[WorkerPeer, FromWorker], object], congested: Callable[[], bool]
    ) -> None:
        self._congested = congested
        self._loop = loop
        self._deliver = deliver

    @property
    def congested(self) -> bool:
        return self._congested()

    def open(self, user: UplinkUser) -> None:
        self._peer = _Peer(self._loop, user)
        self._deliver(self._peer, user.registration())

    def send(self, message: FromWorker) -> None:
        self._loop.call_soon(self._deliver, self._peer, message)


class _Peer:
    def __init__(self, loop: Loop, user: UplinkUser) -> None:
        self._loop = loop
        self._user = user

    @property
    def last_heard(self) -> float:
        return self._loop.time()

    def is_connected(self) -> bool:
        return True

    def last_acknowledged(self) -> float:
        return self._loop.time()

    def send(self, message: ToWorker) -> None:
        self._loop.call_soon(self._user.handle, message)

    def close(self) -> None:
        pass
