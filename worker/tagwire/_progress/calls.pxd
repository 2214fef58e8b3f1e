from libc.stdint cimport int64_t

cdef bint are_recorded, is_untimed
cdef int site
cdef int64_t began
cdef list trace

cpdef void enter(str name) noexcept
cdef void note_time(int64_t now, int64_t waited_ns) noexcept
cpdef void count_sent(int64_t nbytes) noexcept
cpdef int64_t label(int signature) noexcept
cpdef int current() noexcept
cpdef int64_t start_time() noexcept
cpdef void leave(str name, int64_t since) except *
cpdef void leave_at_once(str name) except *
cpdef int open_request(bint must_be_completed) except -1
cpdef void close_request(int opened_at, int64_t since, bint must_be_completed) except *
cdef void send_full_trace() except *
