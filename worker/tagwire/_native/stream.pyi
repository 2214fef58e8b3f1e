from collections.abc import Callable

class FrameWriter:
    def __init__(self, descriptor: int, defer: Callable[[Callable[[], None]], None]) -> None:
        """`defer` must have another thread call its argument, which finishes a write that an exception cut short."""
    def write(self, frame: bytes) -> None:
        """Waits for room. The frame is sent even if a signal handler raises meanwhile."""
    def flush(self) -> None: ...
    def close(self) -> None:
        """Frames are dropped from now on, as they are once the other end has gone. The descriptor is left open."""
