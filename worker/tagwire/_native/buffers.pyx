"""The bytes of a message, and the one place that chooses how to reach them.

null       no bytes
simple     contiguous memory, used in place
vector     several pieces, never joined
temporary  strided memory, packed once before a send and unpacked once after a receive

A buffer over the program's memory can be *relocated*: it takes a private copy and goes on with that, unnoticed by the
queues, frames and slices that refer to it. So they keep the Buffer, and never its address.
"""

import sys

cimport cython
from cpython.buffer cimport (
    PyBUF_FORMAT, PyBUF_READ, PyBUF_STRIDES, PyBuffer_FillInfo, PyBuffer_IsContiguous, PyBuffer_Release,
    PyObject_CheckBuffer, PyObject_GetBuffer,
)
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.object cimport Py_TYPE
from cpython.pythread cimport PyThread_get_thread_ident
from cpython.slice cimport PySlice_GetIndicesEx
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memmove, strchr, strcmp

from tagwire._native.allocator cimport allocate, deallocate

from tagwire._native.references import holds_references

cdef extern from "ndarray.h":
    bint view_plain_array(object array, Py_buffer* view)

cdef enum:
    RELEASE_GIL_FROM = 4 << 20

# Letting go of the program's buffer can free it, which runs its finalizers and weakref callbacks. The thread that holds
# the engine's lock therefore only lists such buffers, whichever queue, frame or operation had the last reference.
cdef struct Deferred:
    Py_buffer view
    Deferred* next

cdef struct BufferHead:  # Of a Py_buffer, whose owner Cython would count references to.
    void* buf
    void* obj

cdef unsigned long deferring_thread = 0
cdef Deferred* deferred = NULL
cdef char[1] NOWHERE


cdef void defer_releases(unsigned long thread) noexcept:
    global deferring_thread
    deferring_thread = thread


cdef bint has_deferred_releases() noexcept:
    return deferred != NULL


cdef void release_deferred() noexcept:
    """The code that this runs may call tagwire, or let another thread in here."""
    global deferred
    cdef Deferred* first
    while deferred != NULL:
        first, deferred = deferred, deferred.next
        PyBuffer_Release(&first.view)
        free(first)


cdef void release(Py_buffer* view) noexcept:
    global deferred
    cdef Deferred* entry
    if (<BufferHead*>view).obj == NULL or not deferring_thread or deferring_thread != PyThread_get_thread_ident():
        PyBuffer_Release(view)
        return
    entry = <Deferred*>malloc(sizeof(Deferred))
    if entry != NULL:  # Otherwise the buffer is leaked, which does less harm than a finalizer under the lock.
        entry.view, entry.next = view[0], deferred
        deferred = entry
    (<BufferHead*>view).obj = NULL


@cython.freelist(16)
cdef class Buffer:
    """`nbytes` of uninitialised memory of its own. Transports also point empty ones at memory that they lend."""

    def __cinit__(self, Py_ssize_t nbytes=0):
        cdef iovec block
        if nbytes:
            block = allocate(nbytes)
            if block.iov_base == NULL:
                raise MemoryError(f"no memory for a message of {nbytes} bytes")
            self.address, self.owned, self.nbytes = <char*>block.iov_base, block.iov_len, nbytes

    def __dealloc__(self):
        if self.owned:
            deallocate(iovec(self.address, self.owned))

    def __len__(self):
        return self.nbytes

    def __getbuffer__(self, Py_buffer* view, int flags):
        if self.nbytes and not self.owned:
            raise BufferError("only a Buffer with memory of its own can be viewed")
        PyBuffer_FillInfo(view, self, self.address if self.nbytes else NOWHERE, self.nbytes, False, flags)

    cdef iovec piece_at(self, Py_ssize_t offset) noexcept nogil:
        """The contiguous memory that starts at `offset`."""
        return iovec(self.address + offset, self.nbytes - offset)

    cdef void read(self, Py_ssize_t offset, char* target, Py_ssize_t length) noexcept nogil:
        cdef iovec piece
        while length > 0:
            piece = self.piece_at(offset)
            piece.iov_len = min(piece.iov_len, <size_t>length)
            memcpy(target, piece.iov_base, piece.iov_len)
            offset += piece.iov_len
            target += piece.iov_len
            length -= piece.iov_len

    cdef void write(self, Py_ssize_t offset, const char* source, Py_ssize_t length) noexcept nogil:
        cdef iovec piece
        while length > 0:
            piece = self.piece_at(offset)
            piece.iov_len = min(piece.iov_len, <size_t>length)
            memcpy(piece.iov_base, source, piece.iov_len)
            offset += piece.iov_len
            source += piece.iov_len
            length -= piece.iov_len

    cpdef void copy_from(self, Py_ssize_t offset, Buffer source, Py_ssize_t start, Py_ssize_t length) noexcept:
        """Copies as much of the range as fits."""
        length = min(length, self.nbytes - offset, source.nbytes - start)
        if length < RELEASE_GIL_FROM:
            copy_range(self, offset, source, start, length)
        else:
            with nogil:
                copy_range(self, offset, source, start, length)

    cpdef Py_ssize_t contiguous_from(self, Py_ssize_t offset) noexcept:
        return self.piece_at(offset).iov_len if offset < self.nbytes else 0

    cpdef Buffer copy(self, Py_ssize_t start, Py_ssize_t length):
        cdef Buffer copied = Buffer.__new__(Buffer, length)
        copied.copy_from(0, self, start, length)
        return copied

    cdef bytes digest(self):
        from hashlib import blake2b

        cdef Py_ssize_t offset = 0
        cdef iovec piece
        state = blake2b()
        while offset < self.nbytes:
            piece = self.piece_at(offset)
            state.update(PyMemoryView_FromMemory(<char*>piece.iov_base, piece.iov_len, PyBUF_READ))
            offset += piece.iov_len
        return state.digest()

    cpdef void commit(self, Py_ssize_t length) noexcept:
        """A receive has filled the first `length` bytes."""

    cdef void relocate(self) except *:
        """Goes on with a copy of the program's memory. `ProgressLoop.relocate` deals with those who know the old address."""


cdef void copy_range(Buffer target, Py_ssize_t offset, Buffer source, Py_ssize_t start, Py_ssize_t length) noexcept nogil:
    cdef iovec piece
    while length > 0:
        piece = source.piece_at(start)
        piece.iov_len = min(piece.iov_len, <size_t>length)
        target.write(offset, <char*>piece.iov_base, piece.iov_len)
        offset += piece.iov_len
        start += piece.iov_len
        length -= piece.iov_len


cdef class Exported(Buffer):
    """Another object's memory: simple, or temporary if it is strided."""

    def __dealloc__(self):
        release(&self.view)

    cpdef void commit(self, Py_ssize_t length) noexcept:
        if self.is_packed:
            repack(&self.view, 0, <char*>self.view.buf, self.address, self.address + length, True)

    cdef void relocate(self) except *:
        cdef Buffer copied
        cdef void* each
        if self.nbytes and not self.owned:
            copied = self.copy(0, self.nbytes)
            each = self.slices
            while each != NULL:
                (<Slice>each).address += copied.address - self.address
                each = (<Slice>each).after
            self.address, self.owned, copied.owned = copied.address, copied.owned, 0
        self.is_packed = False
        release(&self.view)


@cython.final
@cython.no_gc
cdef class Slice(Buffer):
    """A part of a contiguous buffer. It stands in for a flat memoryview, and follows the buffer if that relocates."""

    def __dealloc__(self):
        if self.after != NULL:
            (<Slice>self.after).before = self.before
        if self.before != NULL:
            (<Slice>self.before).after = self.after
        elif self.whole is not None:
            self.whole.slices = self.after

    def __getbuffer__(self, Py_buffer* view, int flags):
        cdef bint read_only = type(self.whole) is Exported and (<Exported>self.whole).view.readonly
        PyBuffer_FillInfo(view, self, self.address if self.nbytes else NOWHERE, self.nbytes, read_only, flags)

    def __getitem__(self, slice span not None):
        cdef Py_ssize_t start, stop, step, length
        PySlice_GetIndicesEx(span, self.nbytes, &start, &stop, &step, &length)
        return slice_of(self, start, length)

    def __setitem__(self, span, data):
        cdef Buffer target = self[span], source = choose_single(data, False)
        if source.nbytes != target.nbytes:
            raise ValueError(f"{source.nbytes} bytes cannot take the place of {target.nbytes}")
        memmove(target.address, source.address, source.nbytes)

    cdef void relocate(self) except *:
        self.whole.relocate()


cpdef Slice slice_of(Buffer whole, Py_ssize_t start, Py_ssize_t length):
    cdef Slice part = Slice.__new__(Slice)
    part.address, part.nbytes = whole.address + start, length
    part.whole = (<Slice>whole).whole if type(whole) is Slice else whole
    part.after, part.whole.slices = part.whole.slices, <void*>part
    if part.after != NULL:
        (<Slice>part.after).before = <void*>part
    return part


cdef char* repack(Py_buffer* view, int axis, char* strided, char* packed, char* end, bint unpack) noexcept nogil:
    """Copies between strided and packed memory in C order, up to `end`. Returns how far it came."""
    cdef Py_ssize_t index, step, run = view.itemsize, runs = view.shape[axis]
    if axis < view.ndim - 1:
        for index in range(runs):
            packed = repack(view, axis + 1, strided + index * view.strides[axis], packed, end, unpack)
        return packed
    if view.strides[axis] == run:
        run, runs = run * runs, 1
    for index in range(runs):
        step = min(run, end - packed)
        if unpack:
            memcpy(strided + index * view.strides[axis], packed, step)
        else:
            memcpy(packed, strided + index * view.strides[axis], step)
        packed += step
    return packed


@cython.no_gc
cdef class Vector(Buffer):
    def __dealloc__(self):
        free(self.members)
        free(self.pieces)

    cdef iovec piece_at(self, Py_ssize_t offset) noexcept nogil:
        # Copies run forwards, so the search goes on from where the last one ended.
        if offset < self.cursor_offset:
            self.cursor = self.cursor_offset = 0
        while offset >= self.cursor_offset + <Py_ssize_t>self.pieces[self.cursor].iov_len:
            self.cursor_offset += self.pieces[self.cursor].iov_len
            self.cursor += 1
        offset -= self.cursor_offset
        return iovec((<Buffer>self.members[self.cursor]).address + offset, self.pieces[self.cursor].iov_len - offset)

    cdef iovec* table(self) noexcept:
        """Where the `count` pieces lie now."""
        for index in range(self.count):
            self.pieces[index].iov_base = (<Buffer>self.members[index]).address
        return self.pieces

    cdef void relocate(self) except *:
        for part in self.parts:
            (<Buffer>part).relocate()

    cpdef void commit(self, Py_ssize_t length) noexcept:
        cdef Buffer part
        for part in self.parts:
            part.commit(min(length, part.nbytes))
            length -= min(length, part.nbytes)


cdef object ndarray = None  # Once NumPy is loaded, if its arrays' fields are known to us.


cdef int get_view(object data, Py_buffer* view) except -1:
    """With strides and a format."""
    global ndarray
    if type(data) is ndarray and view_plain_array(data, view):
        return 0
    if ndarray is None and not strcmp(Py_TYPE(data).tp_name, "numpy.ndarray"):
        numpy = sys.modules.get("numpy")
        is_known = type(data) is getattr(numpy, "ndarray", None) and getattr(numpy, "__version__", "")[:2] in ("1.", "2.")
        ndarray = type(data) if is_known else None
    return PyObject_GetBuffer(data, view, PyBUF_STRIDES | PyBUF_FORMAT)


cdef bint may_hold_objects(const Py_buffer* view) noexcept:
    """False for a format that is plainly a number's. A record's may hide fields, and ctypes shows a union as bytes."""
    cdef const char* format = view.format
    if format == NULL or format[0] == b"O" or (format[0] == b"B" and view.itemsize > 1):
        return True
    return format[0] and format[1] and (format[0] == b"T" or strchr(format, b"O"))


cdef int export(object data, Py_buffer* view, bint writable) except -1:
    if not PyObject_CheckBuffer(data):
        raise TypeError(f"a {type(data).__name__} is not a buffer; send() and recv() take any object")
    try:
        get_view(data, view)
    except ValueError:
        # NumPy has no format for dates, but does give their bytes.
        if getattr(getattr(data, "dtype", None), "hasobject", True):
            raise
        PyObject_GetBuffer(data, view, PyBUF_STRIDES)
    try:
        if may_hold_objects(view) and holds_references(data, "" if view.format == NULL else view.format.decode()):
            raise TypeError("an array of Python objects holds pointers, not data; use send() and recv()")
        if writable and view.readonly:
            raise TypeError(f"cannot receive into a read-only {type(data).__name__}")
    except BaseException:
        PyBuffer_Release(view)
        raise
    return 0


cdef Buffer choose_single(object data, bint writable):
    cdef Exported exported
    cdef iovec block
    if isinstance(data, Buffer):
        return <Buffer>data
    exported = Exported.__new__(Exported)
    export(data, &exported.view, writable)
    exported.nbytes = exported.view.len
    if PyBuffer_IsContiguous(&exported.view, b"C"):
        exported.address = <char*>exported.view.buf
    elif exported.nbytes:
        block = allocate(exported.nbytes)
        if block.iov_base == NULL:
            raise MemoryError(f"no memory to pack a strided buffer of {exported.nbytes} bytes")
        exported.address, exported.owned, exported.is_packed = <char*>block.iov_base, block.iov_len, True
        if not writable:
            repack(&exported.view, 0, <char*>exported.view.buf, exported.address, exported.address + exported.nbytes, False)
    return exported


cpdef Buffer buffer_of(object data, bint writable):
    """A Buffer for an object with the buffer protocol, or for a list or tuple of them."""
    cdef Vector vector
    cdef Buffer part
    if not isinstance(data, (list, tuple)):
        return choose_single(data, writable)
    parts = [choose_single(item, writable) for item in data]
    if len(parts) < 2:
        return parts[0] if parts else Buffer.__new__(Buffer)
    vector = Vector.__new__(Vector)
    vector.parts = parts
    vector.pieces = <iovec*>malloc(len(parts) * sizeof(iovec))
    vector.members = <void**>malloc(len(parts) * sizeof(void*))
    if vector.pieces == NULL or vector.members == NULL:
        raise MemoryError
    for part in parts:
        if part.nbytes:
            vector.members[vector.count], vector.pieces[vector.count].iov_len = <void*>part, part.nbytes
            vector.count += 1
            vector.nbytes += part.nbytes
    return vector
