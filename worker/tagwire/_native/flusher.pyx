"""Sends a frame that was held open for more packets, if its rank does not come back for it.

It needs no GIL, as the program may keep that for good. Whoever swaps `offered` for zero owns the frame and the socket.
"""

cimport cython
from libc.errno cimport EINTR, errno
from libc.stdint cimport int64_t
from posix.unistd cimport usleep

from tagwire._native.system cimport announce_change, await_change, exchange, full_fence, load_acquire, sched_yield

cdef enum:
    HOLD_US = 150

cdef int64_t LONGEST_SLEEP_NS = 3_600_000_000_000


@cython.final
cdef class Flusher:
    cdef void offer(self, void* socket, Buffer frame, size_t length) noexcept:
        self.socket, self.frame = socket, frame
        exchange(&self.offered, length)
        if exchange(&self.asleep, 0):
            announce_change(&self.asleep)

    cdef bint withdraw(self) noexcept:
        """Follows each offer. False if the frame has been sent."""
        if exchange(&self.offered, 0):
            return True
        while not exchange(&self.sent, 0):
            sched_yield()
        return False

    cdef void serve(self) noexcept nogil:
        cdef size_t length
        while True:
            exchange(&self.asleep, 1)
            full_fence()
            if not load_acquire(&self.offered):
                await_change(&self.asleep, 1, LONGEST_SLEEP_NS)
            exchange(&self.asleep, 0)
            usleep(HOLD_US)
            length = exchange(&self.offered, 0)
            if length:
                # Any other failure is a lost frame, which the link sends again.
                while self.send(self.socket, self.frame.address, length, self.flags) < 0 and errno == EINTR:
                    pass
                exchange(&self.sent, 1)
