"""The few steps that make up a barrier, or a short reduction or broadcast.

Steps go as far as their messages are there, and only what is left over becomes a schedule. So a blocking call that
finds its messages in the rings makes no generator.
"""

cimport cython

from tagwire._collectives.call cimport LARGEST_SMALL_GROUP, Call, is_over
from tagwire._native.arithmetic cimport Kernel
from tagwire._native.buffers cimport Buffer, buffer_of

from tagwire import _tuning as tuning
from tagwire._collectives import workers

cdef Py_ssize_t SHORT_REDUCTION = tuning.SHORT_REDUCTION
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
    cdef object how, awaited
    cdef Kernel kernel
    cdef Buffer own, arrival, total
    cdef Py_ssize_t folded

    def __cinit__(self, Call call, tuple ranks, Buffer own, how):
        self.call, self.ranks, self.own, self.how = call, ranks, own, how
        self.arrival = self.total = NOTHING
        if own.nbytes:
            self.arrival, self.total = Buffer.__new__(Buffer, own.nbytes), Buffer.__new__(Buffer, own.nbytes)
            self.kernel = kernel_of(how) if own.nbytes <= SHORT_REDUCTION else None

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
            else:
                self.awaited = self.call.receive(self.arrival, rank)
                if not is_over(self.awaited):
                    return False
                self.add(self.arrival)
        return True

    def rest(self):
        while self.folded < len(self.ranks):
            yield (self.awaited,)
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
    cdef bint is_tiny = how is None or (kernel_of(how) is not None and operand.nbytes * call.size <= SHORT_REDUCTION)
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


cdef void deliver(Buffer result, out) except *:
    if result.nbytes:
        buffer_of(out, True).copy_from(0, result, 0, result.nbytes)


def barrier(comm, send=None, recv=None):
    return begin_allreduce(Call.__new__(Call, comm, "barrier", None, ()), NOTHING, NOTHING, None)


def short_allreduce(comm, own, out, how):
    return begin_allreduce(Call.__new__(Call, comm, "allreduce", None, len(own)), own, out, how)


def tree_bcast(Call call not None, buffer):
    node = call.tree_position()
    if node.parent is not None and not is_over(arrival := call.receive(buffer, node.parent)):
        yield (arrival,)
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
