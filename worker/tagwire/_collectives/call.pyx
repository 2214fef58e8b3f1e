"""The messages of one collective call."""

cimport cython
from cpython.number cimport PyIndex_Check

cimport tagwire._native.headers as headers
cimport tagwire._native.states as states
from tagwire._native.buffers cimport buffer_of

from tagwire import _tuning as tuning
from tagwire._collectives.trees import tree_position
from tagwire._engine.operation import signature_of_counts
from tagwire_common.errors import Truncated

cdef Py_ssize_t FRAGMENT_BYTES = tuning.FRAGMENT_BYTES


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
        self.core = <Communicator>comm if type(comm) is Communicator else None
        self.root = 0 if root is None else checked_root(comm, root)
        if operation is None:  # `among` fills in the rest.
            return
        if self.core is None:
            self.rank, self.size, self.boundaries = comm.rank, comm.size, comm.boundaries
            self.tag = comm.begin_collective(operation, -1 if root is None else self.root, self.signature)
        else:
            self.rank, self.size, self.boundaries = self.core.rank, self.core.size, self.core.boundaries
            self.tag_number = self.core.begin_collective(operation, -1 if root is None else self.root, self.signature)
            self.tag = self.tag_number

    def among(self, ranks, int root=0):
        cdef Call part = Call.__new__(Call, self.comm, None)
        part.tag, part.tag_number, part.boundaries, part.members = self.tag, self.tag_number, (), tuple(ranks)
        part.signature = self.signature
        part.rank, part.size, part.root = part.members.index(self.rank), len(part.members), root
        return part

    cdef int in_comm(self, int rank) except -1:
        return rank if self.members is None else self.members[rank]

    cpdef object send(self, data, int dest, bint is_object=False):
        cdef int mode = states.PICKLED if is_object else states.STANDARD
        if self.core is None:
            return self.comm.isend(data, self.in_comm(dest), self.tag, is_object)
        return self.core.post_send(buffer_of(data, False), self.in_comm(dest), self.tag_number, mode, self.signature)

    cpdef object receive(self, into, int source):
        if self.core is None:
            return self.comm.irecv(into, self.in_comm(source), self.tag)
        cdef Operation receive = self.core.wanted(
            states.RECEIVE, self.in_comm(source), self.tag_number, headers.EVERY_BIT, True
        )
        receive.signature, receive.allocates = self.signature, into is None
        receive.buffer = None if into is None else buffer_of(into, True)
        # Anything longer comes in fragments, and the step's other receives should be posted meanwhile.
        cdef bint waits = self.core.running and (into is None or receive.buffer.nbytes <= FRAGMENT_BYTES)
        self.core.post(receive, waits)
        if waits:
            self.core.wait_briefly(receive)
        return receive

    def others(self):
        return [*range(self.rank + 1, self.size), *range(self.rank)]

    cpdef object tree_position(self):
        return tree_position(self.rank, self.size, self.root, self.boundaries)

    cpdef bint is_small_group(self) noexcept:
        return self.size == 2 or (self.size <= LARGEST_SMALL_GROUP and self.core is not None and self.core.shares_memory)

    @property
    def shared_cores(self):
        return self.comm.shared_cores

    cdef list send_to_each(self, tuple ranks, data):
        """Returns the sends that are not over yet."""
        return [send for rank in ranks if rank != self.rank and not is_over(send := self.send(data, rank))]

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
