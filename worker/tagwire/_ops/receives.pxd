cimport cython
from libc.stdint cimport int64_t

cimport tagwire._checks.mistakes as mistakes
cimport tagwire._checks.usage as usage
cimport tagwire._datatypes.pickles as pickles
from tagwire._datatypes.pickles cimport Codec
from tagwire._engine.operation cimport Message, Operation
cimport tagwire._native.contents as contents
cimport tagwire._native.handles as handles
cimport tagwire._native.headers as headers
cimport tagwire._native.sites as sites
cimport tagwire._native.states as states
from tagwire._native.buffers cimport Buffer
from tagwire._native.handles cimport StatusFields
cimport tagwire._ops.sends as sends
cimport tagwire._progress.calls as calls
cimport tagwire._progress.interrupts as interrupts
cimport tagwire._progress.waiting as waiting
from tagwire._progress.communicator cimport Communicator

cdef Codec DEFAULT

cpdef Operation post(Communicator comm, Buffer room, int source, int64_t tag, int64_t mask, bint blocks)
cdef Operation start(Communicator comm, Buffer room, int source, int64_t tag, int64_t mask)
@cython.locals(message=Message)
cdef Operation post_claimed(Communicator comm, Operation probe, Buffer room, bint blocks)
cdef int _give_room(Operation receive, Buffer room, bint blocks) except -1
cdef Operation probe(
    Communicator comm, int source, int64_t tag, int64_t mask, bint claims, StatusFields status, str call, timeout
)
cdef void finish(
    Communicator comm, Operation receive, Buffer room, Codec codec, StatusFields status, str call, timeout,
    Operation after,
) except *
cdef Operation exchange(
    Communicator comm, Buffer data, int dest, int64_t sendtag, Buffer room, int source, int64_t recvtag, Codec codec,
    StatusFields status, str call,
)
cdef void replace(
    Communicator comm, Buffer data, int dest, int64_t sendtag, Buffer room, int source, int64_t recvtag,
    StatusFields status, str call,
) except *
cpdef void wait(Communicator comm, Operation receive, Buffer room, str call, timeout=*, Operation after=*) except *
cdef void _block(Communicator comm, Operation receive, str call, timeout, Operation after) except *
cdef bint _withdraw(Communicator comm, Operation receive, Buffer room, str call) except -1
cdef void _put_back(Communicator comm, Operation receive, Buffer room) except *
cdef bint has_message(Operation receive) noexcept
cdef int check_fits(Operation receive, StatusFields status) except -1
cdef int describe(Communicator comm, Operation receive, StatusFields status) except -1
cdef void load(Operation receive, Codec codec) except *
cdef object _unless_no_pickle(Operation receive, Buffer data, error)
cdef object value_of(Operation receive)
cpdef object decide(Communicator comm, flag, str call)
