cimport cython
from libc.stdint cimport int64_t

cimport tagwire._native.contents as contents
cimport tagwire._native.states as states
from tagwire._engine.engine cimport Engine
from tagwire._engine.matching cimport Entry
from tagwire._engine.operation cimport Message, Operation
from tagwire._engine.peers cimport Peer


cdef class Pending:
    cdef readonly int kind, peer, protocol, site
    cdef readonly int64_t context, tag, mask, since, nbytes
    cdef readonly bint moving, held, sync, out_of_credit


cdef class Needs:
    cdef readonly list found
    cdef readonly bint cut
    cdef readonly int64_t looked_at
    cdef int64_t most_looked_at, most_found
    cdef set seen
    cdef dict latest

    @cython.locals(operation=Operation)
    cpdef void add(self, object operations)
    cdef void _add_steps(self, Operation schedule)
    @cython.locals(latest=Operation)
    cdef void _add_one(self, Operation operation)


@cython.locals(copy=Pending, message=Message, operation=Operation)
cpdef Pending copy_of(Entry entry)
@cython.locals(copy=Pending)
cpdef Pending unknown()
@cython.locals(peer=Peer, found=list)
cpdef list oldest_sends(Engine engine, Py_ssize_t most, bint to_the_living=*)
@cython.locals(user=Operation, found=list)
cpdef list undrained(Engine engine, Py_ssize_t most)
cdef bint _alike(Operation first, Operation second) noexcept
