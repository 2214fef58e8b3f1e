"""Gather, scatter, allgather and all-to-all of equal blocks. Each block goes straight to its rank, unless relaying pays.

None for a rank's own data means "in place".
"""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo

from tagwire._collectives.call cimport OVER, Call
from tagwire._native.buffers cimport choose

from tagwire._collectives import patterns, relays, trees

cdef Py_ssize_t RADIX = trees.RADIX, FEW_RANKS = patterns.FEW_RANKS
cdef Py_ssize_t TINY_BLOCK = 256, SHORT_BLOCK = patterns.SHORT_BLOCK, LARGE_BLOCK = patterns.LARGE_BLOCK


@cython.final
cdef class Block(Buffer):
    """A part of a contiguous buffer."""

    cdef Buffer whole

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.address, self.nbytes, False, flags)


cdef Buffer block_of(Buffer whole, Py_ssize_t index, Py_ssize_t count):
    cdef Block block = Block.__new__(Block)
    block.whole, block.nbytes = whole, whole.nbytes // count
    block.address = whole.address + index * block.nbytes
    return block


cdef object view_of(Buffer whole):
    return None if whole is None else memoryview(block_of(whole, 0, 1))


cdef bint goes_straight(Call call, str operation, Py_ssize_t block) except -1:
    if operation == "alltoall":
        return call.size <= FEW_RANKS or block > TINY_BLOCK
    if operation == "allgather":
        return call.is_close_knit() and block <= SHORT_BLOCK
    return block >= LARGE_BLOCK or call.size <= RADIX


cdef object begin_move(channel, str operation, Buffer outgoing, Buffer incoming, root):
    """Returns a schedule for what is left, or None."""
    cdef Call call = Call.__new__(Call, channel, operation, root)
    cdef bint collects = operation != "scatter", is_hub = root is None or call.rank == call.root
    cdef Buffer measure = incoming if collects == is_hub else outgoing
    if operation == "alltoall" and outgoing is None:
        outgoing = incoming.copy(0, incoming.nbytes)
    if not goes_straight(call, operation, measure.nbytes // call.size if is_hub else measure.nbytes):
        return getattr(relays, operation)(call, view_of(outgoing), view_of(incoming))
    if is_hub:
        return begin_at_hub(call, operation, outgoing, incoming)
    transfer = call.send(outgoing, call.root) if collects else call.receive(incoming, call.root)
    return None if transfer is OVER else finish(call, [transfer], None, None)


cdef object begin_at_hub(Call call, str operation, Buffer outgoing, Buffer incoming):
    """For a rank that has a block for each other rank, or from each, or both."""
    cdef bint collects = operation != "scatter", deals = not collects or operation == "alltoall"
    cdef Buffer own = block_of(outgoing, call.rank, call.size) if deals else outgoing
    cdef Buffer room = block_of(incoming, call.rank, call.size) if collects else incoming
    cdef list pending = []
    cdef int distance, rank
    for distance in range(1, 1 if operation == "gather" else call.size):
        rank = (call.rank + distance) % call.size
        data = block_of(outgoing, rank, call.size) if deals else room if own is None else own
        if (transfer := call.send(data, rank)) is not OVER:
            pending.append(transfer)
    for distance in range(1, call.size if collects else 1):
        rank = (call.rank + call.size - distance) % call.size
        if (transfer := call.receive(block_of(incoming, rank, call.size), rank)) is not OVER:
            pending.append(transfer)
    if pending:
        return finish(call, pending, own, room)
    if own is not None and room is not None:
        call.keep(own, room)


def finish(Call call, list pending, Buffer own, Buffer room):
    yield pending
    if own is not None and room is not None:
        call.keep(own, room)


cdef void run_move(Channel channel, str operation, Buffer outgoing, Buffer incoming, root, str name) except *:
    cdef long long began = channel.begin_steps()
    try:
        rest = begin_move(channel, operation, outgoing, incoming, root)
        if rest is not None:
            channel.run_steps(rest, name)
    finally:
        channel.end_steps(name, began)


def move(channel, str operation, send, recv, root=None):
    cdef Buffer outgoing = None if send is None else block_of(choose(send, False), 0, 1)
    cdef Buffer incoming = None if recv is None else block_of(choose(recv, True), 0, 1)
    yield from begin_move(channel, operation, outgoing, incoming, root) or ()
