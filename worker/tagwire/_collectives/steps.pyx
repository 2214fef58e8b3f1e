"""A collective call's messages, and the few steps that make up a short collective.

Steps go as far as the direct path takes them, and only what is left over becomes a schedule. So a blocking call that
finds its messages in the rings makes no operation and no generator.
"""

cimport cython
from cpython.number cimport PyIndex_Check
from libc.stdint cimport int64_t

from tagwire._native cimport headers
from tagwire._native.arithmetic cimport Kernel
from tagwire._native.buffers cimport choose
from tagwire.core.operation cimport Operation
from tagwire.runtime.shortcut cimport Arrival, Envelope, await_direct, receive_direct, send_direct, take_direct

from tagwire._collectives.trees import place

cdef enum:
    LONGEST_FOR_A_KERNEL = 4096
    LONGEST_TAKEN = 16 << 10  # Anything longer comes in fragments, so waiting for it here would be in vain.
    MOST_CLOSE_KNIT = 8
    MOST_BYTES_TO_EACH_OTHER = 4096

cdef Operation OVER = Operation.__new__(Operation)
OVER.done = True
cdef Buffer NOTHING = Buffer()
cdef list RANKS_OF_SIZE = [tuple(range(size)) for size in range(MOST_CLOSE_KNIT + 1)]


cpdef int checked_root(channel, root) except -1:
    if not PyIndex_Check(root):
        raise TypeError(f"rank {channel.rank}: the root must be a rank's number, not {root!r}")
    if not 0 <= root < channel.size:
        raise ValueError(f"rank {channel.rank}: the root is {root}, but the ranks are 0 to {channel.size - 1}")
    return root


@cython.final
@cython.freelist(4)
cdef class Call:
    cdef readonly object channel, tag
    cdef int64_t tag_number
    cdef readonly int rank, size, root
    cdef Channel direct  # None for the stand-ins over which schedules are tested.

    def __cinit__(self, channel, str operation, root=None):
        self.channel = channel
        self.root = 0 if root is None else checked_root(channel, root)
        if type(channel) is Channel:
            self.direct = <Channel>channel
            self.rank, self.size = self.direct.rank, self.direct.size
            self.tag = self.tag_number = self.direct.begin_collective(operation, -1 if root is None else self.root)
        else:
            self.rank, self.size = channel.rank, channel.size
            self.tag = channel.begin_collective(operation, -1 if root is None else self.root)

    cpdef object send(self, data, int dest, bint is_object=False):
        cdef Buffer whole
        cdef int flags = headers.OBJECT if is_object else 0
        if self.direct is not None and not isinstance(data, (list, tuple)):
            data = whole = choose(data, False)
            if send_direct(self.direct, headers.INTERNAL, whole.address, whole.nbytes, dest, self.tag_number, flags):
                return OVER
        return self.channel.isend(data, dest, self.tag, False, True, is_object)

    def receive(self, into, int source):
        cdef Operation arrived = None
        if self.direct is not None and into is None:
            arrived = self.take_any(source)
        elif self.direct is not None and not isinstance(into, list) and self.take(choose(into, True), source):
            arrived = OVER
        return self.post(into, source) if arrived is None else arrived

    cdef object post(self, into, int source):
        return self.channel.irecv(into, source, self.tag, None, True)

    def others(self):
        """Every other rank, starting with the next, so that ranks do not all turn to the same one."""
        return [*range(self.rank + 1, self.size), *range(self.rank)]

    cdef bint take(self, Buffer into, int source) except -1:
        """Receives at once, if the direct path can."""
        cdef Envelope envelope
        return self.direct is not None and into.nbytes <= LONGEST_TAKEN and receive_direct(
            self.direct, headers.INTERNAL, into.address, into.nbytes, source, self.tag_number, &envelope
        )

    cdef Operation take_any(self, int source):
        """Like `take`, into memory of its own."""
        cdef Arrival arrival
        cdef Envelope envelope
        peer = await_direct(self.direct, headers.INTERNAL, source, self.tag_number, &arrival)
        if peer is None:
            return None
        cdef Buffer data = Buffer.__new__(Buffer, arrival.header.size)
        data.write(0, arrival.payload, arrival.header.size)
        take_direct(self.direct, peer, source, &arrival, &envelope)
        # Only now: making it can run finalizers, and so other calls, which would take the same packet.
        cdef Operation receive = Operation.__new__(Operation)
        receive.buffer, receive.is_object, receive.done = data, envelope.is_object, True
        return receive

    cpdef bint is_close_knit(self) noexcept:
        """Whether a message from each rank to each other costs little. All ranks give the same answer."""
        return self.size == 2 or (self.size <= MOST_CLOSE_KNIT and self.direct is not None and self.direct.shares_memory)

    cdef list send_to_each(self, tuple ranks, data):
        """Returns the sends that are not over yet."""
        return [send for rank in ranks if rank != self.rank and (send := self.send(data, rank)) is not OVER]


@cython.final
@cython.freelist(4)
cdef class Fold:
    """Combines the operands of some ranks, this one among them, in their order."""

    cdef Call call
    cdef tuple ranks
    cdef object how
    cdef Kernel kernel
    cdef Buffer own, arrival, total
    cdef Py_ssize_t folded

    def __cinit__(self, Call call, tuple ranks, Buffer own, how):
        self.call, self.ranks, self.own, self.how = call, ranks, own, how
        self.arrival = self.total = NOTHING
        if own.nbytes:
            self.arrival, self.total = Buffer.__new__(Buffer, own.nbytes), Buffer.__new__(Buffer, own.nbytes)
            self.kernel = how.kernel if own.nbytes <= LONGEST_FOR_A_KERNEL else None

    cdef bint advance(self) except -1:
        """True once `total` is whole."""
        cdef int rank
        while self.folded < len(self.ranks):
            rank = self.ranks[self.folded]
            if rank == self.call.rank and (self.kernel is not None or not self.folded):
                self.add(self.own)
            elif rank == self.call.rank:  # NumPy and users' functions need memory that can be viewed.
                self.arrival.copy_from(0, self.own, 0, self.own.nbytes)
                self.add(self.arrival)
            elif self.call.take(self.arrival, rank):
                self.add(self.arrival)
            else:
                return False
        return True

    def rest(self):
        while self.folded < len(self.ranks):
            yield (self.call.post(memoryview(self.arrival), self.ranks[self.folded]),)
            self.add(self.arrival)
            self.advance()

    cdef void add(self, Buffer operand) except *:
        if not self.folded:
            self.total.copy_from(0, operand, 0, operand.nbytes)
        elif self.kernel is not None:
            self.kernel.accumulate(self.total, operand)
        elif operand.nbytes:
            self.how.combine(memoryview(self.total), memoryview(operand), memoryview(self.total))
        self.folded += 1


cdef object begin_allreduce(channel, own, out, how):
    """Returns a schedule for what is left, or None. Without `how`, it is a barrier."""
    cdef Call call = Call.__new__(Call, channel, "barrier" if how is None else "allreduce")
    cdef Buffer operand = choose(own, False)
    cdef bint is_tiny = how is None or (how.kernel is not None and operand.nbytes * call.size <= MOST_BYTES_TO_EACH_OTHER)
    if not (is_tiny and call.is_close_knit()):
        return fold_up_and_send_down(call, own, out, how)
    # Every rank works out the same bits for itself, so none has to wait for a root's turn.
    cdef tuple everybody = RANKS_OF_SIZE[call.size]
    cdef list sends = call.send_to_each(everybody, own)
    cdef Fold fold = Fold.__new__(Fold, call, everybody, operand, how)
    if not fold.advance() or sends:
        return finish_allreduce(fold, sends, out)
    deliver(fold.total, out)


def finish_allreduce(Fold fold, list sends, out):
    yield from fold.rest()
    yield sends
    deliver(fold.total, out)


def fold_up_and_send_down(Call call, own, out, how):
    yield from fold_up(call, own, out, how)
    yield from send_down(call, out)


cdef void deliver(Buffer result, out) except *:
    if result.nbytes:
        choose(out, True).copy_from(0, result, 0, result.nbytes)


cdef void run_short_allreduce(Channel channel, Buffer own, Buffer out, how, str name) except *:
    cdef int64_t began = channel.driver.begin_traced_call()
    channel.running += 1
    try:
        rest = begin_allreduce(channel, NOTHING if own is None else own, NOTHING if out is None else out, how)
        if rest is not None:
            channel.run_steps(rest, name)
    finally:
        channel.running -= 1
        channel.driver.end_traced_call(name, began)


cdef void run_short_bcast(Channel channel, Buffer data, root, str name) except *:
    channel.run(send_down(Call.__new__(Call, channel, "bcast", root), data), name)


def run_barrier(Channel channel not None):
    run_short_allreduce(channel, None, None, None, "barrier")


def barrier(channel):
    return short_allreduce(channel, NOTHING, NOTHING, None)


def short_allreduce(channel, own, out, how):
    rest = begin_allreduce(channel, own, out, how)
    if rest is not None:
        yield from rest


def send_down(Call call not None, buffer):
    node = place(call.rank, call.size, call.root)
    if node.parent is not None and not call.take(choose(buffer, True), node.parent):
        yield (call.post(buffer, node.parent),)
    sends = call.send_to_each(node.heads, buffer)
    if sends:
        yield sends


def fold_up(Call call not None, own, out, how):
    cdef Fold fold
    node = place(call.rank, call.size, call.root)
    total = own
    if node.heads:
        fold = Fold.__new__(Fold, call, tuple(sorted((call.rank, *node.heads))), choose(own, False), how)
        if not fold.advance():
            yield from fold.rest()
        total = fold.total
    if node.parent is not None:
        sends = call.send_to_each((node.parent,), total)
        if sends:
            yield sends
    elif out is not None and out is not total:
        deliver(choose(total, False), out)
