"""The record of the program's calls. calls.pyi documents it."""

from cpython.pythread cimport PyThread_get_thread_ident

cimport tagwire._native.sites as sites
from tagwire._native.system cimport monotonic_ns
cimport tagwire._progress.interrupts as interrupts

cdef enum:
    TRACE_BATCH = 2048

cdef bint are_recorded = False, is_untimed = False
cdef int site = 0
cdef int64_t began = 0, computed_until = 0, latest_ns = 0
cdef list trace = None
cdef object send_trace = None


def record(list records, send):
    global are_recorded, trace, send_trace, computed_until
    are_recorded, trace, send_trace, computed_until = True, records, send, monotonic_ns()


cpdef void record_entry(str name) noexcept:
    global site, began, is_untimed
    if are_recorded:
        site, is_untimed = sites.count_call(name), True
        if trace is not None:
            began = monotonic_ns()


cdef void note_time(int64_t now, int64_t waited_ns) noexcept:
    """Gives the latest call the computing that came before it.

    A look at the clock would be most of what a profile costs, so this uses the one that the call makes anyway.
    """
    global computed_until, is_untimed, latest_ns
    latest_ns, is_untimed = max(now - waited_ns - computed_until, 0), False
    sites.figures[site].computing_ns += latest_ns
    computed_until += latest_ns


cdef void pass_time_on() noexcept:
    """Nobody was waiting for a poll that found nothing, so the computing before it goes to the next call."""
    global computed_until, latest_ns
    sites.figures[site].computing_ns -= latest_ns
    computed_until, latest_ns = computed_until - latest_ns, 0


cdef void leave(str name, int64_t since) except *:
    if trace is not None and name is not None:
        add("call", name, since, sites.here())


cdef int open_request(bint must_be_completed) except -1:
    cdef int opened_at = sites.here()
    sites.figures[opened_at].open_requests += must_be_completed
    return opened_at + 1


cdef void close_request(int opened_at, int64_t since, bint must_be_completed) except *:
    sites.figures[opened_at - 1].open_requests -= must_be_completed
    if trace is not None:
        add("request", sites.call_at(opened_at - 1) or "request", since, opened_at - 1)


cdef void add(str kind, str name, int64_t since, int where) except *:
    cdef int64_t now = monotonic_ns()
    trace.append((kind, since or now, now, name, <unsigned long>PyThread_get_thread_ident(), where))
    send_full_trace()


cdef void send_full_trace() except *:
    if len(trace) >= TRACE_BATCH:
        interrupts.hold()
        try:
            send_trace()
        finally:
            interrupts.release()
