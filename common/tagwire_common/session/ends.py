"""What each end of a session looks like to the other, whatever carries it."""

from typing import Protocol

from tagwire_common.protocol.messages import FromWorker, Register, ToWorker


class WorkerPeer(Protocol):
    """One session with a worker, as the broker holds it."""

    @property
    def last_heard(self) -> float:
        """In the loop's time. A live worker is heard from at least once a second."""

    def is_connected(self) -> bool:
        """Whether its connection is open, which that of a worker that was killed is not."""

    def last_acknowledged(self) -> float:
        """When the worker's kernel last answered, which it goes on doing while the worker's process is stopped."""

    def send(self, message: ToWorker) -> None: ...

    def close(self) -> None:
        """Gives the session up, after one try at sending what is queued. A worker that lives will register again."""


class Uplink(Protocol):
    """The broker, as a worker holds it."""

    @property
    def responsive(self) -> bool:
        """It is there, and can write its store."""

    @property
    def congested(self) -> bool:
        """So much is waiting that the worker should stop reading its ranks' output."""

    def send(self, message: FromWorker) -> None: ...


class UplinkUser(Protocol):
    """The worker, as its uplink holds it."""

    def registration(self) -> Register: ...

    def handle(self, message: ToWorker) -> None: ...

    def uplink_cleared(self) -> None:
        """The uplink is no longer congested."""
