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
    """
    #ifndef SYS_poll /* AArch64 has only the later forms. */
    #define SYS_poll -2
    #define SYS_select -3
    #define SYS_epoll_wait -4
    #endif
    """
    enum: SYS_futex, SYS_poll, SYS_ppoll, SYS_select, SYS_pselect6, SYS_epoll_wait, SYS_epoll_pwait

# Which argument of each call is its timeout. That is a pointer, null for none, or milliseconds, negative for none.
cdef dict POINTERS = {<int>SYS_futex: 3, <int>SYS_ppoll: 2, <int>SYS_select: 4, <int>SYS_pselect6: 4}
cdef dict MILLISECONDS = {<int>SYS_poll: 2, <int>SYS_epoll_wait: 3, <int>SYS_epoll_pwait: 3}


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
    number = None if call == b"running" else int(call)
    if number in MILLISECONDS:
        return not int(arguments[MILLISECONDS[number]], 16) & 0x8000_0000
    return number not in POINTERS or int(arguments[POINTERS[number]], 16) != 0
