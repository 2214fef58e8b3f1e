"""The messages of one collective call, which take the direct path where they can."""

cimport cython
from cpython.number cimport PyIndex_Check

from tagwire._native cimport headers
from tagwire._native.buffers cimport buffer_of
from tagwire._native.rings cimport LARGEST_FRAGMENT
from tagwire._progress.shortcut cimport Arrival, Envelope, await_direct, receive_direct, send_direct, take_direct

from tagwire._collectives.trees import tree_position
from tagwire._engine.operation import signature_of_counts
from tagwire_common.errors import Truncated

OVER = Operation.__new__(Operation)
OVER.done = True


cpdef int checked_root(comm, root) except -1:
    if not PyIndex_Check(root):
        raise TypeError(f"rank {comm.rank}: the root must be a rank's number, not {root!r}")
    if not 0 <= root < comm.size:
        raise ValueError(f"rank {comm.rank}: the root is {root}, but the ranks are 0 to {comm.size - 1}")
    return root


cdef int64_t signature_of(sizes) except -1:
    if sizes is None:
        return headers.OBJECTS
    if type(sizes) is int:
        return headers.SIZED + <int64_t>sizes
    return signature_of_counts(tuple(sizes)) if sizes else headers.VARIED


@cython.final
@cython.freelist(4)
cdef class Call:
    def __cinit__(self, comm, str operation, root=None, sizes=None):
        self.comm, self.signature = comm, signature_of(sizes)
        self.direct = <Communicator>comm if type(comm) is Communicator else None
        self.root = 0 if root is None else checked_root(comm, root)
        if operation is None:  # `among` fills in the rest.
            return
        if self.direct is None:
            self.rank, self.size, self.boundaries = comm.rank, comm.size, comm.boundaries
            self.tag = comm.begin_collective(operation, -1 if root is None else self.root, self.signature)
        else:
            self.rank, self.size, self.boundaries = self.direct.rank, self.direct.size, self.direct.boundaries
            self.tag_number = self.direct.begin_collective(operation, -1 if root is None else self.root, self.signature)
            self.tag = self.tag_number

    def among(self, ranks, int root=0):
        cdef Call part = Call.__new__(Call, self.comm, None)
        part.tag, part.tag_number, part.boundaries, part.members = self.tag, self.tag_number, (), tuple(ranks)
        part.signature = self.signature
        part.rank, part.size, part.root = part.members.index(self.rank), len(part.members), root
        return part

    cdef int in_channel(self, int rank) except -1:
        return rank if self.members is None else self.members[rank]

    cpdef object send(self, data, int dest, bint is_object=False):
        cdef Buffer whole
        cdef int flags = headers.OBJECT if is_object else 0
        dest = self.in_channel(dest)
        if self.direct is not None and not isinstance(data, (list, tuple)):
            data = whole = buffer_of(data, False)
            if send_direct(self.direct, self.signature, whole.address, whole.nbytes, dest, self.tag_number, flags):
                return OVER
        return self.comm.isend(data, dest, self.tag, False, is_object, self.signature)

    cpdef object receive(self, into, int source):
        cdef Operation arrived = self.take_any(source) if into is None else OVER if self.take(into, source) else None
        return self.post(into, source) if arrived is None else arrived

    cdef object post(self, into, int source):
        return self.comm.irecv(into, self.in_channel(source), self.tag, None, self.signature)

    def others(self):
        return [*range(self.rank + 1, self.size), *range(self.rank)]

    cpdef object tree_position(self):
        return tree_position(self.rank, self.size, self.root, self.boundaries)

    cdef bint take(self, into, int source) except -1:
        """Receives at once, if the direct path can."""
        cdef Envelope envelope
        if self.direct is None or isinstance(into, list):
            return False
        cdef Buffer room = buffer_of(into, True)
        # Anything longer comes in fragments, so waiting for it here would be in vain.
        return room.nbytes <= LARGEST_FRAGMENT and receive_direct(
            self.direct, self.signature, room.address, room.nbytes, self.in_channel(source), self.tag_number, &envelope
        )

    cdef Operation take_any(self, int source):
        """Like `take`, into memory of its own."""
        cdef Arrival arrival
        cdef Envelope envelope
        if self.direct is None:
            return None
        source = self.in_channel(source)
        peer = await_direct(self.direct, self.signature, source, self.tag_number, &arrival)
        if peer is None:
            return None
        cdef Buffer data = Buffer.__new__(Buffer, arrival.header.size)
        data.write(0, arrival.payload, arrival.header.size)
        take_direct(self.direct, peer, source, &arrival, &envelope)
        # Only now: making it can run finalizers, and so other calls, which would take the same packet.
        cdef Operation receive = Operation.__new__(Operation)
        receive.buffer, receive.is_object, receive.done = data, envelope.is_object, True
        return receive

    cpdef bint is_small_group(self) noexcept:
        return self.size == 2 or (self.size <= LARGEST_SMALL_GROUP and self.direct is not None and self.direct.shares_memory)

    @property
    def shared_cores(self):
        return self.comm.shared_cores

    cdef list send_to_each(self, tuple ranks, data):
        """Returns the sends that are not over yet."""
        return [send for rank in ranks if rank != self.rank and (send := self.send(data, rank)) is not OVER]

    cpdef void keep(self, data, block) except *:
        cdef Buffer source = buffer_of(data, False), target = buffer_of(block, True)
        if source.nbytes != target.nbytes:
            raise Truncated(
                f"rank {self.rank}: the sizes in a collective disagree: this rank sends itself {source.nbytes} bytes,"
                f" and its buffer or count is for {target.nbytes}",
                source.nbytes,
                target.nbytes,
            )
        target.copy_from(0, source, 0, source.nbytes)
