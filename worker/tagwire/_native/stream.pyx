"""Writes whole frames to a stream socket, from any thread and from code that interrupts another write.

There is no lock, which a signal handler or a finalizer could find held by its own thread. A write appends its frame to
one queue, and then sends from the front of that queue until its own frame has gone. Appending, and sending some bytes
and dropping them, are each done with the GIL held and with no Python code in between. So whoever runs while a write
waits for room simply carries on with the same bytes, and frames are never torn, repeated or reordered.
"""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING
from cpython.exc cimport PyErr_CheckSignals
from libc.errno cimport EAGAIN, EINTR, ENOBUFS, ENOMEM, errno
from libc.stdint cimport int64_t

cdef extern from "<sys/socket.h>" nogil:
    int MSG_DONTWAIT, MSG_NOSIGNAL
    Py_ssize_t send(int descriptor, const void* data, size_t length, int flags)

cdef extern from "<poll.h>" nogil:
    short POLLOUT
    struct pollfd:
        int fd
        short events
    int poll(pollfd* descriptors, unsigned long count, int milliseconds)

cdef enum:
    LONGEST_SLEEP_MS = 100  # Neither a signal that another thread caught, nor another writer's progress, ends a sleep.


@cython.final
cdef class FrameWriter:
    cdef int descriptor
    cdef object defer
    cdef bytearray unsent
    cdef int64_t sent

    def __init__(self, int descriptor, defer):
        self.descriptor, self.defer, self.unsent = descriptor, defer, bytearray()

    def write(self, bytes frame not None):
        self.unsent += frame
        self.flush()

    def flush(self):
        cdef int64_t goal = self.sent + len(self.unsent)
        cdef pollfd wanted
        try:
            while self.push() < goal:
                wanted.fd, wanted.events = self.descriptor, POLLOUT
                with nogil:
                    poll(&wanted, 1, LONGEST_SLEEP_MS)
                PyErr_CheckSignals()
        finally:
            if self.sent < goal:
                self.defer(self.flush)

    def close(self):
        self.descriptor = -1

    cdef int64_t push(self) except -1:
        """Sends what the socket has room for. Returns how many bytes have ever left the queue."""
        cdef Py_ssize_t count
        cdef int flags = MSG_DONTWAIT | MSG_NOSIGNAL
        while self.unsent:
            count = send(self.descriptor, PyByteArray_AS_STRING(self.unsent), len(self.unsent), flags)
            if count < 0:
                if errno == EAGAIN or errno == EINTR or errno == ENOBUFS or errno == ENOMEM:
                    break
                count = len(self.unsent)  # The connection has ended, which its reader finds out too.
            del self.unsent[:count]
            self.sent += count
        return self.sent
