"""Gather, scatter, allgather and all-to-all of equal blocks. Each block goes straight to its rank, unless relaying pays.

None for a rank's own data means "in place".
"""

from tagwire._collectives.call cimport Call, is_over
from tagwire._native.buffers cimport Buffer, buffer_of, slice_of

from tagwire import _tuning as tuning
from tagwire._collectives import relays

cdef Py_ssize_t RADIX = tuning.TREE_RADIX, FEW_RANKS = tuning.FEW_RANKS
cdef Py_ssize_t TINY_BLOCK = tuning.TINY_BLOCK, SHORT_BLOCK = tuning.SHORT_BLOCK, LARGE_BLOCK = tuning.LARGE_BLOCK


cdef Buffer block_of(Buffer whole, Py_ssize_t index, Py_ssize_t count):
    return slice_of(whole, index * (whole.nbytes // count), whole.nbytes // count)


cdef Buffer view_of(Buffer whole):
    return None if whole is None else block_of(whole, 0, 1)


cdef bint goes_straight(Call call, str operation, Py_ssize_t block) except -1:
    if operation == "alltoall":
        return call.size <= FEW_RANKS or block > TINY_BLOCK
    if operation == "allgather":
        return call.is_small_group() and block <= SHORT_BLOCK
    return block >= LARGE_BLOCK or call.size <= RADIX


def move(comm, str operation, send, recv, root=None):
    cdef Buffer outgoing = None if send is None else buffer_of(send, False)
    cdef Buffer incoming = None if recv is None else buffer_of(recv, True)
    cdef bint collects = operation != "scatter", is_hub = root is None or comm.rank == root
    cdef Py_ssize_t block = (incoming if collects == is_hub else outgoing).nbytes // (comm.size if is_hub else 1)
    cdef Call call = Call.__new__(Call, comm, operation, root, block)
    if operation == "alltoall" and outgoing is None:
        outgoing = incoming.copy(0, incoming.nbytes)
    if not goes_straight(call, operation, block):
        return getattr(relays, operation)(call, view_of(outgoing), view_of(incoming))
    if is_hub:
        return begin_at_hub(call, operation, outgoing, incoming)
    transfer = call.send(outgoing, call.root) if collects else call.receive(incoming, call.root)
    return None if is_over(transfer) else finish(call, [transfer], None, None)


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
        if not is_over(transfer := call.send(data, rank)):
            pending.append(transfer)
    for distance in range(1, call.size if collects else 1):
        rank = (call.rank + call.size - distance) % call.size
        if not is_over(transfer := call.receive(block_of(incoming, rank, call.size), rank)):
            pending.append(transfer)
    if pending:
        return finish(call, pending, own, room)
    if own is not None and room is not None:
        call.keep(own, room)


def finish(Call call, list pending, Buffer own, Buffer room):
    yield pending
    if own is not None and room is not None:
        call.keep(own, room)
