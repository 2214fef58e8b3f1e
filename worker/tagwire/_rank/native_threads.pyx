"""The threads of a C library, which may have yet to make their first call of MPI.

Idle ones, such as those of BLAS, wait for another thread or for a descriptor, with no timeout.
"""

import os

cdef extern from "Python.h":
    ctypedef struct PyInterpreterState
    ctypedef struct PyThreadState:
        unsigned long native_thread_id
    PyInterpreterState* PyInterpreterState_Get()
    PyThreadState* PyInterpreterState_ThreadHead(PyInterpreterState* interpreter)
    PyThreadState* PyThreadState_Next(PyThreadState* state)

cdef extern from "<sys/syscall.h>":
    enum: SYS_futex, SYS_nanosleep, SYS_clock_nanosleep


def any_at_work():
    tasks = {int(name) for name in os.listdir("/proc/self/task")}
    cdef PyThreadState* state = PyInterpreterState_ThreadHead(PyInterpreterState_Get())
    while state != NULL:
        tasks.discard(state.native_thread_id)
        state = PyThreadState_Next(state)
    return any([is_at_work(task) for task in tasks])


cdef bint is_at_work(task) except -1:
    try:
        with open(f"/proc/self/task/{task}/stat", "rb") as file:
            name, _, rest = file.read().rpartition(b") ")
        if b"(ZMQbg/" in name:
            return False
        if rest.startswith((b"R", b"D")):
            return True
        with open(f"/proc/self/task/{task}/syscall", "rb") as file:
            call, *arguments = file.read().split()
    except OSError:  # It has ended, or the kernel does not say.
        return False
    if call == b"running" or int(call) in (SYS_nanosleep, SYS_clock_nanosleep):
        return True
    return int(call) == SYS_futex and int(arguments[3], 16) != 0
