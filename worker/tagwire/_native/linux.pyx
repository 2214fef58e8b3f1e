"""System calls that we cannot take from the standard library.

What `os` offers is decided when Python is built. conda-forge's and uv's builds target glibc 2.17, so they may lack
whatever came later, even on a new system. A Python that was built from source without libffi has no ctypes either. So
a call that is newer than glibc 2.17, or that `os` never has, is made here, on every build alike.
"""

from cpython.exc cimport PyErr_SetFromErrno
from libc.stdio cimport _IONBF, fflush, setvbuf, stdout
from libc.string cimport memcpy

cdef extern from "<sys/syscall.h>" nogil:
    long __NR_memfd_create

cdef extern from "<linux/memfd.h>" nogil:
    unsigned int MFD_CLOEXEC

cdef extern from "<unistd.h>" nogil:
    long syscall(long number, ...)

cdef extern from "<sys/prctl.h>" nogil:
    int prctl(int option, ...)
    int PR_SET_CHILD_SUBREAPER, PR_SET_PDEATHSIG


def memfd_create(bytes name not None):
    """The descriptor of a new, empty file in memory. It is closed on exec, and `name` only labels it in /proc."""
    cdef long descriptor = syscall(__NR_memfd_create, <const char*>name, MFD_CLOEXEC)
    if descriptor < 0:
        PyErr_SetFromErrno(OSError)
    return descriptor


# Some sandboxes refuse the next two. Jobs still run there, and only the cleaning up after a SIGKILL is weaker.


def set_parent_death_signal(unsigned long number):
    """Has the kernel send this process a signal when the thread that started it ends."""
    prctl(PR_SET_PDEATHSIG, number, 0UL, 0UL, 0UL)


def become_subreaper():
    """Makes this process the parent of any descendant whose own parent dies."""
    prctl(PR_SET_CHILD_SUBREAPER, 1UL, 0UL, 0UL, 0UL)


def unbuffer_c_stdout():
    """Makes what extensions write with `printf` appear at once, as `python -u` does."""
    fflush(stdout)
    setvbuf(stdout, NULL, _IONBF, 0)


def set_command_line(bytes words not None):
    """Shows `words`, which have NULs between them, to ps. They are cut to the length of the real command line."""
    cdef size_t start, end
    try:
        with open("/proc/self/stat", "rb") as stat:
            start, end = map(int, stat.read().rpartition(b")")[2].split()[45:47])
    except (OSError, ValueError):
        return
    if 0 < start < end:
        words = words[: end - start - 1].ljust(end - start, b"\0")
        memcpy(<void*>start, <const char*>words, end - start)
