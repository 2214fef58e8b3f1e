"""Frames over ZeroMQ, through the libzmq that pyzmq has loaded.

pyzmq runs signal handlers inside its calls, which can lose a frame that was just received. These calls never do.
"""

import os
from collections import deque

cimport cython
from libc.errno cimport EAGAIN, EINTR, errno
from libc.stdint cimport uint64_t
from posix.dlfcn cimport RTLD_NOW, dlopen, dlsym

from tagwire._native.courier cimport Courier, Send
from tagwire._native.system cimport load_acquire, store_release

cdef enum:
    ZMQ_DONTWAIT = 1
    ZMQ_SNDMORE = 2
    ZMQ_DEALER = 5
    ZMQ_LINGER = 17

cdef struct Part:  # zmq_msg_t
    uint64_t[8] opaque

ctypedef void (*Release)(void* data, void* hint) noexcept nogil

cdef struct Library:
    void* (*socket)(void*, int) noexcept nogil
    int (*setsockopt)(void*, int, const void*, size_t) noexcept nogil
    int (*connect)(void*, const char*) noexcept nogil
    int (*close)(void*) noexcept nogil
    Send send
    int (*msg_init)(Part*) noexcept nogil
    int (*msg_init_data)(Part*, void*, size_t, Release, void*) noexcept nogil
    int (*msg_send)(Part*, void*, int) noexcept nogil
    int (*msg_recv)(Part*, void*, int) noexcept nogil
    int (*msg_close)(Part*) noexcept nogil
    int (*msg_more)(Part*) noexcept nogil
    void* (*msg_data)(Part*) noexcept nogil
    size_t (*msg_size)(Part*) noexcept nogil

cdef Library zmq
FUNCTIONS = (  # In the order of Library's members.
    "socket", "setsockopt", "connect", "close", "send", "msg_init", "msg_init_data", "msg_send", "msg_recv",
    "msg_close", "msg_more", "msg_data", "msg_size",
)


cdef class Wire:
    """Carries frames to peers. It may lose, repeat and reorder them, but it never changes one."""

    cpdef void send(self, int peer, Buffer head, Buffer body, Py_ssize_t offset, Py_ssize_t length) except *:
        """Sends a copy of `head`, and with it a contiguous range of `body`, in place, if `length` is not 0."""
        raise NotImplementedError

    cpdef void hold(self, int peer, Buffer head, Py_ssize_t length) except *:
        """Sends the start of `head` in a moment. The next use of the wire or of `head` must be `withdraw`."""
        raise NotImplementedError

    cpdef bint withdraw(self) except -1:
        """Takes back the held frame. False if it has been sent."""
        raise NotImplementedError

    cpdef bint receive(self) except -1:
        """Lends the next frame as `head` and `body` until the next call. False if there is none."""
        raise NotImplementedError

    cpdef void disconnect(self, int peer) except *:
        raise NotImplementedError


@cython.final
cdef class Loan:
    """Keeps a buffer alive until libzmq's thread lets go of it."""

    cdef Buffer buffer
    cdef uint64_t returned


cdef void mark_returned(void* data, void* flag) noexcept nogil:
    store_release(<uint64_t*>flag, 1)


cdef int fail(str action) except -1:
    raise OSError(errno, f"ZeroMQ could not {action}: {os.strerror(errno)}")


@cython.final
cdef class ZmqWire(Wire):
    """Receives on one ROUTER, and sends on a DEALER for each peer, which it connects on first use."""

    cdef void* context
    cdef void* router
    cdef Courier courier
    cdef list endpoints, options
    cdef dict dealers, loans
    cdef Part[3] parts  # Whatever is skipped, the head and the body.

    def __init__(self, str library, size_t context, size_t router, endpoints, options):
        cdef void* handle = dlopen(os.fsencode(library), RTLD_NOW)
        cdef void* function
        for index, name in enumerate(FUNCTIONS):
            function = dlsym(handle, f"zmq_{name}".encode()) if handle != NULL else NULL
            if function == NULL:
                raise OSError(f"zmq_{name} cannot be found through {library}; install pyzmq from a wheel")
            (<void**>&zmq)[<int>index] = function
        self.context, self.router = <void*>context, <void*>router
        self.endpoints, self.options = [endpoint.encode() for endpoint in endpoints], list(options)
        self.courier = Courier()
        self.courier.send, self.courier.flags = zmq.send, ZMQ_DONTWAIT
        self.dealers, self.loans = {}, {}
        self.head, self.body = Buffer(), Buffer()
        for index in range(3):
            zmq.msg_init(&self.parts[<int>index])

    cdef void* dealer(self, int peer) except NULL:
        cdef void* socket
        cdef bytes value
        if peer in self.dealers:
            return <void*><size_t>self.dealers[peer]
        socket = zmq.socket(self.context, ZMQ_DEALER)
        if socket == NULL:
            fail(f"open a socket to rank {peer} (each peer takes about 3 file descriptors; see ulimit -n)")
        self.dealers[peer] = <size_t>socket
        for option, value in self.options:
            if zmq.setsockopt(socket, option, <char*>value, len(value)) < 0:
                fail(f"set socket option {option}")
        while zmq.connect(socket, self.endpoints[peer]) < 0:
            if errno != EINTR:
                fail(f"connect to rank {peer}")
        return socket

    cpdef void send(self, int peer, Buffer head, Buffer body, Py_ssize_t offset, Py_ssize_t length) except *:
        cdef void* socket = self.dealer(peer)
        cdef Part part
        cdef Loan loan
        while zmq.send(socket, head.address, head.nbytes, ZMQ_DONTWAIT | (ZMQ_SNDMORE if length else 0)) < 0:
            if errno == EAGAIN:  # The peer has turned us away, which is a lost frame like any other.
                return
            if errno != EINTR:
                fail(f"send to rank {peer}")
        if length:
            loan = Loan.__new__(Loan)
            loan.buffer = body
            if peer not in self.loans:
                self.loans[peer] = deque()
            self.loans[peer].append(loan)
            zmq.msg_init_data(&part, body.piece_at(offset).iov_base, length, mark_returned, &loan.returned)
            while zmq.msg_send(&part, socket, ZMQ_DONTWAIT) < 0:
                if errno != EINTR:
                    zmq.msg_close(&part)
                    break

    cpdef void hold(self, int peer, Buffer head, Py_ssize_t length) except *:
        self.courier.offer(self.dealer(peer), head, length)

    cpdef bint withdraw(self) except -1:
        return self.courier.withdraw()

    def run_courier(self):
        """Never returns."""
        with nogil:
            self.courier.serve()

    cdef void end_loans(self) except *:
        for peer, loans in list(self.loans.items()):
            while loans and load_acquire(&(<Loan>loans[0]).returned):
                loans.popleft()
            if not loans:
                del self.loans[peer]

    cdef bint take(self, Part* part) except -1:
        while zmq.msg_recv(part, self.router, ZMQ_DONTWAIT) < 0:
            if errno == EAGAIN:
                return False
            if errno != EINTR:
                fail("receive")
        return True

    cdef bint take_next(self, Part* after, Part* part, Buffer lent) except -1:
        lent.nbytes = 0
        if not zmq.msg_more(after) or not self.take(part):
            return False
        lent.address, lent.nbytes = <char*>zmq.msg_data(part), zmq.msg_size(part)
        return True

    cpdef bint receive(self) except -1:
        cdef Part* skipped = &self.parts[0]
        if self.body.nbytes:  # The next body then lands in the same memory, which is still in the cache.
            self.body.nbytes = 0
            zmq.msg_close(&self.parts[2])
            zmq.msg_init(&self.parts[2])
        cdef bint arrived = self.take(skipped)  # The routing id, which is no identity.
        if self.loans:
            self.end_loans()
        if not arrived:
            return False
        if (
            self.take_next(skipped, &self.parts[1], self.head)
            and self.take_next(&self.parts[1], &self.parts[2], self.body)
            and zmq.msg_more(&self.parts[2])
        ):
            self.head.nbytes = 0  # Too many parts: an empty head gets it refused.
            while self.take(skipped) and zmq.msg_more(skipped):
                pass
        return True

    cpdef void disconnect(self, int peer) except *:
        cdef int linger = 0
        cdef void* socket = <void*><size_t>self.dealers.pop(peer, 0)
        if socket != NULL:
            zmq.setsockopt(socket, ZMQ_LINGER, &linger, sizeof(linger))
            zmq.close(socket)

    def close(self):
        """Closes every DEALER, with the linger that its options gave it."""
        while self.dealers:
            zmq.close(<void*><size_t>self.dealers.popitem()[1])
