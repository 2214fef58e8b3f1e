from typing import Any

from tagwire._api.requests import Message, Request
from tagwire._engine.operation import Operation
from tagwire._progress.communicator import Communicator

def receive_probed(comm: Communicator, probe: Operation, buf: Any = None, into: bool = False) -> Message: ...
def check_tag_fits(tag: int, largest: int) -> int: ...

class NativeDirect:
    _core: Communicator
    def __init__(self, comm: Communicator) -> None: ...
    @property
    def rank(self) -> int:
        """This process's rank in the communicator, from 0."""
    @property
    def size(self) -> int:
        """The number of ranks in the communicator."""
    def send(self, obj: object, dest: int, tag: int = 0, *, sync: bool = False) -> None:
        """Sends any object that pickles. With `sync`, returns only once a receive has matched it."""
    def send_buffer(self, buf: Any, dest: int, tag: int = 0, *, sync: bool = False) -> None:
        """Sends the raw bytes of a buffer, or of a list of buffers."""
    def recv(
        self, source: int = ..., tag: int = ..., *, mask: int | None = None, timeout: float | None = None
    ) -> Message:
        """Receives the oldest message that fits. Its `data` is the object, or the bytes of a buffer message."""
    def recv_into(
        self, buf: Any, source: int = ..., tag: int = ..., *, mask: int | None = None, timeout: float | None = None
    ) -> Message:
        """Receives into a writable buffer, or a list of them, which is then the message's `data`."""
    def sendrecv(self, obj: object, dest: int, source: int, tag: int = 0) -> Message:
        """Sends to one rank while receiving from another, so that an exchange cannot deadlock."""
    def isend(self, obj: object, dest: int, tag: int = 0, *, sync: bool = False) -> Request:
        """Starts sending the object as it is now. It is delivered even if nobody waits for the request."""
    def isend_buffer(self, buf: Any, dest: int, tag: int = 0, *, sync: bool = False) -> Request:
        """Starts sending a buffer's bytes. Do not change them until the request is done."""
    def irecv(self, source: int = ..., tag: int = ..., *, mask: int | None = None) -> Request:
        """Starts a `recv`, and returns its request."""
    def irecv_into(self, buf: Any, source: int = ..., tag: int = ..., *, mask: int | None = None) -> Request:
        """Starts a `recv_into`, and returns its request."""

class Exporter:
    _view: Any
    def __buffer__(self, flags: int, /) -> memoryview: ...
