"""Keeps the garbage collector off during a call from C.

It could otherwise run the destructor of one of a library's objects in the middle of that library's call, which no MPI
library lets happen. Python has one switch for all threads. So a thread that had let go of the GIL before it called
gives the collector back while it sleeps, as the others would then be running under any MPI.
"""

cdef extern from "Python.h":
    int PyGC_Disable()
    int PyGC_Enable()

cdef extern from "system.h":
    "static THREAD_LOCAL int own_pauses, shares_while_asleep;"
    int own_pauses
    bint shares_while_asleep

cdef int pauses = 0
cdef bint was_enabled = False


cdef bint pause(bint lets_others_run) noexcept:
    """Returns what `resume` is to be given."""
    global own_pauses, shares_while_asleep
    cdef bint outer = shares_while_asleep
    own_pauses, shares_while_asleep = own_pauses + 1, lets_others_run
    add(1)
    return outer


cdef void resume(bint outer) noexcept:
    global own_pauses, shares_while_asleep
    own_pauses, shares_while_asleep = own_pauses - 1, outer
    add(-1)


cdef void begin_sleep() noexcept:
    if shares_while_asleep:
        add(-own_pauses)


cdef void end_sleep() noexcept:
    if shares_while_asleep:
        add(own_pauses)


cdef inline void add(int change) noexcept:
    global pauses, was_enabled
    if not pauses:
        was_enabled = PyGC_Disable()
    pauses += change
    if not pauses and was_enabled:
        PyGC_Enable()
