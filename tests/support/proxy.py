"""A TCP relay on loopback that can reset its connections or fall silent."""

import contextlib
import select
import socket
import struct
import threading


class Proxy:
    def __init__(self, port):
        self.silent = False
        """While set, whatever arrives is dropped."""
        self.reset_every = None
        """Connections are reset once they have carried this many bytes."""
        self.resets = 0
        self.carried = 0
        """By all connections, in bytes."""
        self._target = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._open = True
        self._threads = [threading.Thread(target=self._accept)]

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                self._threads.append(threading.Thread(target=self._relay, args=[self._listener.accept()[0]]))
                self._threads[-1].start()

    def _relay(self, near):
        with near, contextlib.suppress(OSError), socket.create_connection(self._target) as far:
            for end in (near, far):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            carried, torn = 0, False
            while self._open:
                for source in select.select([near, far], [], [], 0.05)[0]:
                    data = source.recv(1 << 16)
                    carried += len(data)
                    self.carried += len(data)
                    torn = torn or self.silent  # A stream with a hole in it is of no more use.
                    if not data:
                        return
                    if self.reset_every and carried > self.reset_every:
                        self.resets += 1
                        return
                    if not torn:
                        (far if source is near else near).sendall(data)

    def __enter__(self):
        self._threads[0].start()
        return self

    def __exit__(self, *_):
        self._open = False
        self._listener.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join()
        self._listener.close()
