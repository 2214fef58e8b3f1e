"""The few steps that make up a barrier, or a short reduction or broadcast.

Steps go as far as the direct path takes them, and only what is left over becomes a schedule. So a blocking call that
finds its messages in the rings makes no operation and no generator.
"""

cimport cython

from tagwire._collectives.blocking cimport run_from
from tagwire._collectives.call cimport LARGEST_SMALL_GROUP, Call
from tagwire._native.arithmetic cimport Kernel
from tagwire._native.buffers cimport buffer_of

from tagwire._collectives import workers

cdef enum:
    LONGEST_FOR_A_KERNEL = 4096
    MOST_BYTES_TO_EACH_OTHER = 4096

cdef Buffer NOTHING = Buffer()
cdef list RANKS_OF_SIZE = [tuple(range(size)) for size in range(LARGEST_SMALL_GROUP + 1)]


cdef inline Kernel kernel_of(how):
    """`how.kernel`, without the lookup."""
    return (<tuple>how)[2]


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
            self.kernel = kernel_of(how) if own.nbytes <= LONGEST_FOR_A_KERNEL else None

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


cdef object begin_allreduce(Call call, own, out, how):
    """Returns a schedule for what is left, or None. Without `how`, it is a barrier."""
    if call.boundaries:
        return allreduce_in_two_levels(call, own, out, how)
    cdef Buffer operand = buffer_of(own, False)
    cdef bint is_tiny = how is None or (kernel_of(how) is not None and operand.nbytes * call.size <= MOST_BYTES_TO_EACH_OTHER)
    if not (is_tiny and call.is_small_group()):
        return tree_allreduce(call, own, out, how)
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


def tree_allreduce(Call call, own, out, how):
    yield from tree_reduce(call, own, out, how)
    yield from tree_bcast(call, out)


def allreduce_in_two_levels(Call call, own, out, how):
    cdef Call local = workers.within(call)
    yield from tree_reduce(local, own, out, how)
    if local.rank == local.root:
        yield from begin_allreduce(workers.between(call), out, out, how) or ()
    yield from tree_bcast(local, out)


cdef inline Call allreduce_call(comm, own, how):
    if how is None:
        return Call.__new__(Call, comm, "barrier", None, ())
    return Call.__new__(Call, comm, "allreduce", None, len(own))


cdef void deliver(Buffer result, out) except *:
    if result.nbytes:
        buffer_of(out, True).copy_from(0, result, 0, result.nbytes)


cdef object begin_short_allreduce(Communicator comm, Buffer own, Buffer out, how, unused):
    if how is None:
        own = out = NOTHING
    return begin_allreduce(allreduce_call(comm, own, how), own, out, how)


cdef object begin_short_reduce(Communicator comm, Buffer own, Buffer out, how, root):
    return tree_reduce(Call.__new__(Call, comm, "reduce", root, own.nbytes), own, out, how)


cdef object begin_short_bcast(Communicator comm, Buffer sent, Buffer received, root, unused):
    cdef Buffer data = received if sent is None else sent
    return tree_bcast(Call.__new__(Call, comm, "bcast", root, data.nbytes), data)


cdef void run_short_allreduce(Communicator comm, Buffer own, Buffer out, how, str name) except *:
    run_from(comm, name, begin_short_allreduce, own, out, how, None, how)


cdef void run_short_reduce(Communicator comm, Buffer own, Buffer out, how, root, str name) except *:
    run_from(comm, name, begin_short_reduce, own, out, how, root, how)


cdef void run_short_barrier(Communicator comm, str name) except *:
    run_short_allreduce(comm, None, None, None, name)


cdef void run_short_bcast(Communicator comm, Buffer data, root, str name) except *:
    cdef bint is_root = root == comm.rank
    run_from(comm, name, begin_short_bcast, data if is_root else None, None if is_root else data, root, None)


def run_barrier(Communicator comm not None):
    run_short_barrier(comm, "barrier")


def barrier(comm):
    return short_allreduce(comm, NOTHING, NOTHING, None)


def short_allreduce(comm, own, out, how):
    yield from begin_allreduce(allreduce_call(comm, own, how), own, out, how) or ()


def tree_bcast(Call call not None, buffer):
    node = call.tree_position()
    if node.parent is not None and not call.take(buffer, node.parent):
        yield (call.post(buffer, node.parent),)
    sends = call.send_to_each(node.heads, buffer)
    if sends:
        yield sends


def tree_reduce(Call call not None, own, out, how):
    cdef Fold fold
    node = call.tree_position()
    total = own
    if node.heads:
        fold = Fold.__new__(Fold, call, tuple(sorted((call.rank, *node.heads))), buffer_of(own, False), how)
        if not fold.advance():
            yield from fold.rest()
        total = fold.total
    if node.parent is not None:
        sends = call.send_to_each((node.parent,), total)
        if sends:
            yield sends
    elif out is not None and out is not total:
        deliver(buffer_of(total, False), out)
