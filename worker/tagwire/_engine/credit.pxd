cimport cython
from libc.stdint cimport int64_t


@cython.final
cdef class Budget:
    cdef readonly int64_t bytes_each, envelopes_each, pool, loan
    cdef readonly dict starved


@cython.final
cdef class Account:
    cdef readonly Budget budget
    cdef readonly int peer, lane
    cdef readonly int64_t bytes, envelopes, owed_bytes, owed_envelopes, borrowed
    cdef readonly bint asked, asked_for_bytes, starved

    cdef bint covers(self, int64_t nbytes) noexcept
    cdef void spend(self, int64_t nbytes) noexcept
    cdef bint release(self, int64_t nbytes) noexcept
    cdef bint lend(self) except -1
    cdef void close(self)
    cdef void paid(self)
