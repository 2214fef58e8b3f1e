"""Frames over ZeroMQ, through the libzmq that pyzmq has loaded.

pyzmq runs signal handlers inside its calls, which can lose a frame that was just received. These calls never do.
"""

import os
from collections import deque

cimport cython
from libc.errno cimport EAGAIN, EINTR, EMFILE, errno
from libc.stdint cimport int64_t, uint64_t
from posix.dlfcn cimport RTLD_NOW, dlopen, dlsym
from posix.resource cimport RLIMIT_NOFILE, getrlimit, rlimit
from posix.unistd cimport close, usleep

from tagwire._native.allocator cimport note_bulk_traffic
from tagwire._native.flusher cimport Flusher, Send
from tagwire._native.system cimport load_acquire, monotonic_ns, store_release

cdef extern from "<sys/eventfd.h>" nogil:
    int eventfd(unsigned initial, int flags)
    int EFD_CLOEXEC

cdef enum:
    DESCRIPTORS_LEFT_ALONE = 512
    ZMQ_DONTWAIT = 1
    ZMQ_SNDMORE = 2
    ZMQ_AFFINITY = 4
    ZMQ_DEALER = 5
    ZMQ_LINGER = 17
    RECALL_PATIENCE_NS = 100_000_000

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
    """Carries frames to peers. It may lose, repeat and reorder them, but it never changes one.

    A `peer` here is a rank, plus `ROUTES_OF_A_STRIPE` for each further connection to it.

    Only `connect` raises for a peer that cannot be reached. By the time of `send` a message is on its way, or the frame
    is an answer in the middle of progress, so there a failure is a lost frame, which the link sends again.
    """

    cpdef void connect(self, int peer) except *:
        """Comes before a message to the peer is accepted."""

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

    cpdef void recall(self) except *:
        """Returns once no frame is read from where a buffer lay before it was relocated. It may lose those frames."""

    cpdef void disconnect(self, int peer) except *:
        raise NotImplementedError

    cpdef void forget(self, int rank) except *:
        """Nothing will be sent to it again."""


@cython.final
cdef class Loan:
    """Keeps a buffer alive until libzmq's thread lets go of it."""

    cdef Buffer buffer
    cdef Py_ssize_t offset
    cdef void* address
    cdef uint64_t returned

    cdef bint is_stale(self) noexcept:
        return not load_acquire(&self.returned) and self.buffer.piece_at(self.offset).iov_base != self.address


cdef void mark_returned(void* data, void* flag) noexcept nogil:
    store_release(<uint64_t*>flag, 1)


cdef int64_t spare_descriptors() noexcept:
    """Roughly, as it takes those above the lowest free one to be free too."""
    cdef rlimit limit
    cdef int lowest = eventfd(0, EFD_CLOEXEC)
    if lowest < 0:
        return 0
    close(lowest)
    getrlimit(RLIMIT_NOFILE, &limit)
    return <int64_t>min(limit.rlim_cur, 1 << 30) - lowest


cdef int fail(str action) except -1:
    raise OSError(errno, f"ZeroMQ could not {action}: {os.strerror(errno)}")


@cython.final
cdef class ZmqWire(Wire):
    """Receives on one ROUTER, and sends on a DEALER for each peer, which it connects on first use."""

    cdef void* context
    cdef void* router
    cdef int threads
    cdef Flusher flusher
    cdef readonly dict endpoints
    cdef list options
    cdef dict dealers, loans
    cdef Part[3] parts  # Whatever is skipped, the head and the body.

    def __init__(self, str library, size_t context, size_t router, options, int threads):
        cdef void* handle = dlopen(os.fsencode(library), RTLD_NOW)
        cdef void* function
        for index, name in enumerate(FUNCTIONS):
            function = dlsym(handle, f"zmq_{name}".encode()) if handle != NULL else NULL
            if function == NULL:
                raise OSError(f"zmq_{name} cannot be found through {library}; install pyzmq from a wheel")
            (<void**>&zmq)[<int>index] = function
        self.context, self.router, self.threads = <void*>context, <void*>router, threads
        self.endpoints, self.options = {}, list(options)
        self.flusher = Flusher()
        self.flusher.send, self.flusher.flags = zmq.send, ZMQ_DONTWAIT
        self.dealers, self.loans = {}, {}
        self.head, self.body = Buffer(), Buffer()
        for index in range(3):
            zmq.msg_init(&self.parts[<int>index])

    cdef void* dealer(self, int peer) except? NULL:
        """NULL, with errno set, if none can be opened."""
        cdef void* socket
        cdef int reason
        known = self.dealers.get(peer)
        if known is not None:
            return <void*><size_t>known
        socket = zmq.socket(self.context, ZMQ_DEALER)
        if socket == NULL:
            return NULL
        if not self.dial(socket, peer):
            reason = errno
            zmq.close(socket)
            (&errno)[0] = reason
            return NULL
        self.dealers[peer] = <size_t>socket
        return socket

    cdef bint dial(self, void* socket, int peer) except -1:
        cdef bytes value
        cdef uint64_t thread = 1 << (peer % ROUTES_OF_A_STRIPE + peer // ROUTES_OF_A_STRIPE) % self.threads
        for option, value in self.options:
            if zmq.setsockopt(socket, option, <char*>value, len(value)) < 0:
                return False
        if zmq.setsockopt(socket, ZMQ_AFFINITY, &thread, sizeof(thread)) < 0:
            return False
        while zmq.connect(socket, self.endpoints[peer % ROUTES_OF_A_STRIPE]) < 0:
            if errno != EINTR:
                return False
        return True

    cpdef void connect(self, int peer) except *:
        if peer >= ROUTES_OF_A_STRIPE and spare_descriptors() < DESCRIPTORS_LEFT_ALONE:
            raise OSError(EMFILE, "a further connection could take a descriptor that is needed")
        if self.dealer(peer) == NULL:
            fail(f"open a socket to rank {peer} (each peer takes about 3 file descriptors; see ulimit -n)")

    cpdef void send(self, int peer, Buffer head, Buffer body, Py_ssize_t offset, Py_ssize_t length) except *:
        cdef void* socket = self.dealer(peer)
        cdef Part part
        cdef Loan loan
        if socket == NULL:
            return
        while zmq.send(socket, head.address, head.nbytes, ZMQ_DONTWAIT | (ZMQ_SNDMORE if length else 0)) < 0:
            if errno != EINTR:
                return
        if length:
            loan = Loan.__new__(Loan)
            loan.buffer, loan.offset, loan.address = body, offset, body.piece_at(offset).iov_base
            if peer not in self.loans:
                self.loans[peer] = deque()
            self.loans[peer].append(loan)
            zmq.msg_init_data(&part, loan.address, length, mark_returned, &loan.returned)
            while zmq.msg_send(&part, socket, ZMQ_DONTWAIT) < 0:
                if errno != EINTR:
                    zmq.msg_close(&part)
                    break

    cpdef void hold(self, int peer, Buffer head, Py_ssize_t length) except *:
        self.flusher.offer(self.dealer(peer), head, length)  # Without a socket, libzmq refuses the frame.

    cpdef bint withdraw(self) except -1:
        return self.flusher.withdraw()

    def run_flusher(self):
        """Never returns."""
        with nogil:
            self.flusher.serve()

    cpdef void recall(self) except *:
        """libzmq keeps a frame until its peer reads, which may be never. Closing the socket makes it let go."""
        cdef int64_t deadline = monotonic_ns() + RECALL_PATIENCE_NS
        for peer, loans in self.loans.items():
            for loan in loans:
                while (<Loan>loan).is_stale():
                    if monotonic_ns() > deadline:
                        self.disconnect(peer)
                    with nogil:
                        usleep(50)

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
            note_bulk_traffic()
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

    cpdef void forget(self, int rank) except *:
        self.endpoints.pop(rank, None)

    def close(self):
        """Closes every DEALER, with the linger that its options gave it."""
        while self.dealers:
            zmq.close(<void*><size_t>self.dealers.popitem()[1])
