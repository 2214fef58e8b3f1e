# Method descriptors check their `self`, and Cython's own functions do not.
# cython: binding=False
"""The objects that a program holds, in the layout that C code expects, and the numbers that C knows them by.

handles.pyi has the functions.

A state gets a number when one is asked for. Once C code may read `ob_mpi` without asking, every handle gets one as it
is made. The table keeps a numbered state alive until it is freed, as any MPI library would.

Requests are the exception: programs drop those of small sends by the million, so one is listed only for as long as its
handle lives, unless its number has been asked for.
"""

import gc

from cpython.buffer cimport PyBuffer_FillInfo, PyObject_GetBuffer
from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_DECREF, Py_INCREF

cimport tagwire._native.numbers as numbers
cimport tagwire._native.states as states
from tagwire._native.numbers cimport Entry

from tagwire._abi import HANDLES

cdef extern from "Python.h":
    """
    #define new_of_base(base, cls, arguments) ((base)->tp_new((PyTypeObject*)(cls), arguments, NULL))
    """
    object new_of_base(PyTypeObject* base, object cls, tuple arguments)

cdef int REQUESTS = HANDLES["REQUEST_NULL"], GROUPS = HANDLES["GROUP_NULL"]
cdef int ERRHANDLERS = HANDLES["ERRHANDLER_NULL"]
cdef bint numbers_all = False


cdef class HandleFields:
    @property
    def _state_(self):
        return state_of(self)

    def __bool__(self):
        return state_of(self) is not None

    def __dealloc__(self):
        if self.is_listed:
            numbers.remove(self.known)


cdef class ExportingHandle(HandleFields):
    def __getbuffer__(self, Py_buffer* buffer, int flags):
        """NumPy gives the view back at once and keeps only the handle, so that must keep the memory."""
        self._exported_ = self.tomemory()
        self._exported_._owner = None
        PyObject_GetBuffer(self._exported_, buffer, flags)


cdef inline HandleFields blank(object cls):
    return <HandleFields>new_of_base(<PyTypeObject*>HandleFields, cls, ())


cdef HandleFields allocate(object cls, object state):
    cdef HandleFields handle = blank(cls)
    handle.state = state
    if numbers_all:
        assign(handle)
    return handle


cpdef HandleFields copy_of(object cls, HandleFields handle):
    cdef HandleFields copy = blank(cls)
    share(copy, handle)
    return copy


cpdef void refer(HandleFields handle, object state) except *:
    step_aside(handle)
    handle.state, handle.ob_mpi, handle.known = state, 0, 0
    if numbers_all:
        assign(handle)


cpdef void share(HandleFields handle, HandleFields other) except *:
    step_aside(handle)
    handle.state = state_of(other)
    handle.ob_mpi = handle.known = other.known
    if other.is_listed:
        keep(numbers.entry_of(other.known))


cpdef void release(HandleFields handle) except *:
    cdef Entry* entry
    cdef HandleFields listed
    if handle.is_constant:
        return
    if numbers.in_use and handle.state is not None:
        entry = numbers.entry_of(handle.known) if handle.is_listed else numbers.entry_for(<void*>handle.state)
        if entry != NULL and not (<HandleFields>entry.handle).is_constant:
            listed = <HandleFields>entry.handle
            entry.references -= 1
            if entry.references <= 0 or not is_shared(entry.number & numbers.KIND):
                if entry.keeps:
                    Py_DECREF(listed)
                listed.is_listed = False
                numbers.remove(entry.number)
    handle.ob_mpi = handle.known = handle.known & numbers.KIND
    handle.state = None


cdef inline bint is_shared(int kind) noexcept:
    """Whether calls return the state of an existing object as a new one, which the program frees by itself."""
    return kind == GROUPS or kind == ERRHANDLERS


cpdef int number_of(HandleFields handle) except? -1:
    if handle.ob_mpi != handle.known:
        follow(handle)
    if not handle.is_listed and not handle.is_constant:
        assign(handle)
    if handle.state is not None and handle.known:
        keep(numbers.entry_of(handle.known))
    return handle.known


cdef int assign(HandleFields handle) except -1:
    null = getattr(type(handle), "_null_", None)
    if null is None:  # C is never given it.
        return 0
    if handle.state is None:
        handle.ob_mpi = handle.known = null
        return 0
    cdef HandleFields listed = handle
    cdef Entry* entry = numbers.entry_for(<void*>handle.state)
    if entry == NULL and <int>null != REQUESTS:
        listed = blank(handle._plain_class_())  # The program's own may be of a subclass, or be made null.
        entry = numbers.entry_for(<void*>handle.state)  # Making it can run finalizers, and so other threads.
    if entry == NULL:
        entry = numbers.add(null, <void*>handle.state, <PyObject*>listed)
        listed.state, listed.ob_mpi, listed.known, listed.is_listed = handle.state, entry.number, entry.number, True
        entry.references = 1
        if listed is not handle:
            keep(entry)
    elif handle.known != entry.number:
        entry.references += 1
    handle.ob_mpi = handle.known = entry.number
    return 0


cdef inline void keep(Entry* entry) noexcept:
    if not entry.keeps:
        entry.keeps = True
        Py_INCREF(<object>entry.handle)


cdef inline int step_aside(HandleFields handle) except -1:
    """A listed handle that is about to stand for something else leaves a copy in its place."""
    if not handle.is_listed:
        return 0
    cdef HandleFields copy = blank(type(handle))
    cdef Entry* entry = numbers.entry_of(handle.known)
    copy.state, copy.ob_mpi, copy.known, copy.is_listed = handle.state, handle.known, handle.known, True
    handle.is_listed = False
    if entry.keeps:
        Py_DECREF(handle)
    entry.handle, entry.keeps = <PyObject*>copy, False
    keep(entry)
    return 0


cdef void follow(HandleFields handle) noexcept:
    step_aside(handle)
    cdef HandleFields found = find(handle.ob_mpi)
    handle.known = handle.ob_mpi
    handle.state = None if found is None else found.state


cpdef HandleFields find(int number):
    cdef Entry* entry = numbers.entry_of(number)
    return None if entry == NULL else <HandleFields>entry.handle


cpdef HandleFields constant_for(object state):
    cdef Entry* entry = numbers.entry_for(<void*>state)
    return <HandleFields>entry.handle if entry != NULL and (<HandleFields>entry.handle).is_constant else None


def define(HandleFields handle not None, state, unsigned number):
    handle.state, handle.ob_mpi, handle.known, handle.is_constant = state, <int>number, <int>number, True
    if state is not None:
        keep(numbers.add_constant(<int>number, <void*>state, <PyObject*>handle))


def number_all():
    global numbers_all
    if not numbers_all:
        numbers_all = True
        for each in gc.get_objects():
            if is_handle(each) and not (<HandleFields>each).ob_mpi:
                assign(<HandleFields>each)


cpdef bint is_constant(HandleFields handle) noexcept:
    return handle.is_constant


cdef int refuse(object value, str expected) except -1:
    raise TypeError(f"expected {expected}, not {type(value).__name__}")


cdef class StatusFields:
    """StatusFields(status=None)\n--\n\n"""

    def __cinit__(self, status=None):
        self.ob_mpi.source, self.ob_mpi.tag = states.ANY_SOURCE, states.ANY_TAG
        if status_of(status) is not None:
            self.ob_mpi = (<StatusFields>status).ob_mpi

    @property
    def source(self):
        """The rank that sent the message."""
        return self.ob_mpi.source

    @source.setter
    def source(self, int source):
        self.ob_mpi.source = source

    @property
    def tag(self):
        """The message's tag."""
        return self.ob_mpi.tag

    @tag.setter
    def tag(self, int tag):
        self.ob_mpi.tag = tag

    @property
    def error(self):
        """The error code, which the calls that complete several requests set."""
        return self.ob_mpi.error

    @error.setter
    def error(self, int error):
        self.ob_mpi.error = error

    @property
    def count(self):
        """The message's size in bytes."""
        return <int64_t>(self.ob_mpi.count_hi_and_cancelled >> 1) << 32 | self.ob_mpi.count_lo

    @count.setter
    def count(self, int64_t nbytes):
        fill(self, self.ob_mpi.source, self.ob_mpi.tag, nbytes, self.ob_mpi.count_hi_and_cancelled & 1)

    @property
    def cancelled(self):
        """Whether the request was cancelled."""
        return <bint>(self.ob_mpi.count_hi_and_cancelled & 1)

    @cancelled.setter
    def cancelled(self, bint cancelled):
        self.ob_mpi.count_hi_and_cancelled = self.ob_mpi.count_hi_and_cancelled & ~1 | cancelled


cpdef void fill(StatusFields status, int source, int tag, int64_t nbytes, bint cancelled) noexcept:
    status.ob_mpi.source, status.ob_mpi.tag, status.ob_mpi.count_lo = source, tag, <uint32_t>nbytes
    status.ob_mpi.count_hi_and_cancelled = <int>(nbytes >> 32 << 1) | cancelled


cdef class StatusMemory:
    cdef StatusFields status

    def __cinit__(self, StatusFields status not None):
        self.status = status

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        PyBuffer_FillInfo(buffer, self, &self.status.ob_mpi, sizeof(Status), False, flags)
