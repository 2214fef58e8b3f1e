"""The order in which a rank began and waited for its sends, receives and collectives.

The broker replays all ranks' steps as if nothing were buffered. That finds the programs that depend on buffering
without slowing or changing them. Only the first steps of each site are kept, which can hide such a dependence but
never invents one. Where several threads communicate, the order proves nothing, and no step is reported.
"""

cimport cython
from cpython.pythread cimport PyThread_get_thread_ident

cimport tagwire._native.sites as sites

from tagwire_common.protocol import observations

cdef list steps = []
cdef int64_t events = 0, first_gap = 0, most_at_a_site = observations.STEPS_AT_A_SITE, most = 0
cdef unsigned long thread = 0
cdef bint has_threads = False, is_after_choice = False


@cython.final
@cython.no_gc
cdef class Step:
    pass


def start(int size):
    global most
    most = observations.STEPS_IN_A_JOB // size


cdef Step begin(int kind, int site, int64_t peer, int64_t number):
    """None if it is left out."""
    global events
    cdef Step step
    note_thread()
    if has_threads or sites.figures[site].steps == most_at_a_site or len(steps) >= most:
        skip()
        return None
    sites.figures[site].steps += 1
    events += 1
    step = Step.__new__(Step)
    step.kind, step.site, step.peer, step.number, step.begun = kind, site, peer, number, events
    steps.append(step)
    return step


cdef void end(Step step, bint is_choice) noexcept:
    global events
    note_thread()
    events += 1
    step.ended, step.is_choice = events, step.is_choice or is_choice
    step.is_after_choice = is_after_choice


cdef void skip() noexcept:
    global first_gap
    first_gap = first_gap or events + 1


cdef void note_thread() noexcept:
    global thread, has_threads
    cdef unsigned long me = PyThread_get_thread_ident()
    has_threads |= thread != 0 and thread != me
    thread = me


def taken():
    cdef Step step
    if has_threads:
        return observations.Steps([], 1)
    kinds = "send", "receive", "collective"
    listed = [
        observations.Step(
            kinds[step.kind], step.peer, step.number, step.site, step.begun, step.ended,
            step.is_choice, step.is_after_choice,
        )
        for step in steps
    ]
    return observations.Steps(listed, first_gap)
