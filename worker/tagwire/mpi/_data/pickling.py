"""MPI.pickle: how the lower-case methods turn objects into bytes."""

import os
import pickle as standard
from collections.abc import Callable, Iterable
from functools import cached_property
from operator import index
from typing import Any

from tagwire._datatypes.pickles import Codec
from tagwire.mpi._data.buffer import buffer

__all__ = ["Pickle", "pickle"]

_THRESHOLD = int(os.environ.get("MPI4PY_PICKLE_THRESHOLD", 1 << 18))
_PROTOCOL = int(os.environ.get("MPI4PY_PICKLE_PROTOCOL", standard.HIGHEST_PROTOCOL))


class Pickle:
    """A pair of `dumps` and `loads`. Call `MPI.pickle.__init__(dumps, loads)` to replace the one in use."""

    @cached_property
    def _codec(self) -> Codec:
        """It stays the same object whatever it does, so that compiled code can keep it."""
        return Codec()

    def __init__(
        self,
        dumps: Callable[..., bytes] | None = None,
        loads: Callable[..., Any] | None = None,
        protocol: int | None = None,
        threshold: int | None = None,
    ) -> None:
        self._dumps = dumps or standard.dumps
        self._loads = loads or standard.loads
        self.PROTOCOL = protocol
        self.THRESHOLD = threshold

    @property
    def PROTOCOL(self) -> int | None:
        """The version of the pickle protocol that is used."""
        return self._protocol

    @PROTOCOL.setter
    def PROTOCOL(self, protocol: int | None) -> None:
        self._protocol = _PROTOCOL if protocol is None and self._dumps is standard.dumps else protocol
        is_default = (self._dumps, self._loads, self._protocol) == (standard.dumps, standard.loads, 5)
        Codec.__init__(self._codec, *(() if is_default else (self._to_bytes, lambda data: self.loads(buffer(data)))))

    @property
    def THRESHOLD(self) -> int:
        """The size in bytes from which `dumps_oob` leaves a buffer out of the pickle."""
        return self._threshold

    @THRESHOLD.setter
    def THRESHOLD(self, threshold: int | None) -> None:
        self._threshold = _THRESHOLD if threshold is None else index(threshold)

    def dumps(self, obj: Any) -> bytes:
        """Returns the pickle of an object."""
        return self._dumps(obj) if self._protocol is None else self._dumps(obj, self._protocol)

    def loads(self, data: Any) -> Any:
        """Returns the object of a pickle."""
        return self._loads(data)

    def dumps_oob(self, obj: Any) -> tuple[bytes, list[buffer]]:
        """Returns the pickle of an object, and its large buffers apart."""
        left_out = []

        def keep_in_band(candidate: standard.PickleBuffer) -> bool:
            if len(candidate.raw()) < self._threshold:
                return True
            left_out.append(buffer(candidate))
            return False

        return self._dumps(obj, max(self._protocol or 5, 5), buffer_callback=keep_in_band), left_out

    def loads_oob(self, data: Any, buffers: Iterable[Any]) -> Any:
        """Returns the object of a pickle and its buffers."""
        return self._loads(data, buffers=buffers)

    def _to_bytes(self, obj: Any) -> bytes:
        return bytes(self.dumps(obj))


pickle = Pickle()
