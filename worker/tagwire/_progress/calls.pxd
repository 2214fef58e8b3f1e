from libc.stdint cimport int64_t

cimport tagwire._native.contents as contents
cimport tagwire._native.sites as sites

cdef bint are_recorded, is_untimed
cdef int site
cdef int64_t began
cdef list trace

cpdef void record_entry(str name) noexcept
cdef void note_time(int64_t now, int64_t waited_ns) noexcept
cdef void pass_time_on() noexcept
cdef void leave(str name, int64_t since) except *
cdef int open_request(bint must_be_completed) except -1
cdef void close_request(int opened_at, int64_t since, bint must_be_completed) except *
cdef void send_full_trace() except *


# These are on the path of every message, where even a call into another module shows.

cdef inline void enter(str name) noexcept:
    if are_recorded:
        record_entry(name)


cdef inline int64_t label(int signature) noexcept:
    return <int64_t>site << contents.BITS | signature


cdef inline void count_sent(int64_t nbytes) noexcept:
    sites.figures[site].sent_bytes += nbytes


cdef inline int leave_at_once(str name) except -1:
    if began:
        leave(name, began)
    return 0
